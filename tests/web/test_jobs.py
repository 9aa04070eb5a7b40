"""What people do in the pages, for each kind of benchmark."""

import asyncio
import contextlib
import json
import re
import threading
from dataclasses import dataclass

import pytest
from playwright.async_api import expect

from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_MODE_TEST, RUN_STATE_CANCELLED, RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.support import apps
from tests.support.command import ROOT
from tests.support.folders import BUILDS, EXTENDS, GREETER, PROMPTS
from tests.support.provider import CALL, MINI, Say, verdict
from tests.support.tasks import SOLVES, rewarding, task

pytestmark = pytest.mark.slow

GOOD, BAD = "a" * 40, "b" * 40  # commits
STARTER = ROOT / "services/proctor/kinds/rubric/starter"
CASE = {
    "id": "refund",
    "turns": ["Where is my parcel?", "Then I want my money back."],
    "expect": ["money", {"judge": "Offers a refund"}],
}
# A coding agent. It runs the commands that its model asks for.
CODER = r"""
python3 -SE - <<'END'
import http.client, json, os, subprocess
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
tools = [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]
messages = [{"role": "system", "content": os.environ["WHO"]}]
messages.append({"role": "user", "content": os.environ["CODING_PROMPT"]})
while True:
    body = {"model": "gpt-5.4-mini", "messages": messages, "tools": tools}
    link.request("POST", "/v1/chat/completions", json.dumps(body), key)
    messages.append(reply := json.load(link.getresponse())["choices"][0]["message"])
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        result = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
END
echo "the coder's own log"
"""
EXTENDER = f"[ -e brittle ] && exec echo '# no farewell' >> greet.sh\n{EXTENDS}"


@dataclass
class Kind:
    files: dict
    scores: tuple  # at the good commit and at the bad one
    calls: int  # of models, in a trial
    evidence: list  # what the page of the failing trial shows
    criterion: str  # one that fails
    codes: bool = False


KINDS = {
    "suite": Kind(
        {"benchmark.yaml": json.dumps({"cases": [CASE], "pass_threshold": 1})},
        ("100%", "50%"),
        3,
        [*CASE["turns"], "You get no money.", "Offers a refund", "It refuses."],
        "Offers a refund",
    ),
    "rubric": Kind(
        {
            str(path.relative_to(STARTER)): path.read_text()
            for path in STARTER.rglob("*")
            if path.is_file()
        },
        ("10", "4"),
        2,
        ["print(0)", "correctness", "it was given 3 4 -2"],
        "adds",
    ),
    "evolvability": Kind(
        GREETER,
        ("9", "0"),
        2,
        ["bids farewell", "+# no farewell", "I will run a command.", "the coder's own log"],
        "bids farewell",
        codes=True,
    ),
    "task": Kind(
        task(test=rewarding(first='echo "found $(cat greeting)"')),
        ("1", "0"),
        2,
        ["echo ciao > greeting", "found ciao", "the coder's own log"],
        "",
        codes=True,
    ),
}


class Lab:
    """Runs two agents. `steady` always does well. `shaky` fails at the bad commit, and can wait."""

    def __init__(self, url, services):
        self.url, self.services, self.client = url, services, services.client
        self.commit, self.go, self._histories = GOOD, threading.Event(), {}
        self.go.set()

    def reply(self, request):
        said = str(request.body)
        if request.is_judging:
            return verdict("no", "It refuses.") if "no money" in said else verdict("yes")
        is_shaky = "You are shaky" in said
        fails = is_shaky and self.commit == BAD
        if is_shaky and (request.turn or not request.tools):
            self.go.wait(60)
        if "parcel" in said:
            return Say("You get no money." if fails else "Here is your money.")
        if not request.tools:
            total = "0" if fails else "sum(map(int, input().split()))"
            return Say(f"```python\nprint({total})\n```\nIt adds them.")
        if request.turn:
            return Say("Done.")
        command = "echo ciao > greeting" if fails else SOLVES
        if "Write greet.sh" in said:
            command = f"{BUILDS}touch brittle" if fails else BUILDS
        return Say("I will run a command.", calls=[("shell", {"command": command})])

    async def start(self, name, commit, benchmark=""):
        kind, agents, self.commit = KINDS[name], [], commit
        for who in "steady", "shaky":
            agent = Agent(name=who, model=MINI, system_prompt=f"You are {who}.")
            if kind.codes:
                agent = await self.services.script(who, CODER)
                agent.script.variables["WHO"] = f"You are {who}."
            agents.append(agent)
        more = {"labels": {"commit": commit}, "repeats": 1, "concurrency": 2}
        more |= {} if kind.codes else {"judge": MINI}
        extenders = [await self.services.script("extender", EXTENDER)] * (name == "evolvability")
        spec = await self.services.spec(agents, extenders, kind.files, len(extenders), **more)
        spec.benchmark.name = benchmark or name
        return await self.client.create_run(spec)

    async def history(self, name):
        """Returns the ids of a run at the good commit, and of one at the bad commit."""
        if name not in self._histories:
            runs = [(await self._finish(name, commit)).id for commit in (GOOD, BAD)]
            self._histories[name] = runs
        return self._histories[name]

    async def _finish(self, name, commit):
        ended, _ = await self.services.finish(await self.start(name, commit))
        assert ended.state == RUN_STATE_COMPLETED, ended
        return ended

    @contextlib.asynccontextmanager
    async def held(self, name):
        self.go.clear()
        run = await self.start(name, BAD, f"live-{name}")
        try:
            yield run.id
        finally:
            self.go.set()
            await self.services.finish(run)

    async def reviews(self, run):
        found = [each async for each in self.client.reviews(run)]
        return [(each.agent, each.criterion, each.verdict, each.note) for each in found]


@pytest.fixture(scope="module")
async def lab(with_pages, model):
    async with with_pages() as (url, connect):
        lab = Lab(url, connect())
        model.otherwise = lab.reply
        yield lab


@pytest.fixture(params=KINDS)
def name(request):
    return request.param


@pytest.fixture
async def unreviewed(lab, name):
    """The run at the bad commit. The test's reviews are removed afterwards."""
    _, run = await lab.history(name)
    yield run
    reviews = [each async for each in lab.client.reviews(run)]
    for review in reviews:
        review.verdict, review.note = 0, ""
    if reviews:
        await lab.client.put_reviews(run, reviews)


def marks(page):
    return page.get_by_title(re.compile(r"^Trial \d+: "))


def verdict_form(page, subject="The whole trial"):
    return page.get_by_role("complementary").locator("form", has_text=subject).last


async def press(page, key):
    """For a key that leads to another page."""
    async with page.expect_navigation():
        await page.keyboard.press(key)


async def unfold(page):
    for summary in await page.locator("details > summary").all():
        if not await summary.evaluate("summary => summary.parentNode.open"):
            await summary.dispatch_event("click")


async def test_a_run_is_watched_to_its_end_with_no_reload(lab, visit, name):
    kind, loads = KINDS[name], []
    async with lab.held(name) as run:
        page = await visit(lab.url, f"/runs/{run}")
        trial, runs = await page.context.new_page(), await page.context.new_page()
        await trial.goto(f"/runs/{run}/trials/2")
        await runs.goto("/")
        for each in page, trial, runs:
            each.on("load", loads.append)
        await expect(page.get_by_text("1 of 2 trials")).to_be_visible()
        await expect(row := runs.get_by_role("row").filter(has_text=run)).to_contain_text("1 of 2")
        await expect(page.get_by_role("progressbar")).to_have_attribute("value", "1")
        await expect(marks(page)).to_have_count(1)
        await expect(page.get_by_role("cell", name="Not yet")).to_be_visible()
        await expect(page.locator("#spend")).to_have_text(re.compile(r"\$0\.00[1-9]\d* spent"))
        if kind.codes:
            await expect(page.locator("#summary")).to_contain_text(re.compile(r"shaky.*shell\("))
            await expect(trial.get_by_text("I will run a command.")).to_be_visible()
        await expect(trial.get_by_role("complementary")).to_have_count(0)

    await expect(page.locator("#heading")).to_contain_text("completed")
    await expect(marks(page)).to_have_count(2)
    await expect(page.locator("#summary")).to_contain_text("steady")
    await expect(page.get_by_role("button", name="Cancel run")).to_have_count(0)
    spent = float(re.search(r"[\d.]+", await page.locator("#spend").inner_text())[0])
    assert spent == pytest.approx((await lab.client.get_run(run)).spent_usd, abs=1e-4)
    # A verdict that an earlier run has paid for comes from the cache.
    assert 2 * (kind.calls - (not kind.codes)) <= round(spent / CALL) <= 2 * kind.calls
    await expect(row).to_contain_text(re.compile(rf"shaky\s*{kind.scores[1]}"))
    await expect(verdict_form(trial)).to_be_visible()
    assert "Trial 2" not in await trial.title()
    assert not loads


async def test_a_run_is_cancelled_and_keeps_its_finished_trial(lab, visit, name):
    async with lab.held(name) as run:
        async for event in lab.client.watch(run):
            if event.HasField("trial_finished"):
                break
        page = await visit(lab.url, f"/runs/{run}")
        page.once("dialog", lambda dialog: dialog.dismiss())
        await page.get_by_role("button", name="Cancel run").click()
        assert not (await lab.client.get_run(run)).HasField("end_time")
        page.once("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Cancel run").click()
        await expect(page.locator("#heading")).to_contain_text("cancelled")
    assert (await lab.client.get_run(run)).state == RUN_STATE_CANCELLED
    await expect(marks(page)).to_have_count(1)
    await page.goto(f"/runs/{run}/trials/2")
    await expect(page.get_by_text("The run ended before this trial finished.")).to_be_visible()


async def test_a_failing_case_is_opened_and_read(lab, visit, name):
    _, run = await lab.history(name)
    page = await visit(lab.url, f"/?benchmark={name}")
    await page.get_by_role("row").filter(has_text=run).get_by_role("link", name=name).click()
    await page.wait_for_url(f"/runs/{run}")
    await page.get_by_label("Failed", exact=True).check()
    await page.wait_for_url(f"/runs/{run}?failed=1")
    await page.get_by_role("rowheader").get_by_role("link").first.click()
    await page.wait_for_url(f"/runs/{run}/trials/2?failed=1")
    await unfold(page)
    shown = await page.locator("#trial section").first.inner_text()
    assert [text for text in KINDS[name].evidence if text not in shown] == [], shown


async def test_a_verdict_is_marked_as_wrong_and_a_colleague_sees_it(lab, visit, name, unreviewed):
    kind, path = KINDS[name], f"/runs/{unreviewed}/trials/2"
    clipboard = ["clipboard-read", "clipboard-write"]
    page = await visit(lab.url, f"{path}?failed=1", permissions=clipboard)
    await page.get_by_label("Reviewing as").fill("first-reviewer")
    await press(page, "Enter")
    form = verdict_form(page, kind.criterion or "The whole trial")
    async with page.expect_navigation():
        await form.get_by_role("button", name="Pass", exact=True).click()
    await form.get_by_label("Note").fill("This is fine — really.")
    await press(page, "Enter")
    await expect(form).to_contain_text("You marked it as wrong")
    ((agent, criterion, *said),) = await lab.reviews(unreviewed)
    assert (agent, *said) == ("shaky", OUTCOME_PASSED, "This is fine — really.")
    assert kind.criterion in criterion
    assert bool(criterion) == bool(kind.criterion)

    await page.get_by_role("button", name="Copy link").click()
    await expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = await page.evaluate("navigator.clipboard.readText()")
    assert link == lab.url + path
    form = verdict_form(await visit(lab.url, link), kind.criterion or "The whole trial")
    await expect(form).to_contain_text(re.compile(r"first-reviewer\s+PASSED\s+This is fine — r"))
    await expect(form.get_by_label("Note")).to_be_empty()


async def test_the_keyboard_reviews_to_the_end_and_shows_agreement(lab, visit, name, unreviewed):
    base = f"/runs/{unreviewed}"
    page = await visit(lab.url, f"{base}/agreement")
    async with page.expect_navigation():
        await page.get_by_role("link", name="Start reviewing").click()
    async with page.expect_navigation():  # the second key comes before the next page does
        await page.evaluate(
            "[...'fp'].map(key => document.body.dispatchEvent("
            "new KeyboardEvent('keydown', {key, bubbles: true})))"
        )
    assert await lab.reviews(unreviewed) == [("steady", "", OUTCOME_FAILED, "")]
    await page.wait_for_url(re.compile(rf"{base}/trials/2\?"))
    await press(page, "k")  # that was a slip
    await press(page, "p")
    await page.keyboard.press("n")
    await page.keyboard.type("just pass, fail")  # these letters are keys too
    await press(page, "Enter")
    await press(page, "p")
    await expect(page.get_by_role("heading", name="That was the last one")).to_be_visible()
    assert await lab.reviews(unreviewed) == [
        ("steady", "", OUTCOME_PASSED, ""),
        ("shaky", "", OUTCOME_PASSED, "just pass, fail"),
    ]

    await press(page, "a")
    found = page.locator("#agreement")
    await expect(found).to_contain_text("People agree with 1 of 2 verdicts: 50%")
    await expect(found).to_contain_text("passed 0 that people failed, and failed 1 that")
    await found.get_by_role("row", name="just pass, fail").get_by_role("link").first.click()
    await page.wait_for_url(f"{base}/trials/2")


async def test_two_runs_stand_side_by_side(lab, visit, name):
    before, after = await lab.history(name)
    page = await visit(lab.url, f"/?benchmark={name}")
    for run in before, after:
        await page.get_by_label(f"Compare run {run}").check()
    await page.get_by_role("button", name="Compare two").click()
    await page.wait_for_url(f"/runs/{after}/compare?with={before}")
    await expect(page.locator("#verdict")).to_contain_text("shaky")
    await page.get_by_label("Differs").check()
    await expect(page.get_by_text("No case fits these filters.")).to_be_visible()
    await page.get_by_role("navigation", name="Agents").get_by_role("link", name="shaky").click()
    await expect(marks(page)).to_have_count(2)
    await page.get_by_role("rowheader").get_by_role("link").first.click()
    for side, score in zip(("Before", "After"), KINDS[name].scores, strict=True):
        half = page.locator("section", has=page.get_by_role("heading", name=f"{side}: shaky"))
        await expect(half.get_by_role("definition").first).to_have_text(score)


async def test_the_trend_names_the_commit_and_the_leaderboard_does_not_pool(lab, visit, name):
    (_, run), (good, bad) = await lab.history(name), KINDS[name].scores
    page = await visit(lab.url, f"/runs/{run}")
    await page.get_by_role("link", name="Trend").click()
    fall = rf"shaky (fell|may have fallen) from {good} to {bad} at commit bbbbbbb \(in run {run}\)"
    await expect(page.locator("#history")).to_contain_text(re.compile(fall))
    await expect(page.locator("#history")).to_contain_text("steady has not fallen")
    dots = page.get_by_role("figure").locator("circle").filter(has_text="shaky")
    await expect(dots).to_have_text(
        [re.compile(rf"shaky: {good}.* at aaaaaaa"), re.compile(rf"shaky: {bad}.* at bbbbbbb")]
    )
    await page.get_by_role("link", name="Leaderboard").click()
    rows = page.get_by_role("table").first.get_by_role("row").filter(has_text="shaky")
    await expect(rows.last.get_by_role("cell", name=bad, exact=True).first).to_be_visible()


async def test_no_page_scrolls_sideways_on_a_phone(lab, visit, name):
    before, after = await lab.history(name)
    page, wide = await visit(lab.url, viewport={"width": 375, "height": 700}), {}
    for path in (
        "/?",
        f"/runs/{after}?",
        f"/runs/{after}/trials/2?",
        f"/runs/{after}/trials/2/beside/{before}/2?",
        f"/runs/{after}/compare?with={before}&",
        f"/trend?benchmark={name}&",
        f"/leaderboard?benchmark={name}&",
    ):
        await page.goto(f"{path}wait=1")
        await page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        if (width := await page.evaluate("document.documentElement.scrollWidth")) > 375:
            wide[path] = width
    assert not wide


async def test_a_failed_browser_test_shows_its_screenshot(lab, visit):
    tests = [{"stage": "base", **test} for test in apps.HELLO]
    app = {"install": "", "start": "node server.js"}
    manifest = {"kind": "evolvability", "tests": tests, "app": app}
    program = await lab.services.existing(apps.page("<p>Goodbye</p>"))
    files = PROMPTS | {"benchmark.yaml": json.dumps(manifest)}
    run, _ = await lab.services.run(
        await lab.services.spec([program], [], files, mode=RUN_MODE_TEST)
    )
    page = await visit(lab.url, f"/runs/{run.id}/trials/1")
    picture = page.get_by_role("img", name="The page when it failed")
    await expect(picture).to_be_visible()
    assert await picture.evaluate("image => image.naturalWidth") > 500
    async with page.expect_download() as saving:
        await page.get_by_role("link", name="Save the trace").click()
    saved = await (await saving.value).path()
    assert (await asyncio.to_thread(saved.read_bytes)).startswith(b"PK")
