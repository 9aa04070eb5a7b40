"""Protobuf messages as people and scripts read them."""

from google.protobuf import json_format
from google.protobuf.message import Message

from proctor.v1.run_pb2 import Run, RunState
from proctor.v1.trial_pb2 import Outcome


def figure(number: float) -> str:
    """To one decimal place, and with none if it is whole."""
    return f"{number:.1f}".removesuffix(".0")


def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def state_name(run: Run) -> str:
    state = RunState.Name(run.state).removeprefix("RUN_STATE_").lower()
    return "interrupted" if run.interrupted else state


def as_json(message: Message, *, indent: int | None = 2) -> str:
    """Zeros are printed and unknowns are absent. Pure ASCII, so it is safe in a terminal too."""
    text = json_format.MessageToJson(
        message,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
        indent=indent,
    )
    return f"{text}\n"
