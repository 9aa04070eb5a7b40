"""Exports trajectories in Harbor's Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from proctor.messages import all_input, named_attempts, outcome_name
from proctor.models.documents import Json, parsed
from proctor.trajectories import turns
from proctor.v1.model_pb2 import Spend
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory, TrajectoryStep
from proctor.v1.trial_pb2 import AgentResult, Attempt, Trial

_SOURCES = {"assistant": "agent", "user": "user", "system": "system"}


def digests_in(trial: Trial) -> list[str]:
    """The artifacts that a trial's export needs."""
    trials = trial, *trial.rechecks
    builds = [each.build for each in trials] + [a.build for each in trials for a in each.attempts]
    return [build.trajectory_digest for build in builds if build.trajectory_digest]


def lines(report: Report, trial: Trial, artifacts: Mapping[str, bytes]) -> Iterator[str]:
    """Yields the trajectories of a trial, of its attempts and of its rechecks."""
    for each in trial, *trial.rechecks:
        name = f"trial-{trial.number}" + (f"-recheck-{each.recheck}" if each.recheck else "")
        about = {"case_id": each.case_id, "repeat": each.repeat}
        if each.HasField("build") and not each.HasField("trajectory"):
            trajectory = _of_build(each.build, artifacts)
        else:
            trajectory = turns.of_trial(each)
        yield _line(report, name, each, trajectory, about)
        for own_name, attempt in named_attempts(each):
            trajectory = _of_build(attempt.build, artifacts)
            yield _line(report, f"{name}-{own_name}", attempt, trajectory, about)


def _of_build(build: AgentResult, artifacts: Mapping[str, bytes]) -> Trajectory:
    if build.trajectory_digest in artifacts:
        return Trajectory.FromString(artifacts[build.trajectory_digest])
    return Trajectory(steps=[TrajectoryStep(role="assistant", text=build.stdout)])


def _line(
    report: Report, name: str, part: Trial | Attempt, trajectory: Trajectory, about: Json
) -> str:
    steps, spend = list(trajectory.steps) or [TrajectoryStep(role="assistant")], _spend_of(part)
    prompts = [each.system_prompt for each in report.run.spec.agents if each.name == part.agent]
    if any(prompts) and steps[0].role != "system":
        steps.insert(0, TrajectoryStep(role="system", text=prompts[0]))
    is_trial = isinstance(part, Trial)
    document = {
        "schema_version": "ATIF-v1.8",
        "session_id": trajectory.session_id or f"{report.run.id}-{name}",
        "trajectory_id": name,
        "agent": _known(name=part.agent, version="unknown", model_name=_only_model(spend)),
        "steps": [_step(number, step) for number, step in enumerate(steps, start=1)],
        "final_metrics": {f"total_{key}": value for key, value in _metrics(spend).items()}
        | {"total_steps": len(steps)},
        "extra": _known(
            run_id=report.run.id,
            **about,
            outcome=outcome_name(part.outcome),
            reason=part.reason or None,
            score=_figure(part, "score" if is_trial else "points"),
        ),
    }
    return json.dumps(document | _known(notes=_caveat(part, trajectory))) + "\n"


def _caveat(part: Trial | Attempt, trajectory: Trajectory) -> str | None:
    if trajectory.shortened:
        return "Some texts or steps were left out, because of their size."
    is_seen = isinstance(part, Trial) and part.HasField("tool_call_count")
    if is_seen or any(step.tool_calls or step.HasField("spend") for step in trajectory.steps):
        return None
    return "The agent's tool calls, if it made any, were not recorded."


def _step(number: int, step: TrajectoryStep) -> Json:
    found = {"step_id": number, "source": _SOURCES.get(step.role, "system"), "message": step.text}
    if step.role != "assistant":
        return found
    calls = {f"call-{number}-{n}": call for n, call in enumerate(step.tool_calls, start=1)}
    results = [
        {"source_call_id": key, "content": call.result}
        for key, call in calls.items()
        if call.HasField("result")
    ]
    results += [{"content": text} for text in step.context]
    timing = _known(duration_seconds=_figure(step, "duration_seconds"), error=step.error or None)
    return found | _known(
        model_name=_only_model(step.spend),
        reasoning_content=step.reasoning or None,
        tool_calls=[_call(key, call) for key, call in calls.items()] or None,
        observation={"results": results} if results else None,
        metrics=_metrics(step.spend) or None,
        extra=timing or None,
    )


def _call(key: str, call: ToolCall) -> Json:
    """A model's own ids may be missing or repeated, so each call gets a new one."""
    arguments = json.loads(json.dumps(parsed(call.arguments_json)), parse_constant=str)
    is_object = isinstance(arguments, dict)
    return {
        "tool_call_id": key,
        "function_name": call.name,
        "arguments": arguments if is_object else {},
        "extra": _known(
            id=call.id or None,
            input=None if is_object else call.arguments_json or None,
            failed=call.failed or None,
            duration_seconds=_figure(call, "duration_seconds"),
        ),
    }


def _spend_of(part: Trial | Attempt) -> Spend:
    if isinstance(part, Attempt):
        return part.build.spend
    usage = part.usage if part.HasField("usage") else None
    return Spend(usage=usage, cost_usd=_figure(part, "cost_usd"), models=part.models)


def _metrics(spend: Spend) -> Json:
    found = _known(cost_usd=_figure(spend, "cost_usd"))
    if spend.HasField("usage"):
        found["prompt_tokens"] = all_input(spend.usage)
        found["completion_tokens"] = spend.usage.output_tokens
        found["cached_tokens"] = spend.usage.cache_read_tokens
    return found


def _only_model(spend: Spend) -> str | None:
    return spend.models[0] if len(spend.models) == 1 else None


def _figure(message: Any, name: str) -> Any:
    return getattr(message, name) if message.HasField(name) else None


def _known(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value is not None}
