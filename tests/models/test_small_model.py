"""Each wire format on a server that we did not write: llama.cpp, with a small real model."""

import json
import os

import pytest

from proctor.models.calls import complete
from proctor.models.conversation import Conversation
from proctor.models.providers.api import ToolResult
from proctor.tester.model.preflight import check_tester_model
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, STOP_REASON_TOOL_CALL
from proctor.v1.preflight_pb2 import ROLE_TESTER, CheckModelRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from tests.support.models import counts

pytestmark = pytest.mark.small_model

TOKEN_LIMITS = {
    "openai-chat:smollm2": "max_completion_tokens",
    "openai-responses:smollm2": "max_output_tokens",
    "anthropic:smollm2": "max_tokens",
}
CAPITAL = {"input": "What is the capital of France?", "expect": ["Paris"]}
CASES = [
    {"id": "plain", **CAPITAL},
    {"id": "too much context", "input": "word " * 5000, "expect": ["word"]},
    {
        "id": "history",
        "history": [{"user": "Name my cat."}, {"assistant": "Your cat is called Pepper."}],
        "input": "What is my cat called?",
        "expect": ["Pepper"],
    },
    {"id": "cut off", "input": "List the twelve months in order.", "expect": ["December"]},
]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = {"weather": {"description": "Tells the weather in a city.", "parameters": CITY}}


@pytest.fixture(params=TOKEN_LIMITS)
def model(request, monkeypatch, provider):
    """It comes after `provider`, which `call` needs, to replace that one's addresses."""
    if not (url := os.environ.get("SMALL_MODEL_URL")):
        pytest.fail("There is no model. Run: make small-model")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    return request.param


def options(model, token_limit, **more):
    return {"temperature": 0, TOKEN_LIMITS[model]: token_limit, **more}


def agent_file(proctor, name, model, token_limit, **more):
    path = proctor.folder / f"{name}.yaml"
    path.write_text(json.dumps({"agent": model, "options": options(model, token_limit, **more)}))
    return path


def run(proctor, cases, *arguments, status=0):
    (proctor.folder / "cases.json").write_text(json.dumps(cases))
    report = proctor.json("run", "cases.json", "--concurrency", 1, *arguments, status=status)
    assert report["run"]["state"] == "RUN_STATE_COMPLETED"
    checks = {(check["outcome"], check["reason"]) for check in report["run"]["preflight"]}
    assert checks == {("OUTCOME_PASSED", "")}
    return report["trials"]


async def ask(chat):
    done = await complete(chat.request, {}, 120)
    assert done.failure is None
    return done


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_suite(proctor, model, stream):
    agent = agent_file(proctor, "agent", model, 12, stream=stream)
    plain, too_long, history, cut_off = run(proctor, CASES, "--agent", agent, status=3)
    for trial in plain, history:
        assert trial["outcome"] == "OUTCOME_PASSED", trial
        assert "stop_reason" not in trial
        assert 0 < int(trial["usage"]["output_tokens"]) < 12
    for trial in plain, history, cut_off:
        usage = trial["usage"]
        assert not trial["estimated"]
        assert int(usage["input_tokens"]) + int(usage["cache_read_tokens"]) > 20
    assert cut_off["outcome"] == "OUTCOME_FAILED"
    assert cut_off["stop_reason"] == "STOP_REASON_CUT_OFF"
    assert "January" in cut_off["answer"]
    assert int(cut_off["usage"]["output_tokens"]) == 12
    assert too_long["outcome"] == "OUTCOME_UNSCORED"
    assert "exceeds the available context size" in too_long["reason"]


def test_a_judge_gives_a_verdict(proctor, model):
    case = CAPITAL | {"expect": [{"judge": "The answer names Paris."}]}
    agent, judge = agent_file(proctor, "agent", model, 12), agent_file(proctor, "judge", model, 100)
    [trial] = run(proctor, [case], "--agent", agent, "--judge", judge)
    [verdict] = trial["expectations"]
    assert verdict["outcome"] in ("OUTCOME_PASSED", "OUTCOME_FAILED"), verdict
    assert verdict["reason"]
    assert int(trial["judge_spend"]["usage"]["output_tokens"]) > 0
    assert not trial["judge_spend"]["estimated"]


async def test_a_tool_is_called_and_its_result_is_read(call, model):
    chat = Conversation(*call.find(model, **options(model, 60)), "", TOOLS)
    chat.add_user_message("What is the weather in Oslo?")
    asked = await ask(chat)
    [use] = chat.add_reply(asked)
    assert asked.stop_reason == STOP_REASON_TOOL_CALL
    assert (use.name, use.arguments) == ("weather", {"city": "Oslo"})
    chat.add_tool_results([ToolResult(use, "Snow, and 17 degrees below zero.")])
    told = await ask(chat)
    assert "17" in told.text
    assert chat.add_reply(told) == []
    assert sum(counts(told.spend)) > sum(counts(asked.spend))


async def test_a_conversation_goes_on_after_a_call_that_was_cut_off(call, model):
    chat = Conversation(*call.find(model, **options(model, 17)), "", TOOLS)
    chat.add_user_message("What is the weather in Oslo?")
    asked = await ask(chat)
    [use] = chat.add_reply(asked)
    assert asked.stop_reason == STOP_REASON_CUT_OFF
    assert not use.arguments
    chat.add_tool_results([ToolResult(use, "The city is missing.")])
    await ask(chat)


async def test_the_tester_is_warned_that_the_model_takes_no_pictures(call, model, monkeypatch):
    monkeypatch.setattr("proctor.models.preflight.TIMEOUT_SECONDS", 360)  # the CPU may be busy
    _, tester = call.find(model, **options(model, 100))
    request = CheckModelRequest(check={"role": ROLE_TESTER, "model": tester})
    check = await check_tester_model(request, call.providers)
    assert check.outcome == OUTCOME_PASSED, check.reason
    assert "it refuses pictures" in check.reason
