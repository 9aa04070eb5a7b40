"""The README's commands that need a key, as printed, on a machine with Debian's own Node."""

import contextlib
import errno
import http.server
import json
import re
import shlex
import shutil
import socket
import threading

import pytest

from proctor.loader import agents
from tests.support.apps import package, page
from tests.support.coding import runs
from tests.support.command import ROOT
from tests.support.debian import ProctorOnDebian
from tests.support.folders import write
from tests.support.provider import Say, verdict
from tests.support.testing import Line, act, expect, follows, task

pytestmark = pytest.mark.slow

VITE = "8.4.6"
# No stored script fits this page, so every verdict is the model tester's.
PAGE = """<input placeholder="Who" id="who">
<button id="reserve">Reserve</button>
<ul id="list"></ul>
<script type="module">
let lent = 0;
reserve.onclick = () => {
  const item = list.appendChild(document.createElement("li"));
  item.textContent = who.value;
};
</script>
"""
PLAIN_APP = page(PAGE)
VITE_APP = {"index.html": PAGE} | package("vite", devDependencies={"vite": VITE})


def commands_that_need_a_key():
    """Those that name a model, or a coding agent that calls one."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]

    def needs_a_key(word):
        return word in agents.bundled() or re.match(r"(?!reference:|python:)[\w-]+:\w", word)

    return [
        each[1:] for each in commands if each[:1] == ["proctor"] and any(map(needs_a_key, each))
    ]


def printed(*beginning):
    (command,) = [each for each in commands_that_need_a_key() if each[:2] == list(beginning)]
    return command


def to_its_report(proctor, command):
    """Returns the stored results, once the terminal and the HTML report have named each agent."""
    shown = proctor(*command).stdout
    (report,) = proctor.home.glob("reports/*.html")
    results = proctor.json("report", "latest")
    assert results["run"]["state"] == "RUN_STATE_COMPLETED"
    for summary in results["summaries"]:
        assert summary["agent"] in shown
        assert summary["agent"] in report.read_text()
    return results


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installs")
    yield folder
    shutil.rmtree(folder)  # the coding agents are large


@pytest.fixture
def proctor(tmp_path, installs):
    with ProctorOnDebian(tmp_path, installs) as command:
        yield command


def test_each_command_that_needs_a_key_has_a_test_here():
    assert sorted(each[:2] for each in commands_that_need_a_key()) == [
        ["grade", "express-cache"],
        ["run", "cases.csv"],
        ["run", "room-booking"],
    ]


def test_grading_an_answer(proctor, provider):
    provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say()
    answer = ROOT / "benchmarks/express-cache/references/four-products.md"
    write(proctor.folder, {"answer.md": answer.read_text()})
    (trial,) = to_its_report(proctor, printed("grade", "express-cache"))["trials"]
    # The judge says yes to everything, so only running the code can have found the fault.
    assert [each["score"] for each in trial["rubric"]["dimensions"]] == [8, 10, 10]
    assert (trial["outcome"], trial["score"]) == ("OUTCOME_FAILED", pytest.approx(9.1))
    assert any(request.is_judging for request in provider.requests)


class Capitals(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        reply = json.dumps({"output": "Paris" if "France" in question else "Rome"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class IPv6Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6


@pytest.fixture
def web_agent():
    """It holds both addresses of localhost, so that no other server can get the questions."""
    with contextlib.ExitStack() as stack:
        for kind, host in (http.server.ThreadingHTTPServer, "127.0.0.1"), (IPv6Server, "::1"):
            try:
                server = stack.enter_context(kind((host, 8000), Capitals))
            except OSError as error:
                if kind is IPv6Server and error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    continue
                pytest.fail(f"this test needs port 8000 of {host}: {error}")
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        yield "http://localhost:8000/chat"


def test_a_spreadsheet_with_a_model_and_a_web_agent(proctor, provider, web_agent):
    command = printed("run", "cases.csv")
    assert [word for word in command if "://" in word] == [web_agent]
    provider.otherwise = lambda _: Say("Paris")
    cases = "input,expected\nCapital of France?,Paris\nCapital of Italy?,Rome\n"
    write(proctor.folder, {"cases.csv": cases})
    model, web = to_its_report(proctor, command)["summaries"]
    assert [(each["passed"], each["failed"]) for each in (model, web)] == [(1, 1), (2, 0)]
    assert model["cost_usd"] > 0


def model_tester(request):
    def book(name):
        return act("fill", Line("textbox"), name), act("click", Line('button "Reserve"'))

    bookings, check = {"role": "listitem"}, task(request)
    if "projector" not in check:
        return follows(request, [*book("Choir"), expect(bookings, "equals", "Choir")])
    equip = act("check", Line("checkbox"))
    if "It never gets any of them" not in check:
        return follows(request, [equip, *book("Gala"), expect(bookings, "contains", "projector")])
    three = *book("Chess club"), *book("Choir"), *book("Quiz team")
    equipped = bookings | {"has_text": "projector"}
    return follows(request, [equip, *three, expect(equipped, "count", "2")])


def models(app, then="true"):
    """Claude Code builds the app. Both agents extend it, but Codex forgets that stock runs out."""
    writes = [f"printf %s {shlex.quote(text)} > {name}" for name, text in app.items()]
    build = f"{' && '.join(writes)} && {then} || rm index.html"

    def model(request):
        if "expect" in request.tools:
            return model_tester(request)
        limit = "lent++ < 2" if "Bash" in request.tools else "true"
        box = '/id="who"/a <input type="checkbox" id="equip">'
        lend = f'/who.value/a if (equip.checked && {limit}) item.append(" with a projector");'
        extend = f"sed -i -e '{box}' -e '{lend}' index.html"
        return runs(request, f"if [ -e index.html ]; then {extend}; else {build}; fi")

    return model


def assert_only_codex_failed(results, attempts):
    (trial,), (summary,) = results["trials"], results["summaries"]
    assert [(each["outcome"], each["method"]) for each in trial["tests"]["results"]] == [
        ("OUTCOME_PASSED", "METHOD_MODEL")
    ] * 4
    assert [(each["agent"], each["outcome"], each["points"]) for each in trial["attempts"]] == [
        *[("claude-code", "OUTCOME_PASSED", 298)] * attempts,
        *[("codex", "OUTCOME_FAILED", 0)] * attempts,
    ]
    for attempt in trial["attempts"]:
        tests = attempt["tests"]["results"]
        assert [each["method"] for each in tests[:4]] == ["METHOD_REPLAY"] * 4
        failed = [each["name"] for each in tests if each["outcome"] != "OUTCOME_PASSED"]
        assert failed == (["a third unit cannot be booked"] if attempt["agent"] == "codex" else [])
    working = [each["tests"]["model_calls"] for each in trial["attempts"][:attempts]]
    assert working.count(0) == attempts - 1  # the others replay the first
    assert summary["mean_score"] == 149
    assert summary["tester_spend"]["cost_usd"] > 0


def test_claude_code_builds_an_app_and_a_model_tests_it(proctor, provider):
    provider.otherwise = models(PLAIN_APP)
    assert_only_codex_failed(to_its_report(proctor, printed("run", "room-booking")), attempts=3)


def test_an_app_on_current_vite_with_an_openai_tester(proctor, provider):
    provider.otherwise = models(VITE_APP, then="npm install && npx vite build")
    command = printed("run", "room-booking")
    command[command.index("--tester") + 1] = "openai:gpt-6.1-sol"
    results = to_its_report(proctor, [*command, "--attempts", 1])
    assert_only_codex_failed(results, attempts=1)
    assert f"VITE v{VITE}" in results["trials"][0]["tests"]["log"]
