"""Does what a release's docs say: first with that release alone, and then with today's code."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

from tests.compatibility.releases import PROGRAMS, RELEASES, TODAY, Installed, leaves, lost, unpack
from tests.support.command import need
from tests.support.folders import EXTENDS, GREETER, write
from tests.support.provider import MINI, Say, verdict
from tests.support.web import web_server

pytestmark = pytest.mark.slow

MODEL = f"{MINI['provider']}:{MINI['name']}"
ANSWER = "Hello, and welcome"
# How an example starts, and what is added to the shortest such. `latest` makes the order matter.
EXAMPLES = {
    "init suite": "--json",
    "list": "--json",
    "list-tests": "--json",
    "validate cases.xlsx": "",
    "diff": "--json",
    "run cases.csv --agent openai": "--json",
    "compare latest": "--json",
    "run support-agent": "--json",
    "run support-agent --agent bot.yaml": "--json",
    "compare 3f9a": "--json",
    "leaderboard support-agent": "--json",
    "rescore latest": "--json",
    "retry": "--json",
    "watch": "--json",
    "cancel": "--json",
    "delete": "--json",
    "grade": "--json",
    "run express-cache --agent reference": "--json",
    "report latest --format sheet": "",
    "rescore latest --sheet": "--json",
    "existing": "--attempts 1 --json",
    "refactor todolist-easy": "--dry-run --json",
    "test": "--json",
    "runs": "--json",
}
ONE_OF_EACH_KIND = "run support-agent --agent bot.yaml", "grade", "existing"
DATA, PROSE = ("json", "csv", "junit"), ("text", "markdown", "html")
# These fields are the same each time. Others, such as ids and times, only have to be there.
RESULTS = {
    *("status", "state", "kind", "agent", "case_id", "outcome", "score", "mean_score"),
    *("passed", "failed", "unscored", "points", "lines_changed", "cost_usd", "raised"),
}


@pytest.fixture
def chat():
    with web_server() as site:
        site.pages["/chat"] = 200, "text/plain", ANSWER
        yield site.url


# It is one test, since each of pytest's workers would make a shared fixture again.
@pytest.mark.parametrize("commit", RELEASES)
def test_what_worked_with_a_release_still_does(commit, tmp_path, provider, chat, subtests):
    provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say(ANSWER)
    release = unpack(commit, tmp_path / "release")
    keep_baseline, gate = release.blocks("sh", "docs/ci.md")

    def install(version, name, server=None):
        proctor = Installed(version, write(tmp_path / name, {}))
        if server:
            stand_ins(release, proctor.folder)
            proctor.environment["PROCTOR_SERVER"] = server.address
        return proctor

    with install(release, "old") as old:
        proctor = install(release, "old", server := old.serve(PROCTOR_ALLOWED_AGENTS=chat))
        then = follow_the_docs(release, proctor, chat)
        ids = [then[example]["output"]["run"]["id"] for example in ONE_OF_EACH_KIND]
        with proctor.commands() as run:
            stored = contents(run, ids)
        old.bash(keep_baseline)
        with subtests.test("today's command does not let the release's server ignore a filter"):
            asked = "runs", "--label", "commit=0", "--server", server.address
            assert "older than this Proctor" in install(TODAY, "filter")(*asked, status=3).stderr

    with install(TODAY, "server") as host:
        server = host.serve(PROCTOR_ALLOWED_AGENTS=chat)
        for name, version in {"released": release, "current": TODAY}.items():
            with subtests.test(f"the {name} command and client, with today's server"):
                now = follow_the_docs(release, install(version, name, server), chat)
                assert lost(essence(then), essence(now)) == {}
        with subtests.test("grpcurl, with today's server"):
            check_grpcurl(release, host, server.address)

    upgraded = install(TODAY, "old")
    with upgraded.commands() as run:
        with subtests.test("the release's home opens whole"):
            assert lost(stored, contents(run, ids)) == {}
        for report in (stored[run_id]["json"] for run_id in ids):
            with subtests.test(f"the release's {report['run']['kind']} run is still of use"):
                check_prose(run, report)
                check_going_over(run, report)
    with subtests.test("the recipe for CI passes against the release's baseline"):
        upgraded.bash(gate)
        result = json.loads((upgraded.folder / "result.json").read_text())
        assert result["gate"]["outcome"] == "OUTCOME_PASSED"


def stand_ins(release, folder):
    """Small files with the names in the examples. A folder hides a bundled benchmark.

    Their scores are odd, so that no report holds one by chance. They differ in each folder, so
    that two clients of a server share no leaderboard and no cached verdict.
    """
    hi, rubric = f"Hi, {folder.name}", folder / "express-cache"
    shutil.copytree(release.tree / "services/proctor/cli/starters/rubric", rubric)
    response = (rubric / "references/example.md").read_text() + hi
    manifest = (rubric / "benchmark.yaml").read_text().replace("{0: 10,", "{0: 7,")
    write(rubric, {"benchmark.yaml": manifest, "references/padded.md": response})
    challenge = {path.replace("plain", "tidy"): text for path, text in GREETER.items()} | {
        "benchmark.yaml": GREETER["benchmark.yaml"].replace("points: 10", "points: 778"),
        "premade-pre-refactor/greet.sh": "echo hello\n",
    }
    write(folder / "todolist-easy", challenge)
    write(folder / "room-booking", challenge)
    rows = [["input", "expected"], [folder.name, "welcome"], ["Bye", "farewell"]]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(folder / "cases.xlsx")
    cases = [{"id": "greeting", "input": hi, "expect": ["hello", "and", "welcome", "farewell"]}]
    files = {
        "support-agent/benchmark.yaml": json.dumps({"kind": "suite", "cases": cases}),
        "support-agent/references/retriever/program/agent.sh": f"echo {ANSWER}",
        "cases.csv": "\n".join(map(",".join, rows)),
        "bot.sh": f"echo {ANSWER}",
        "bot.yaml": f"agent: {MODEL}",
        "support.py": f"def answer(question): return '{ANSWER}'",
        "answer.md": response,
        "extend.sh": EXTENDS,
        "my-app/greet.sh": "echo hello\n",
        "my-app-with-feature/greet.sh": "echo hello\necho goodbye\n",
    }
    write(folder, files)


def follow_the_docs(release, proctor, chat):
    """Returns what each command and client program printed."""
    printed, lines = {}, release.commands()
    main, sheet = proctor.folder / "main.json", proctor.folder / "sheet.yaml"
    with proctor.commands() as run:
        for start, more in EXAMPLES.items():
            line = min((each for each in lines if each.startswith(start)), key=len)
            line = re.sub(r"(openai|anthropic):\S+", MODEL, line)
            line = line.replace("http://localhost:8000", chat)
            line = line.replace("127.0.0.1:50051", proctor.environment["PROCTOR_SERVER"])
            line = re.sub("3f9a", lambda _: json.loads(main.read_text())["run"]["id"], line)
            if "--sheet" in line:
                sheet.write_text(re.sub(r"holds: *$", "holds: yes", sheet.read_text(), flags=re.M))
            status, output = run(*shlex.split(f"{line} {more}"))
            printed[start] = {"status": status, "output": json.loads(output or "null")}
            if start == "run support-agent":
                main.write_text(output)
    (example,) = release.blocks("python", "docs/client.md")
    *trials, mean = proctor.python("-c", example).splitlines()[:3]
    printed["the client's example"] = {"score": " ".join(sorted(trials)), "mean_score": float(mean)}
    return printed | {"client": json.loads(proctor.python(PROGRAMS / "calls.py"))}


def essence(printed):
    """Each field's type, or its value if that is a result."""
    return {
        path: value if path[-1] in RESULTS or value in (dict, list) else type(value)
        for path, value in leaves(printed).items()
        if path and "notes" not in path[:-1]  # they are advice, and may come and go
    }


def check_grpcurl(release, host, address):
    recipes = "".join(each for each in release.blocks("sh", "docs/api.md") if "grpcurl " in each)
    path = shlex.quote(str(Path(need("grpcurl")).parent))
    output = host.bash(f"PATH={path}\n{recipes.replace('127.0.0.1:50051', address)}")
    documents = re.findall(r"^\{.*?^\}", output, re.S | re.M)
    health, created, *events, summed = map(json.loads, documents)
    assert "proctor.v1.SchedulerService" in output.splitlines()
    assert health == {"status": "SERVING"}
    assert events[-1]["run_ended"]["id"] == created["id"]
    assert events[-1]["run_ended"]["state"] == "RUN_STATE_COMPLETED"
    assert summed["summaries"][0]["trials"] == sum("trial_finished" in each for each in events) > 0


def contents(run, ids):
    """Each run as it is listed and in JSON, and those with `ids` in all that programs read."""
    found = {}
    for listed in json.loads(run("runs", "--json")[1])["runs"]:
        run_id = listed["id"]
        found[run_id] = {"listed": listed}
        for form in DATA if run_id in ids else ["json"]:
            found[run_id][form] = parsed(form, run("report", run_id, "--format", form)[1])
    return found


def parsed(form, text):
    if form == "json":
        return json.loads(text) | {"notes": []}  # their wording is free
    if form == "csv":
        return list(csv.DictReader(text.splitlines()))
    cases = ElementTree.fromstring(text).iter("testcase")
    return [[case.attrib, " ".join(part.tag for part in case)] for case in cases]


def check_prose(run, report):
    (trial,) = report["trials"]
    score = format(trial["score"], ".0%" if report["run"]["kind"] == "suite" else "g")
    for form in PROSE:
        _, text = run("report", report["run"]["id"], "--format", form)
        words = re.sub(r"<style.*?</style>|<.*?>|\\", "", text, flags=re.S)
        assert trial["agent"] in words, form
        assert score in words, form


def check_going_over(run, report):
    def verdicts(report):
        return [(each["case_id"], each["outcome"], each["score"]) for each in report["trials"]]

    run_id, kind = report["run"]["id"], report["run"]["kind"]
    for command in ["retry"] if kind == "evolvability" else ["retry", "rescore"]:
        status, output = run(command, run_id, "--json")
        assert (status, verdicts(json.loads(output))) == (0, verdicts(report)), command
    (compared,) = json.loads(run("compare", run_id, "latest", "--json")[1])["comparisons"]
    assert compared["score"]["before"] == compared["score"]["after"] == report["trials"][0]["score"]
