"""What an agent raises or reports decides whose fault a failure is."""

import httpx2
import openai
import pytest

from proctor.runner.answering.replies import MAX_STATE_BYTES, AgentReply
from proctor.runner.python_host.values import crash


def refusal(status):
    response = httpx2.Response(status, request=httpx2.Request("POST", "http://127.0.0.1"))
    return openai.APIStatusError("refused", response=response, body=None)


@pytest.mark.parametrize(
    ("statuses", "is_outage"), [([429], True), ([400, 503], True), ([400], False)]
)
def test_a_providers_outage_is_found_inside_exception_groups(statuses, is_outage):
    inner = ExceptionGroup("every model failed", list(map(refusal, statuses)))
    wrapped = RuntimeError("the graph failed")
    wrapped.__cause__ = ExceptionGroup("a task group", [ValueError(), inner])
    assert crash(wrapped)["is_outage"] == is_outage


def test_a_state_that_is_too_large_is_named_as_the_problem():
    reply = AgentReply("Done", fields={"state": {"notes": "x" * MAX_STATE_BYTES}})
    (turn,) = reply.as_answer(1, {}).trajectory.turns
    assert (turn.state_json, turn.state_problem) == ("", f"it is over {MAX_STATE_BYTES >> 20} MiB")
