import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.async_api import async_playwright

from proctor import host
from proctor.kinds import KINDS
from proctor.messages import as_json
from proctor.reporter import documents, exports, gate, html, text
from proctor.reporter.notes import notes
from proctor.settings import Settings
from proctor.stats.summaries import summarize
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_CANCELLED, RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from proctor.v1.trial_pb2 import Trial
from tests.support.reports import suite_report

HOSTILE = "=1+1|<img src=x onerror=alert(1)>[red]*a*[b](http://c.invalid)\x1b[2J\x00\n</pre>"


def report_of(name="a", state=RUN_STATE_COMPLETED):
    details = {
        "agent": name,
        "build": {"stdout": name},
        "tests": {"log": name, "results": [{"name": name, "steps": [name], "outcome": FAILED}]},
        "change": {"diff_digest": "diff", "files": [{"path": name}]},
    }
    attempts = [
        {**details, "number": 1, "outcome": PASSED, "lines_changed": 40, "points": 260},
        {
            **details,
            "number": 2,
            "outcome": FAILED,
            "lines_changed": 1,
            "points": 0,
            "reason": name,
        },
        {**details, "number": 3, "outcome": UNSCORED, "reason": "outage"},
    ]
    trial = Trial(
        agent=name,
        outcome=PASSED,
        score=130,
        score_if_unscored_were_zero=260 / 3,
        attempts=attempts,
    )
    run = {
        "state": state,
        "kind": "evolvability",
        "max_score": 300,
        "trial_count": 1,
        "spec": {"benchmark": {"name": name}, "agents": [{"name": name}]},
    }
    report = Report(
        run=run, trials=[trial], summaries=[summarize(KINDS["evolvability"], name, [trial], 300)]
    )
    report.notes.extend(notes(report))
    return report


def markdown(report):
    return text.markdown(documents.of_run(report))


def test_unscored_stands_beside_the_figures():
    plain = text.plain(documents.of_run(report_of()), width=200)
    assert "130 (86.7 with UNSCORED as 0)" in plain
    assert "1 of 2 (of 3 with 1 UNSCORED)" in plain
    assert "a scores 130 of 300, on incomplete results." in plain
    assert "UNSCORED a + a #3: outage" in plain


def test_json_prints_zeros_and_leaves_unknowns_out():
    printed = json.loads("".join(exports.as_json_parts(report_of())))
    assert printed == json.loads(as_json(report_of()))
    assert printed["summaries"][0]["failed"] == 0
    assert "cost_usd" not in printed["summaries"][0]
    assert [each.get("points") for each in printed["trials"][0]["attempts"]] == [260, 0, None]


def test_text_has_no_escape_codes():
    plain = text.plain(documents.of_run(report_of(HOSTILE)), width=400)
    assert "[red]*a*" in plain
    assert not set(plain) & set("\x1b\x00")


def test_markdown_keeps_text_as_text():
    page = MarkdownIt("commonmark").enable("table").render(markdown(report_of(HOSTILE)))
    clean = MarkdownIt("commonmark").enable("table").render(markdown(report_of()))
    assert page.count("<") == clean.count("<")
    assert '<td style="text-align:right">260</td>' in page


def test_csv_has_no_formulas_and_no_made_up_zeros():
    rows = list(csv.DictReader(io.StringIO(exports.as_csv(report_of(HOSTILE)))))
    assert rows[0]["agent"].startswith("'=1+1")
    assert [row["points"] for row in rows] == ["", "260", "0", ""]


@pytest.mark.parametrize(("state", "errors"), [(RUN_STATE_COMPLETED, 1), (RUN_STATE_CANCELLED, 2)])
def test_junit_is_valid_and_tells_failed_from_unscored(state, errors):
    root = ElementTree.fromstring(exports.as_junit(report_of(HOSTILE, state)))
    assert (root.get("failures"), root.get("errors")) == ("1", str(errors))


def test_markdown_fits_in_a_pull_request_and_a_name_starts_no_list():
    old, new = (suite_report(name, a=letter * 3000) for name, letter in ("oP", "nF"))
    for trial in new.trials:
        trial.answer = "word " * 100
    new.gate.CopyFrom(gate.decide(old, new))
    page = markdown(new)
    assert (len(page) < 65_536, "the gate is FAILED" in page[:200]) == (True, True)
    for name in ("- a", "1. a", "+ a", "==="):
        document = documents.Document("title", ["headline", name], [], [])
        assert f"<p>{name}</p>" in MarkdownIt("commonmark").render(text.markdown(document))


@pytest.fixture(scope="module")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=await host.find_chromium(Settings()))


@pytest.fixture
async def show(browser, tmp_path):
    """Opens a report as a file. It must load nothing else, and raise no error."""
    page, seen = await browser.new_page(), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("pageerror", lambda error: seen.append(error))
    page.on("console", lambda message: seen.append(message.text))

    async def opened(report, artifacts=None):
        (tmp_path / "report.html").write_text("".join(html.render(report, artifacts or {})))
        await page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    await page.close()
    assert seen == [(tmp_path / "report.html").as_uri()]


async def test_html_keeps_text_as_text(show):
    name = f'{HOSTILE}"></template><script>alert(1)</script>'
    diff = f"--- a/x.js\n+++ b/x.js\n@@ -1 +1 @@\n+const a = 1\n+{HOSTILE}\n"
    page = await show(report_of(name), {"diff": diff.encode()})
    assert "<img src=x onerror=alert(1)>" in await page.locator("h1").inner_text()
    assert await page.locator("img, a").count() == 0
    assert await page.locator("script").count() == 1
    assert await page.locator(".diff .added .keyword").all_text_contents() == ["const"] * 3
    assert await page.locator("figcaption b").all_inner_texts() == [
        "Score",
        "Lines changed per attempt",
    ]


async def test_ten_thousand_trials_are_filtered_and_opened_by_keyboard(show):
    page = await show(suite_report("r", a="P" * 4999 + "F", b="FU" + "P" * 4998))
    assert await page.locator("#count").inner_text() == "10,000 of 10,000"
    assert await page.locator("*").count() < 5000
    await page.locator("#words").focus()
    await page.keyboard.type("question 5000")
    assert await page.locator("#count").inner_text() == "2 of 10,000"
    for key in ("Tab", "f", "Tab", "Tab", "Enter"):
        await page.keyboard.press(key)
    assert await page.locator(".trial").count() == 1
    assert "answer of r" in await page.locator(".trial[open]").inner_text()
    await page.locator("#outcome").select_option("")
    await page.locator("#words").fill("")
    await page.locator("#more").press("Enter")
    assert await page.locator(".trial").count() == 200


async def test_the_chart_draws_the_interval_and_the_page_has_two_themes(show):
    report = suite_report("r", a="P" * 21 + "F" * 4)
    page = await show(report)
    plot, span = [await page.locator(part).first.bounding_box() for part in (".plot", ".span")]
    ends = [(x - plot["x"]) / plot["width"] for x in (span["x"], span["x"] + span["width"])]
    assert ends == pytest.approx([0.653, 0.936], abs=0.005)

    async def background():
        return await page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = await background()
    await page.emulate_media(color_scheme="dark")
    assert await background() != light
    await page.get_by_role("button", name="Light or dark").press("Enter")
    assert await background() == light
