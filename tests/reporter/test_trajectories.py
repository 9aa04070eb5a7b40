"""Results by tag and in k tries, diffs of flipped cases, and trajectories in reports."""

import itertools
import json
from statistics import fmean
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies

from proctor.reporter import atif, html
from proctor.reporter.flips import describe_flips
from proctor.stats.repeats import pass_at_k
from proctor.v1.comparison_pb2 import Comparison
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import Trial
from tests.support.suites import FAILED, PASSED, python, replying, run, spec_of

OUTCOMES = strategies.lists(strategies.booleans(), min_size=2, max_size=5)


@given(strategies.lists(OUTCOMES, min_size=1, max_size=4))
def test_pass_at_k_is_the_mean_over_every_choice_of_k_tries(cases):
    trials = [
        Trial(case_id=str(number), outcome=PASSED if passed else FAILED)
        for number, case in enumerate(cases)
        for passed in case
    ]
    found = list(pass_at_k(trials))
    assert [each.k for each in found] == list(range(1, max(map(len, cases)) + 1))
    for each in found:
        choices = [list(itertools.combinations(c, each.k)) for c in cases if len(c) >= each.k]
        expected = [fmean(fmean(map(test, one)) for one in choices) for test in (any, all)]
        assert [each.any_passes, each.all_pass, each.cases] == pytest.approx(
            [*expected, len(choices)]
        )


async def test_every_report_has_the_results_by_tag(with_models):
    cases = [
        replying("yes", "yes", tags=["both", "good", "good"]),
        replying("no", "yes", tags=["both"]),
        replying("no", {"max_cost": 1}, tags=["both", "open"]),
    ]
    await run(with_models, cases, python("replies"), repeats=2)
    report = await with_models.client.result("latest")
    assert [
        (t.tag, t.trials, t.passed, t.unscored, t.pass_rate if t.HasField("pass_rate") else None)
        for t in report.summaries[0].tags
    ] == [("both", 6, 2, 2, 0.5), ("good", 2, 2, 0, 1), ("open", 2, 0, 2, None)]
    for format in "text", "markdown", "html":
        page = await with_models.client.report("latest", format)
        assert all(word in page for word in ("both", "Pass rate", "pass^k")), format
    junit = ElementTree.fromstring(await with_models.client.report("latest", "junit"))
    figures = {each.get("name"): each.get("value") for each in junit.iter("property")}
    assert (figures["pass_rate[both]"], figures["pass^2"]) == ("0.5", "0.5")
    assert '"both, open"' in await with_models.client.report("latest", "csv")


def test_a_flip_marks_the_words_and_the_calls_that_changed():
    flip = {
        "before_answer": "Your refund of $42 is on its way, and should arrive in a few days.",
        "after_answer": "Your refund of $420 is on its way, and should arrive in a few days.",
        "before_tool_calls": ["look()", "refund(42)", "log()"],
        "after_tool_calls": ["refund(420)", "log()"],
        "shows_tool_calls": True,
    }
    (lines,) = describe_flips([Comparison(flips=[flip], improved=1)])
    assert lines[3:-1] == [
        "  Changed words: Your refund of [-$42-]{+$420+} is on its way,",
        *("  Tool calls:", "    - look()", "    - refund(42)", "    + refund(420)", "    = log()"),
    ]
    (lines,) = describe_flips([Comparison(flips=[flip | {"shows_tool_calls": False}], improved=1)])
    assert "  Tool calls:" not in lines


async def test_what_an_agent_reports_stays_text(with_models):
    nasty = "=1+1 <script>alert(1)</script> \x1b[31m \ud800"
    call = {"name": nasty, "arguments": {nasty: float("nan")}, "result": nasty}
    reply = {"output": "Hi", "tool_calls": [call], "context": [nasty], "state": {"a": nasty}}
    await run(with_models, [replying(reply, {"tool": "other"})], python("replies"))
    report = with_models.client.report
    for format in "text", "markdown", "html", "csv", "junit":
        page = await report("latest", format)
        assert ("alert(1)" in page, "\x1b" in page) == (True, False), format
    assert "<script>alert" not in await report("latest", "html")
    assert ",'=1+1" in await report("latest", "csv")
    assert json.loads(await report("latest", "atif"), parse_constant=pytest.fail)["steps"]


@pytest.mark.parametrize("kind", ["suite", "rubric", "evolvability"])
def test_a_transcript_from_before_trajectories_still_opens(kind):
    build = None if kind == "suite" else {"transcript_digest": "old", "stdout": "Done"}
    trial = Trial(number=1, agent="a", outcome=FAILED, transcript_digest="old", build=build)
    report = Report(run={"kind": kind, "spec": {"agents": [{"name": "a"}]}}, trials=[trial])
    assert html.artifacts_shown(report) == ["old"]
    assert "=== Call 1" in "".join(html.render(report, {"old": b"=== Call 1"}))
    (exported,) = atif.lines(report, trial, {})
    assert "were not recorded" in json.loads(exported)["notes"]


async def test_a_run_with_no_trials_has_no_trajectories(with_models):
    spec = await spec_of(with_models, [{"input": "number", "expect": "Os"}], [python("yields")])
    ended, trials = await with_models.run(spec)
    assert (trials, await with_models.client.report(ended.id, "atif")) == ([], "")
