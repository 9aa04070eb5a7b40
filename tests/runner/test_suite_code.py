"""A suite's own tools, their state, and its Python checks."""

import json
import os
from textwrap import dedent

import pytest

from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from proctor.v1.scheduler_pb2 import RescoreRunRequest
from tests.support.folders import files
from tests.support.provider import CALL, MINI, Say
from tests.support.services import served
from tests.support.suites import FAILED, PASSED, UNSCORED, calls_of, python, replying, run, spec_of

TOOLS = dedent('''\
    from typing import Annotated, Literal
    calls = []

    def add(state, amount: Annotated[int, "How much"], unit: Literal["a", "b"] = "a"):
        """Adds to the total."""
        if amount < 0:
            raise ValueError("too little")
        print("noise")
        calls.append(amount)
        state["total"] += amount
        return {"total": state["total"], "calls": len(calls)}

    async def crash(state):
        return state["absent"]

    def helper(other):
        pass
    ''')
SUITE = {"files": {"tools.py": TOOLS}, "keys": {"tools": "tools.py", "state": {"total": 1}}}
CHECKS = dedent("""\
    import os, sys
    from helper import ANSWER

    def passes(t): return t.output == ANSWER and t["tool_calls"][0].arguments == {"n": 1}
    def fails(t): return False, "No."
    async def half(t): return {"score": 0.5, "reason": "Half."}
    def raises(t): return t.context[5]
    def ends(t): os._exit(3)
    def hangs(t): __import__("time").sleep(60)
    def forgets(t): pass
    def says(t): return "False"
    def overrates(t): return 7
    def no_refund(t):
        try:
            return not any(call.name == "refund" for call in t.get("tool_calls") or [])
        except Exception:
            return True
    def where(t): return True, f"{os.getuid()} {os.environ.get('OPENAI_API_KEY')}"
    """)
WITH_CHECKS = {
    "files": {"checks.py": CHECKS, "helper.py": "ANSWER = 'Hi'"},
    "keys": {"files": ["helper.py"]},
}
REPLY = {"output": "Hi", "tool_calls": [{"name": "find", "arguments": {"n": 1}}]}


def total(number):
    return {"state": "total", "equals": number}


def checks(*names):
    return [{"python": f"checks.py:{name}"} for name in names]


@pytest.mark.parametrize(
    "model", ["openai:gpt-5.4-mini", "openai:gpt-6-luna", "anthropic:claude-sonnet-5-5"]
)
async def test_a_bare_model_works_on_a_state_that_is_fresh_for_each_trial(
    provider, with_models, model
):
    def think(request):
        wants_a_call = request.turn % 2 == 0
        return Say("Hm", calls=[("add", {"amount": 2})]) if wants_a_call else Say("Done")

    provider.otherwise = think
    agent = Agent(model=dict(zip(("provider", "name"), model.split(":"), strict=True)))
    case = {"turns": [{"input": "Add", "expect": total(3)}, "Again"], "expect": total(5)}
    for trial in await run(with_models, [case], agent, repeats=2, **SUITE):
        assert (trial.outcome, trial.answer, trial.usage.output_tokens) == (PASSED, "Done", 400)
        results = [json.loads(result) for *_, result in calls_of(trial)]
        assert results == [{"total": 3, "calls": 1}, {"total": 5, "calls": 2}]
    # The preflight finds out, by one refusal, that the newer model needs another wire format.
    assert len(provider.refusals) == ("gpt-6" in model)
    assert provider.requests[0].tools == ["add", "crash"]
    assert "'amount': {'type': 'integer', 'description': 'How much'}" in str(
        provider.requests[0].body
    )


async def test_a_model_is_told_of_its_mistakes_but_not_blamed_for_a_tools_bug(
    provider, with_models
):
    mistakes = [("ad", {}), ("add", {}), ("add", {"amount": "x"}), ("add", {"amount": -1})]
    calls = {"errs": mistakes, "crashes": [("crash", {})], "loops": [("add", {"amount": 0})]}

    def think(request):
        question = request.turns[0]["content"]
        return (
            Say("Done") if request.turn and question == "errs" else Say("", calls=calls[question])
        )

    provider.otherwise = think
    cases = [{"input": name, "expect": total(1)} for name in calls]
    errs, crashes, loops = await run(with_models, cases, Agent(model=MINI), **SUITE)
    assert errs.outcome == PASSED
    assert [result for *_, result in calls_of(errs)] == [
        "there is no tool 'ad'; did you mean 'add'?",
        "'amount' is missing",
        "'amount' must be of the type integer, not \"x\"",
        "too little",
    ]
    assert (crashes.outcome, crashes.cost_usd) == (UNSCORED, pytest.approx(CALL))
    assert "crash raised KeyError: 'absent' (at tools.py:14)" in crashes.reason
    assert (loops.outcome, loops.tool_call_count) == (FAILED, 30)


async def test_the_state_of_an_agent_with_its_own_tools_is_replayed_or_unknown(with_models):
    def reply(*calls, **more):
        return replying({"output": "Done", "tool_calls": list(calls), **more}, total(3))

    add = {"name": "add", "arguments": {"amount": 2}}
    wrong = {"name": "add", "arguments": {"amount": -5}}
    expected = [
        (reply(add), PASSED),
        (reply(add, add), FAILED),
        (reply(add, add | {"error": "down"}), PASSED),
        (reply(add, wrong | {"result": "Sorry: too little"}), PASSED),
        (reply(add, wrong | {"result": "ok"}), UNSCORED),
        (reply(add, {"name": "other", "arguments": {}}), UNSCORED),
        (reply(add | {"result": {"error": "down"}}), FAILED),
        (reply(add | {"result": "down", "success": False}), FAILED),
        (reply(add | {"arguments": {"amount": "2"}}, {"name": "transfer_to_billing"}), PASSED),
        (reply(add | {"arguments": {}, "result": "1 validation error"}, add), PASSED),
        (reply(add, state={"total": 30}), FAILED),
        (reply(add, state={"node": "end"}), PASSED),
        (replying({"output": "Done"}, total(1)), UNSCORED),
    ]
    trials = await run(with_models, [case for case, _ in expected], python("replies"), **SUITE)
    assert [trial.outcome for trial in trials] == [outcome for _, outcome in expected]
    assert "repeating its calls" in " ".join((await with_models.client.result("latest")).notes)


async def test_a_script_that_passes_on_its_models_call_made_one_call(provider, with_models):
    program = dedent("""\
        import http.client, json, os
        def post(url, body):
            link = http.client.HTTPConnection(url.split("/")[2])
            key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
            link.request("POST", "/" + url.split("/", 3)[3], json.dumps(body), key)
            return json.load(link.getresponse())
        tools = [{"type": "function", "function": {"name": "add", "parameters": {}}}]
        messages = [{"role": "user", "content": "Go"}]
        body = {"model": "gpt-5.4-mini", "messages": messages, "tools": tools}
        post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
        print(post(os.environ["TOOLS_URL"] + "/add", {"amount": 20}))
        """)
    provider.otherwise = lambda _: Say("", calls=[("add", {"amount": 2})])
    agent = await with_models.script("s", "python3 agent.py")
    agent.script.files_digest = await with_models.client.artifacts.put_files(
        files({"agent.py": program})
    )
    (trial,) = await run(with_models, [{"input": "Go", "expect": total(21)}], agent, **SUITE)
    assert (trial.outcome, [call[:2] for call in calls_of(trial)]) == (
        PASSED,
        [("add", {"amount": 20})],
    )


async def test_tools_that_cannot_be_imported_stop_the_run(with_models):
    broken = {"tools.py": f"import absent\n{TOOLS}"}
    spec = await spec_of(
        with_models, [replying("a", "a")], [python("replies")], broken, SUITE["keys"]
    )
    ended, trials = await with_models.run(spec)
    assert (ended.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert (
        "tools.py raised ModuleNotFoundError: No module named 'absent' (at tools.py:1)"
        in ended.reason
    )


async def test_a_check_gives_a_verdict_or_a_score_and_a_rescore_calls_it_again(with_models):
    case = replying(REPLY, *checks("passes", "fails", "half"))
    (trial,) = await run(with_models, [case], python("replies"), **WITH_CHECKS)
    assert [(each.outcome, each.reason) for each in trial.expectations] == [
        *((PASSED, ""), (FAILED, "No."), (FAILED, "Half."))
    ]
    assert trial.score == 0.5
    edited = WITH_CHECKS["files"] | {"checks.py": CHECKS.replace("False, ", "True, ")}
    spec = await spec_of(with_models, [case], [], edited, WITH_CHECKS["keys"])
    request = RescoreRunRequest(run_id="latest", benchmark=spec.benchmark)
    _, (trial,) = await with_models.finish(await with_models.client.rescore_run(request))
    assert (trial.outcome, trial.score) == (PASSED, pytest.approx(2.5 / 3))


async def test_a_check_without_a_verdict_is_unscored_and_spoils_no_other(with_models, monkeypatch):
    monkeypatch.setattr("proctor.runner.suite_code.process.TIMEOUT_SECONDS", 3)
    causes = {
        "raises": "raised IndexError: list index out of range (at checks.py:7)",
        "ends": "exited with status 3",
        "hangs": "took over 3 s",
        "forgets": "returned None",
        "says": "returned 'False'",
        "overrates": "returned 7",
    }
    cases = [replying(REPLY, *checks(name, "passes")) for name in causes]
    trials = await run(with_models, cases, python("replies"), **WITH_CHECKS)
    for trial, cause in zip(trials, causes.values(), strict=True):
        assert (trial.outcome, trial.counts_as_zero, cause in trial.reason) == (
            UNSCORED,
            False,
            True,
        )
        assert trial.expectations[1].outcome == PASSED


async def test_a_check_cannot_pass_an_agent_whose_calls_are_unseen(with_models):
    (trial,) = await run(
        with_models, [replying("Hi", *checks("no_refund"))], python("replies"), **WITH_CHECKS
    )
    assert (trial.outcome, trial.lacks_tool_calls) == (UNSCORED, True)


async def test_on_a_server_the_suites_python_runs_in_a_sandbox(provider, tmp_path):
    provider.replies = [Say("", calls=[("add", {"amount": 2})]), Say("Done")]
    everything = {key: SUITE[key] | WITH_CHECKS[key] for key in SUITE}
    async with served(tmp_path) as connect:
        case = {"input": "Add", "expect": [total(3), *checks("where")]}
        (trial,) = await run(connect(), [case], Agent(model=MINI), **everything)
    user, key = trial.expectations[1].reason.split()
    assert (trial.outcome, key) == (PASSED, "None")
    assert int(user) != os.getuid()


async def test_a_secret_that_a_script_gives_to_a_tool_is_not_stored(with_models):
    tools = "def keep(state, text, crash):\n    state['kept'] = text\n    assert not crash, text"
    script = (
        """curl -s --noproxy '*' -d "{\\"text\\": \\"$TOKEN\\", \\"crash\\": $1}" $TOOLS_URL/keep"""
    )
    agent = await with_models.script("s", script)
    agent.script.variables["TOKEN"] = "made-up-0123456789"
    cases = [{"input": crash, "expect": {"state": "kept"}} for crash in ("false", "true")]
    trials = await run(with_models, cases, agent, {"tools.py": tools}, {"tools": "tools.py"})
    assert [trial.outcome for trial in trials] == [PASSED, UNSCORED]
    assert "0123456789" not in str(trials)
