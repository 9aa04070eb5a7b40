import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.async_api import async_playwright

from proctor import host
from proctor.messages import as_json
from proctor.reporter import exports, html, text
from proctor.reporter.notes import notes
from proctor.scorer.summaries import summarize
from proctor.settings import Settings
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_CANCELLED, RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from proctor.v1.trial_pb2 import Trial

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
    report = Report(run=run, trials=[trial], summaries=[summarize(name, [trial])])
    report.notes.extend(notes(report))
    return report


def test_unscored_stands_beside_the_figures():
    plain = text.plain(report_of(), width=200)
    assert "130 (86.7 with UNSCORED as 0)" in plain
    assert "1 of 2 (of 3 with 1 UNSCORED)" in plain
    assert "a scores 130 of 300, on incomplete results." in plain
    assert "UNSCORED a + a #3: outage" in plain


def test_json_prints_zeros_and_leaves_unknowns_out():
    printed = json.loads(as_json(report_of()))
    assert printed["summaries"][0]["failed"] == 0
    assert "cost_usd" not in printed["summaries"][0]
    assert [each.get("points") for each in printed["trials"][0]["attempts"]] == [260, 0, None]


def test_text_has_no_escape_codes():
    plain = text.plain(report_of(HOSTILE), width=400)
    assert "[red]*a*" in plain
    assert not set(plain) & set("\x1b\x00")


def test_markdown_keeps_text_as_text():
    page = MarkdownIt("commonmark").enable("table").render(text.markdown(report_of(HOSTILE)))
    clean = MarkdownIt("commonmark").enable("table").render(text.markdown(report_of()))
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


async def test_html_keeps_text_as_text_and_loads_nothing():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=await host.find_chromium(Settings())
        )
        page = await browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        await page.set_content(html.render(report_of(HOSTILE), {"diff": f"+{HOSTILE}\n".encode()}))
        assert "<img src=x onerror=alert(1)>" in await page.locator("h1").inner_text()
        assert await page.locator("img, script, a").count() == 0
        assert await page.locator(".diff .added").count() == 3
        assert requests == []
