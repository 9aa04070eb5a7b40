"""What follows from a run's spec, its agents and its questions. All services must agree on it."""

from collections.abc import Sequence

from proctor.v1.agent_pb2 import Agent, HttpAgent
from proctor.v1.model_pb2 import Model
from proctor.v1.preflight_pb2 import (
    ROLE_AGENT,
    ROLE_AGENT_WITH_TOOLS,
    ROLE_CODING_AGENT,
    ModelCheck,
)
from proctor.v1.run_pb2 import RUN_MODE_TEST, RUN_MODE_VALIDATE, RunSpec
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.suite_pb2 import Question

_PROTOCOLS = {
    "/chat/completions": "openai",
    **dict.fromkeys(("/message:send", "/message:stream", "/agent-card.json"), "a2a"),
}


def has_scores(spec: RunSpec) -> bool:
    return spec.mode not in (RUN_MODE_TEST, RUN_MODE_VALIDATE)


def agents_of(spec: RunSpec) -> list[Agent]:
    return [*spec.agents, *spec.extension.extenders, *spec.extension.default_extenders]


def extenders_of(spec: RunSpec) -> Sequence[Agent]:
    return spec.extension.extenders or spec.extension.default_extenders


def control_of(spec: RunSpec) -> str:
    """Returns the name of the agent that the others are compared with, or ""."""
    return next((agent.name for agent in spec.agents if agent.control), "")


def needs_sandbox(agent: Agent) -> bool:
    return agent.HasField("script")


def is_long_step(request: AskAgentRequest) -> bool:
    """Whether a question needs a process of its own, for its agent or for the suite's tools."""
    return needs_sandbox(request.agent) or request.HasField("code")


def is_conversation(question: Question) -> bool:
    return bool(question.later_inputs) or question.HasField("user")


def protocol_of(http: HttpAgent) -> str:
    """Returns the protocol that a web agent speaks, or "" for Proctor's own."""
    if http.protocol or http.request_json or http.answer_path:
        return http.protocol
    path = http.url.partition("?")[0].rstrip("/")
    return next((name for ending, name in _PROTOCOLS.items() if path.endswith(ending)), "")


def model_check(agent: Agent) -> ModelCheck | None:
    """Returns the preflight check for the agent's model, or None if its use is not known."""
    if agent.HasField("model"):
        role = ROLE_AGENT_WITH_TOOLS if agent.has_tools else ROLE_AGENT
        return ModelCheck(role=role, model=agent.model)
    script = agent.script
    name = script.model.name.partition("[")[0]  # as in sonnet[1m], which only the script reads
    if not (script.apis and name) or name in script.model_aliases:
        return None
    model = Model(provider=script.model.provider, name=name)
    return ModelCheck(role=ROLE_CODING_AGENT, model=model, apis=script.apis)
