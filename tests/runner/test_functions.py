"""What a Python agent may return, in Proctor's process and in an interpreter of its own."""

import asyncio
import functools
import sys

import pytest

from proctor.errors import NotReady
from tests.runner import agents
from tests.support.command import ROOT, alive, eventually, marker, sleeping
from tests.support.provider import CALL, Refuse
from tests.support.suites import FAILED, PASSED, UNSCORED, calls_of, python, replying, run, spec_of

OWN = {"interpreter": sys.executable, "folder": str(ROOT)}
USAGE = {"input_tokens": 1000, "output_tokens": 100}


@pytest.fixture(params=[{}, OWN], ids=["here", "own interpreter"])
def function(request):
    return functools.partial(python, **request.param)


async def test_structured_output_costs_and_the_usage_of_several_models(with_models, function):
    both = [USAGE | {"model": name} for name in ("gpt-5.4-mini", "claude-haiku-4-5")]
    cases = [
        replying({"output": {"city": "Paris"}}, {"json": "city", "equals": "Paris"}),
        {"input": "record", "expect": {"json": "founded", "equals": "2000-01-02"}},
        replying({"output": "Paris", "cost_usd": 0.25, "usage": both}, "Paris"),
        replying({"output": "Paris", "usage": both}, "Paris"),
        replying({"output": "Paris", "usage": [both[0], USAGE]}, "Paris"),
        replying({"output": "Paris", "cost_usd": -1}, "Paris"),
    ]
    trials = await run(with_models, cases, function("replies"))
    assert {trial.outcome for trial in trials} == {PASSED}
    costs = [trial.cost_usd if trial.HasField("cost_usd") else None for trial in trials]
    assert costs == [None, None, 0.25, pytest.approx(CALL + 0.0015), None, None]
    assert trials[3].models == ["claude-haiku-4-5", "gpt-5.4-mini"]


async def test_a_generator_is_joined_and_a_crash_shows_its_traceback(with_models, function):
    cases = [{"input": text, "expect": {"equals": "Oslo"}} for text in ("fine", "breaks")]
    fine, broken = await run(with_models, cases, function("yields"))
    assert (fine.outcome, fine.HasField("first_token_seconds")) == (PASSED, True)
    assert (broken.outcome, broken.answer) == (FAILED, "")
    assert "raised KeyError: 'order_id' (at agents.py:" in broken.reason
    frames = [line.split()[-1] for line in broken.traceback.splitlines() if "File" in line]
    assert frames == ["yields", "_inner"]
    for format in "text", "html":
        assert "in _inner" in await with_models.client.report("latest", format)


async def test_a_generator_may_yield_events_and_nothing_else(with_models, function):
    case = {"input": "a city", "expect": ["Oslo", {"tool": "find"}]}
    (trial,) = await run(with_models, [case], function("yields_events"))
    assert (trial.outcome, trial.cost_usd) == (PASSED, 0.5)
    assert calls_of(trial) == [("find", {"what": "a city"}, "Oslo")]
    assert trial.trajectory.steps[1].tool_calls[0].duration_seconds >= 0.04
    spec = await spec_of(with_models, [{"input": "number", "expect": "Os"}], [function("yields")])
    ended, trials = await with_models.run(spec)
    assert ("7 is neither text nor a dict" in ended.reason, trials) == (True, [])


@pytest.mark.parametrize("name", ["behaves_as_told", "behaves_as_told_async"])
async def test_the_faults_of_an_agent_in_its_own_interpreter_are_its_own(with_models, name):
    reasons = {"raise": "bad day", "exit": "SystemExit", "hang": "no answer in 2 s", "none": "None"}
    cases = [{"input": text, "expect": "fine"} for text in (*reasons, "fine")]
    *failed, fine = await run(with_models, cases, python(name, **OWN), timeout_seconds=2)
    assert fine.outcome == PASSED
    for trial in failed:
        assert (trial.outcome, reasons[trial.input] in trial.reason) == (FAILED, True), trial


async def test_only_the_case_that_ends_the_process_fails(with_models, tmp_path):
    cases = [
        {"turns": ["first", f"once {tmp_path}/mark"], "expect": {"equals": "first once"}},
        {"input": "always", "expect": "always"},
        {"turns": list("abcde"), "expect": {"equals": "a b c d e"}},
    ]
    again, always, other = await run(with_models, cases, python("ends_its_process", **OWN))
    assert (again.outcome, always.outcome, other.outcome) == (PASSED, FAILED, PASSED)
    assert "exited with status 9: the last words" in always.reason


async def test_a_wrong_interpreter_or_function_is_refused_before_the_run(with_models):
    for cause, agent in {
        "cannot start /absent/python": python("replies", **OWN | {"interpreter": "/absent/python"}),
        "did you mean 'replies'": python("replys", **OWN),
        "cannot import tests.runner.agents": python(
            "replies", **OWN | {"folder": str(ROOT / "docs")}
        ),
    }.items():
        spec = await spec_of(with_models, [replying("a", "a")], [agent])
        with pytest.raises(NotReady, match=cause):
            await with_models.client.create_run(spec)


async def test_an_object_is_never_scored_by_how_it_prints(with_models):
    names = "bytes", "error", "tuple", "response", "cycle"
    cases = [{"input": name, "expect": "42"} for name in names]
    trials = await run(with_models, cases, python("returns_an_object"))
    assert [trial.outcome for trial in trials] == [FAILED] * 4 + [PASSED]
    assert (trials[3].answer, trials[3].usage.output_tokens) == ("No", 42)


async def test_a_generator_that_never_ends_is_stopped(with_models):
    case = {"input": "a", "expect": "more"}
    (trial,) = await run(with_models, [case], python("yields_for_ever"), timeout_seconds=0.2)
    assert trial.outcome == FAILED
    assert await asyncio.to_thread(agents.closed.wait, 60)


async def test_an_interpreter_that_ends_is_noticed_and_leaves_no_children(with_models):
    case = {"input": (mark := marker()), "expect": "anything"}
    (trial,) = await run(with_models, [case], python("forks_and_ends", **OWN))
    assert (trial.outcome, "exited with status 9" in trial.reason) == (FAILED, True)
    await asyncio.to_thread(eventually, lambda: not alive(sleeping(mark)))


async def test_an_outage_of_the_agents_provider_is_no_failure(provider, with_models, monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    provider.otherwise = lambda request: Refuse(int(request.prompt))
    cases = [{"input": status, "expect": "Hello"} for status in ("529", "400")]
    trials = await run(with_models, cases, python("asks_claude"))
    assert [trial.outcome for trial in trials] == [UNSCORED, FAILED]
