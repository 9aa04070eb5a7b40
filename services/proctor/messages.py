"""Formats protobuf messages for people and for programs."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence

from google.protobuf import json_format
from google.protobuf.message import Message

from proctor.display import one_line
from proctor.v1 import model_pb2
from proctor.v1.benchmark_pb2 import Stage
from proctor.v1.comparison_pb2 import Finding
from proctor.v1.history_pb2 import AgentScore
from proctor.v1.model_pb2 import Model, StopReason, Usage
from proctor.v1.preflight_pb2 import (
    ROLE_CODING_AGENT,
    ModelCheck,
    Role,
)
from proctor.v1.run_pb2 import Run, RunState
from proctor.v1.trial_pb2 import Attempt, Change, FileChange, Method, Outcome, Trial

CHALLENGE_MARK = " (the challenge)"  # follows such a path among those that were left out
_MAX_NAMED = 20
_STOPS = {
    model_pb2.STOP_REASON_CUT_OFF: "the answer was cut off at its token limit",
    model_pb2.STOP_REASON_CONTEXT_FULL: "the answer was cut off where the model's context ended",
    model_pb2.STOP_REASON_REFUSED: "the model refused to answer",
    model_pb2.STOP_REASON_FILTERED: "the answer was filtered by the provider",
    model_pb2.STOP_REASON_TOOL_CALL: "the model stopped to call a tool",
    model_pb2.STOP_REASON_UNFINISHED: "the provider ended the answer before it was finished",
}


def model_name(model: Model) -> str:
    """Returns PROVIDER:NAME, or "" if no model is named."""
    return model.name and f"{model.provider}:{model.name}"


def describe_check(check: ModelCheck) -> str:
    role = Role.Name(check.role).removeprefix("ROLE_").lower().replace("_", " ")
    role = role.removesuffix(" with tools")
    whose = "'s model" if check.role == ROLE_CODING_AGENT else ""
    return one_line(f"the {role}{whose} {model_name(check.model)}")


def describe_stop(reason: StopReason.ValueType) -> str:
    return _STOPS.get(reason, "")


def stop_name(reason: StopReason.ValueType) -> str:
    return StopReason.Name(reason).removeprefix("STOP_REASON_").lower().replace("_", " ")


def figure(number: float) -> str:
    """Formats a number to one decimal place, leaving off a final ".0"."""
    return f"{number:.1f}".removesuffix(".0")


def percent(share: float) -> str:
    """Formats a share as a percentage, without ever rounding it to 0% or 100%."""
    return f"{figure(share * 100 if share in (0, 1) else min(max(share * 100, 0.1), 99.9))}%"


def dollars(amount: float) -> str:
    """Shows at least two significant digits, so that a small cost does not look like zero."""
    if not amount:
        return "$0"
    return f"${amount:,.{max(2 if amount >= 1 else 4, 1 - math.floor(math.log10(amount)))}f}"


def all_input(usage: Usage) -> int:
    return usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens


def describe_usage(usage: Usage) -> str:
    given, cached = all_input(usage), usage.cache_read_tokens
    cached_note = f" ({cached:,} cached)" if cached else ""
    return f"{given:,} tokens in{cached_note}, {usage.output_tokens:,} out"


@functools.cache
def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def stage_name(stage: Stage.ValueType) -> str:
    return Stage.Name(stage).removeprefix("STAGE_").lower()


def method_name(method: Method.ValueType) -> str:
    return Method.Name(method).removeprefix("METHOD_").lower() if method else "-"


def finding_name(finding: Finding.ValueType) -> str:
    return Finding.Name(finding).removeprefix("FINDING_").lower().replace("_", " ")


def state_name(run: Run) -> str:
    state = RunState.Name(run.state).removeprefix("RUN_STATE_").lower()
    state = state.replace("budget_spent", "out of budget")
    return "interrupted" if run.interrupted else state


def describe_score(score: AgentScore) -> str:
    return f"{score.text} ({score.unscored:,} UNSCORED)" if score.unscored else score.text


def as_json(message: Message, *, indent: int | None = 2) -> str:
    """Prints zeros and omits unknown values. The JSON is ASCII, so it is safe in a terminal."""
    text = json_format.MessageToJson(
        message,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
        indent=indent,
    )
    return f"{text}\n"


def describe_left_out(paths: Sequence[str]) -> str:
    hidden = [path.removesuffix(CHALLENGE_MARK) for path in paths if path.endswith(CHALLENGE_MARK)]
    generated = [path for path in paths if not path.endswith(CHALLENGE_MARK)]
    reasons = {
        "as history, dependencies, caches, settings or tools' output": generated,
        "so that extenders cannot read the challenge": hidden,
    }
    return " ".join(f"Left out {why}: {_listing(own)}." for why, own in reasons.items() if own)


def _listing(paths: Iterable[str]) -> str:
    """Lists the paths. Where several share a name, such as `__pycache__`, it lists the first."""
    by_name: dict[str, list[str]] = {}
    for path in dict.fromkeys(paths):
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    named = [
        f"{first} (and {len(rest)} more of that name)" if rest else first
        for first, *rest in by_name.values()
    ]
    if named[_MAX_NAMED:]:
        named[_MAX_NAMED:] = [f"and {len(named) - _MAX_NAMED} more"]
    return one_line(", ".join(named), limit=2000)


def charged(size: Attempt | Change | FileChange) -> int:
    """Returns the lines charged, which decide points. Older runs have only the lines changed."""
    return size.lines_charged if size.HasField("lines_charged") else size.lines_changed


def named_attempts(trial: Trial) -> Iterator[tuple[str, Attempt]]:
    """Yields the attempts that were made, each with a name for its files."""
    is_chain, position = any(attempt.update > 1 for attempt in trial.attempts), 0
    for attempt in trial.attempts:
        position += attempt.update <= 1
        if attempt.HasField("build"):
            feature = f"-feature-{attempt.update}" if is_chain else ""
            yield f"attempt-{position}{feature}", attempt


def describe_charge(size: Attempt | Change | FileChange) -> str:
    """Returns a suffix for the count of lines changed, if more lines than that are charged."""
    return f", {charged(size):,} charged" if charged(size) != size.lines_changed else ""
