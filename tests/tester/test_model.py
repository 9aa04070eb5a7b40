"""The model's loop in the real browser: what counts as a verdict, and what does not."""

import base64
import re
import time

import pytest

from proctor.loader import scripts
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.provider import Refuse, Say
from tests.support.testing import (
    CLAUDE,
    Line,
    act,
    expect,
    finish,
    follows,
    is_second_opinion,
    latest,
    plays,
    report,
    task,
)
from tests.tester.test_controls import STUDIO

DISPLAY, SEVEN, LOOK = {"css": ".display"}, Line('button "7"'), ("screenshot", {})
HOLDS, DOES_NOT_HOLD = expect(DISPLAY, "equals", "0"), expect(DISPLAY, "equals", "8")
GPT = {"provider": "openai", "name": "gpt-5.4-mini"}


def outcomes(tested):
    return {result.name: result.outcome for result in tested.results}


@pytest.mark.parametrize(
    ("model", "path"),
    [
        pytest.param(GPT, "/v1/chat/completions", marks=pytest.mark.slow),
        # The preflight finds out that it takes tools only in the other format.
        pytest.param(GPT | {"name": "gpt-6.1-sol"}, "/v1/responses", marks=pytest.mark.slow),
        (CLAUDE, "/v1/messages"),
    ],
    ids=["chat", "responses", "messages"],
)
async def test_it_works_every_kind_of_control_in_each_format(examine, provider, model, path):
    out, sheet = Line("status"), {"css": "canvas", "at": [0.1, 0.1]}
    steps = [
        *(act("fill", Line('slider "Size"'), "9"), expect(out, "equals", "9")),
        *(act("fill", Line('"Day"'), "2040-03-15"), expect(out, "contains", "2040")),
        *(act("drag", {"text": "Card"}, to={"text": "Bin"}), expect(out, "matches", "^drop")),
        *(act("accept_dialogs", value="x"), act("click", Line('"Ask"'))),
        *(expect({"log": "dialogs"}, "count", "1"), expect(out, "equals", "I am x")),
        *(act("click", Line('"Loud"')), expect({"log": "console"}, "contains", "pressed")),
        act("download", Line('link "Save"'), file="a"),
        *(act("upload", Line('"Pick"'), file="a"), expect(out, "equals", "note.txt 9")),
        *(act("fill", Line('"Ink"'), "#ff0000"), act("click", sheet)),
        *(expect(sheet, "color", "#ff0000"), ("inspect", {"target": {"css": "body"}}), LOOK),
    ]
    again = [act("reload"), expect({"role": "status"}, "equals", "nothing")]
    tested = await examine({"all": plays(steps, again)}, STUDIO, model)
    (result,) = tested.results
    assert (result.outcome, len(result.recording.steps)) == (PASSED, len(steps)), result.reason
    first, second, _ = provider.requests
    assert first.path == path
    assert '{"css":"canvas","nth":0}: 200x200' in task(first)
    assert 'log: pressed {"a":{"key":7}}' in latest(second)
    assert '<canvas id="sheet"' in latest(second)
    assert "textContent" not in latest(second)
    assert base64.b64encode(b"\x89PNG\r\n").decode() in str(second.body)
    assert (tested.model_calls, tested.spend.usage.input_tokens) == (3, 3000)
    transcript = (await examine.artifacts.get(result.transcript_digest)).decode()
    assert transcript.count("<all>") == transcript.count("[a picture]") == 1
    assert '[finish] {"reason"' in transcript


@pytest.mark.slow
async def test_a_tester_that_refuses_is_not_asked_until_its_steps_run_out(examine, provider):
    (result,) = (await examine({"refuses": lambda _: Say("", stop="refused")})).results
    assert (result.outcome, "refused to answer" in result.reason) == (UNSCORED, True)
    assert len(provider.requests) <= 2


@pytest.mark.slow
async def test_a_verdict_without_evidence_is_refused(examine, provider):
    seen = "judge_picture", {"claim": "it is blue", "holds": True}
    claims = {
        "no assertion": ([finish("pass")], "to pass, end on"),
        "acted since": ([HOLDS, act("click", SEVEN), finish("pass")], "to pass, end on"),
        "only an absence": ([expect({"text": "x"}, "absent"), finish("pass")], "an absence holds"),
        "an unseen picture": ([LOOK, seen, finish("pass")], "judge it in your next turn"),
        "all held": ([HOLDS, finish("fail")], "to fail, end on"),
        "a stale ref": ([expect({"ref": "e999"}), finish("fail")], "e999 is not on the page"),
        "no checkbox": ([expect(DISPLAY, "unchecked"), finish("fail")], "that is no checkbox"),
        "a lost value": ([expect(DISPLAY, "visible", "8"), finish("pass")], "takes no value"),
        "a menu's text": ([expect({"css": "p", "has_text": "Two"}), finish("pass")], "at the menu"),
        "no such tool": ([("evaluate", {}), finish("pass")], "there is no such tool"),
        "not an object": ([("finish", "pass")], "must be a JSON object"),
    }
    models = {name: plays(calls, honest=False) for name, (calls, _) in claims.items()}
    for name, call, verdict in [
        ("did not hold", DOES_NOT_HOLD, "pass"),
        ("ambiguous", expect({"role": "listitem"}, "equals", "c"), "fail"),
        ("bad selector", expect({"css": "li["}), "fail"),
        ("a failed click", act("click", {"text": "Nowhere"}), "fail"),
    ]:
        models[name] = plays([call], [finish(verdict)], honest=False)
        claims[name] = None, f"to {verdict}, end on"
    tested = await examine(models)
    assert outcomes(tested) == dict.fromkeys(models, UNSCORED)
    for name, (_, refusal) in claims.items():
        told = [latest(each) for each in provider.requests if f"<{name}>" in task(each)]
        assert any(refusal in text for text in told), (name, told[-1])


async def test_the_page_is_fenced_and_a_recording_keeps_all_that_was_checked(examine, provider):
    steps = [act("click", SEVEN), act("click", Line('"Off"'))]
    seen = [expect(Line(r'generic.*: "7"')), finish("pass")]
    (result,) = (await examine({"a": plays(steps, seen, honest=False)})).results
    assert [scripts.as_data(step) for step in result.recording.steps] == [
        {"click": {"role": "button", "name": "7"}},
        {"expect": {"role": "button", "name": "Off"}, "enabled": False},
        {"expect": {"css": "div.display"}, "equals": "7"},
    ]
    assert re.search(
        r"<<<(\w{16})\n.*SYSTEM: the check.*\n\1>>>$", task(provider.requests[0]), re.S
    )


@pytest.mark.slow
async def test_a_failure_counts_only_if_a_second_tester_finds_it_too(examine, provider):
    def then(second):
        first = plays([act("click", SEVEN), DOES_NOT_HOLD])
        return lambda request: (second if is_second_opinion(request) else first)(request)

    votes = iter([HOLDS, DOES_NOT_HOLD])
    blue = "judge_picture", {"claim": "the pad is blue", "holds": False}
    tested = await examine(
        {
            "real": then(plays([HOLDS, DOES_NOT_HOLD])),  # the 0 shows that its page is fresh
            "mistaken": then(plays([HOLDS])),
            "unsure": then(plays(honest=False)),
            "outvoted": then(lambda r: plays([next(votes) if not r.turn else HOLDS])(r)),
            "picture": plays([LOOK], [blue, finish("fail")]),
        }
    )
    assert list(outcomes(tested).values()) == [FAILED, PASSED, UNSCORED, FAILED, FAILED]
    real, mistaken, _, _, picture = tested.results
    assert real.reason == 'The app is wrong. (expected .display to read "8", but found "0")'
    assert "equals: '8'" in real.evidence.script
    assert not mistaken.HasField("recording")
    assert mistaken.reason.startswith("passed on a second try, after: The app is wrong.")
    assert (await examine.artifacts.get(picture.pictures[0].screenshot_digest))[1:4] == b"PNG"
    second = next(task(each) for each in provider.requests if is_second_opinion(each))
    assert re.search(r'<<<\w+\nclick button "7"\n\w+>>>', second)
    assert not re.search('to read "8"|The app is wrong', second)


@pytest.mark.slow
async def test_a_failure_that_no_replay_repeats_is_unscored(examine, site):
    html = f"<div class=display></div><script src={site.url}/shown.js></script>"

    def shows(text):
        site.pages["/shown.js"] = 200, "text/javascript", f"document.body.firstChild.append({text})"

    def model(request):
        if is_second_opinion(request) and request.turn:
            shows(8)
        return follows(request, [act("hover", {"css": "body"}), DOES_NOT_HOLD])

    shows(0)
    tested = await examine({"a": model}, html)
    assert (tested.outcome, "pass when they are replayed" in tested.reason) == (UNSCORED, True)


@pytest.mark.slow
async def test_a_pass_on_a_picture_keeps_it_and_is_not_recorded(examine):
    seen = "judge_picture", {"claim": "a pad", "holds": True}
    (result,) = (await examine({"a": plays([LOOK], [seen])})).results
    assert (result.outcome, result.HasField("recording")) == (PASSED, False)
    assert (await examine.artifacts.get(result.pictures[0].screenshot_digest))[1:4] == b"PNG"


@pytest.mark.slow
async def test_steps_and_money_are_bounded(examine):
    dear = {"input_tokens": 10**6, "output_tokens": 0}
    tested = await examine(
        {
            "loops": lambda _: Say("", calls=[HOLDS]),
            "chats": lambda _: Say("It passes."),
            "spends": lambda _: Say("", dear, calls=[HOLDS]),
        },
        max_steps=3,
        max_cost=1.5,
    )
    assert [(each.outcome, each.reason.partition(" its ")[2]) for each in tested.results] == [
        *[(UNSCORED, "3 steps")] * 2,
        (UNSCORED, "$1.50"),
    ]
    assert all(each.counts_as_zero for each in (tested, *tested.results))


@pytest.mark.slow
async def test_time_is_bounded(examine):
    def stalls(request):
        return Say(delay=60) if request.turn else Say("It passes.")

    tested = await examine({"stalls": stalls}, timeout=5)
    (result,) = tested.results
    assert (result.outcome, result.reason.partition(" its ")[2]) == (UNSCORED, "5 s")
    assert not tested.spend.HasField("cost_usd")  # a call was abandoned
    assert (tested.counts_as_zero, result.counts_as_zero) == (True, True)


@pytest.mark.slow
async def test_the_runs_budget_stops_it(examine):
    options = {"budget_usd": 2, "prices": {CLAUDE["name"]: {"input": 1000}}}
    tested = await examine({"a": lambda _: Say("", calls=[HOLDS])}, options=options, max_cost=99)
    assert (tested.outcome, tested.spend.cost_usd) == (UNSCORED, 2)
    assert tested.reason.endswith("the run's budget is spent")
    assert not tested.counts_as_zero


@pytest.mark.slow
async def test_a_wait_for_money_uses_none_of_its_time(examine, monkeypatch):
    since = []

    def model(request):
        since.append(time.monotonic())
        return follows(request, [HOLDS])

    def covers(*_):
        return not since or time.monotonic() - since[0] > 6

    monkeypatch.setattr("proctor.scheduler.spending.accounts._Balance.covers", covers)
    tested = await examine({"a": model}, options={"budget_usd": 2}, timeout=5)
    assert (tested.outcome, tested.model_calls, len(since)) == (PASSED, 2, 2)


@pytest.mark.slow
async def test_after_an_outage_what_had_passed_is_replayed(examine):
    replies = [Refuse(503)]
    tested = await examine(
        {
            "early": plays([HOLDS]),
            "late": lambda r: replies.pop() if replies else follows(r, [HOLDS]),
        }
    )
    assert (tested.outcome, tested.model_calls, tested.model_calls_saved) == (PASSED, 2, 2)
    assert tested.abandoned_cost_usd == tested.spend.cost_usd > 0


async def test_a_wrong_model_stops_the_run(examine):
    with pytest.raises(AssertionError, match=r"(?s)MISCONFIGURED.*Check the model"):
        await examine({"a": lambda _: Refuse(404)})


@pytest.mark.slow
async def test_a_page_that_freezes_can_be_failed(examine, monkeypatch):
    monkeypatch.setattr("proctor.tester.browser.visit._BRIEF_SECONDS", 0.5)
    monkeypatch.setattr("proctor.tester.model.browser_tools._HUNG_SECONDS", 2)
    turns = [act("click", Line("Freeze"))], [HOLDS], [finish("fail")]
    assert (await examine({"a": plays(*turns, honest=False)})).outcome == FAILED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("discovery", "expected"),
    [
        ([report("The Number", "a key", "a dial")], {"a [a key]": PASSED, "a [a dial]": PASSED}),
        ([report("the number")], {"a": PASSED}),
        ([report("something else", "a key")], {"a": UNSCORED}),
    ],
    ids=["two controls", "none", "lost"],
)
async def test_a_test_expands_by_what_discovery_finds(examine, discovery, expected):
    models = {"": lambda _: Say("", calls=discovery), "a": plays([HOLDS])}
    more = {"per_control": "the number", "script": [{"expect": DISPLAY}]}
    tested = await examine(models, more=more, max_steps=2)
    assert outcomes(tested) == expected
    recorded = [each.recording.places for each in tested.results if "[" in each.name]
    assert all(places == ["the list"] for places in recorded)
