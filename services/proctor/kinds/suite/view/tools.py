"""The notes on the agents' tool calls, state and earlier turns."""

import re
from collections import Counter
from collections.abc import Iterator

from proctor.display import plural
from proctor.specs import protocol_of
from proctor.v1.agent_pb2 import Agent
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import Trial

_IN_THE_REPLY = (
    'Have it reply with "tool_calls": [{"name": ..., "arguments": ..., "result": ...}], '
    "and with an empty list if it made none"
)
_IF_SILENT = "If it reports every call, and is silent when it makes none, set"


def tool_warnings(report: Report) -> Iterator[str]:
    unseen: Counter[str] = Counter()
    conversed, replayed = set(), set()
    for trial in report.trials:
        if trial.lacks_tool_calls:
            unseen[trial.agent] += 1
        if trial.HasField("trajectory"):
            if _has_earlier_turns(trial):
                conversed.add(trial.agent)
            if any(turn.state_is_replayed for turn in trial.trajectory.turns):
                replayed.add(trial.agent)
    for agent in report.run.spec.agents:
        if count := unseen[agent.name]:
            yield (
                f"In {plural(count, 'trial')}, Proctor could not see the tool calls of "
                f"{agent.name}. {_how_to_report(agent)}. {_IF_SILENT} `reports_tool_calls: true` "
                "in its agent file."
            )
        if agent.name in conversed and _hears_one_message(agent):
            yield (
                f"The request of {agent.name} has no {{{{history}}}}, {{{{messages}}}} or "
                "{{session_id}}, so it may not have known the earlier turns of a case."
            )
        if agent.name in replayed:
            yield (
                f"The state of {agent.name} was worked out by repeating its calls on the suite's "
                "tools. That does not test the code of its own tools."
            )


def _has_earlier_turns(trial: Trial) -> bool:
    return sum(step.role == "user" for step in trial.trajectory.steps) > 1


def _hears_one_message(agent: Agent) -> bool:
    http = agent.http
    has_place = re.search(r"\{\{\s*(history|messages|session_id)", http.request_json + http.url)
    return bool(http.request_json) and not (http.protocol or has_place)


def _how_to_report(agent: Agent) -> str:
    if not (agent.HasField("http") or agent.HasField("python")):
        return "Have it offer its tools to a model through the gateway, or use those at $TOOLS_URL"
    if protocol_of(agent.http) == "a2a":
        return f"{_IN_THE_REPLY}, in the metadata of its message, status or artifact"
    return _IN_THE_REPLY
