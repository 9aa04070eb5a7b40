"""The limits of every field that a client can send. docs/api.md states them."""

import asyncio
import json
import math
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.rpc.access import is_for_clients
from proctor.v1.reporter_pb2 import Report

# A string is an id, a name or a path, unless it is listed in TEXTS. It can hold no NUL.
MAX_NAME = 4096
MAX_TEXT = 1 << 20
TEXTS = {
    *("RunSpec.notes", "Sheet.notes", "Mark.criterion", "Mark.reason", "TrialFilter.search"),
    *("Agent.system_prompt", "ScriptAgent.install", "ScriptAgent.variables", "Model.options_json"),
    *("HttpAgent.url", "HttpAgent.headers", "HttpAgent.request_json"),
    *("Review.case_id", "Review.criterion", "Review.statement", "Review.note"),
}
MAX_ITEMS = 1000
LONG_LISTS = {
    **dict.fromkeys(("RunSpec.tags", "RunSpec.tasks", "RunSpec.skipped_tasks"), 100_000),
    **dict.fromkeys(("RunSpec.unsupported_tasks", "RunSpec.left_out", "RunSpec.prices"), 100_000),
    "RankAgentsRequest.run_ids": 100_000,
    **dict.fromkeys(("PutReviewsRequest.reviews", "Sheet.marks"), 1_000_000),
}
# These become part of a run. Their size includes any fields that this version does not know.
MAX_STORED_BYTES = 16 << 20
STORED = {"RunSpec", "Sheet", "Model", "BenchmarkSource"}
CHECKED_ELSEWHERE = {"BenchmarkSource.files", "UploadArtifactRequest.chunk"}

_MAX_FIGURE = 1e30  # the statistics raise a figure to the fourth power
_SMALL_BYTES = 64 << 10


async def check_request(method: str, request: object) -> None:
    """Raises BadInput if a client's request is over a limit."""
    if not (is_for_clients(method) and isinstance(request, Message)):
        return
    if request.ByteSize() < _SMALL_BYTES:
        _check_message(request, "")
    else:
        await asyncio.to_thread(_check_message, request, "")


def check_results(report: Report, field: str = "") -> None:
    """Raises BadInput if results from outside hold a value that no run can have."""
    if fault := _wrong_figure(report):
        raise BadInput(f"{fault}, which cannot be a result", field=field)
    for index, trial in enumerate(report.trials):
        if not trial.outcome:
            raise BadInput(f"trials[{index}] has no outcome that Proctor knows", field=field)


def _check_message(message: Message, prefix: str) -> None:
    for field, value in message.ListFields():
        name, path = f"{message.DESCRIPTOR.name}.{field.name}", prefix + field.name
        if name in CHECKED_ELSEWHERE:
            continue
        if not field.is_repeated:
            _check_value(field, value, path, name in TEXTS)
        elif len(value) > (most := LONG_LISTS.get(name, MAX_ITEMS)):
            raise _refusal(path, f"can have at most {most:,} items, not {len(value):,}")
        elif entry := map_entry(field):
            for key in value:
                _check_value(entry["key"], key, path, is_text=False)
                _check_value(entry["value"], value[key], path, name in TEXTS)
        else:
            for index, item in enumerate(value):
                _check_value(field, item, f"{path}[{index}]", name in TEXTS)


def _check_value(field: FieldDescriptor, value: Any, path: str, is_text: bool) -> None:
    if isinstance(value, str):
        if len(value) > (most := MAX_TEXT if is_text else MAX_NAME):
            raise _refusal(path, f"can have at most {most:,} characters, not {len(value):,}")
        if not is_text and "\0" in value:
            raise _refusal(path, "cannot hold a NUL character")
        if value and field.name.endswith("_json"):
            _check_json(value, path)
    elif isinstance(value, float) and not math.isfinite(value):
        raise _refusal(path, f"must be a finite number, not {value}")
    elif field.enum_type and not _is_possible(field, value):
        raise BadInput(f"there is no {field.name} {value}", field=path)
    elif isinstance(value, Message):
        _check_message(value, f"{path}.")
        if value.DESCRIPTOR.name in STORED and value.ByteSize() > MAX_STORED_BYTES:
            raise _refusal(path, f"can have at most {MAX_STORED_BYTES >> 20} MiB in all")


def _check_json(text: str, path: str) -> None:
    """Python reads more than JSON allows, and no provider or web agent could be sent that."""
    try:
        json.dumps(json.loads(text), ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise _refusal(path, f"holds the lone surrogate {half}, which is no character") from None
    except json.JSONDecodeError as error:
        raise _refusal(path, f"is not JSON: {error}") from None
    except RecursionError:
        raise _refusal(path, "is nested too deeply") from None
    except ValueError:
        raise _refusal(path, "holds NaN, Infinity or a number that is too large") from None


def _wrong_figure(message: Message) -> str:
    """Describes the first, as in `trials[0].score is nan`."""
    for field, value in message.ListFields():
        items: Any = [(None, value)]
        if field.is_repeated:
            items = value.items() if map_entry(field) else enumerate(value)
        for key, item in items:
            fault = ""
            if isinstance(item, Message):
                fault = (inner := _wrong_figure(item)) and f".{inner}"
            elif not _is_possible(field, item):
                fault = f" is {item}"
            if fault:
                return field.name + ("" if key is None else f"[{one_line(str(key))}]") + fault
    return ""


def _is_possible(field: FieldDescriptor, value: Any) -> bool:
    if isinstance(value, float) and "rewards" in field.name:  # a verifier may write any number
        return math.isfinite(value)
    if isinstance(value, float):
        return (0 if field.name.endswith("cost_usd") else -_MAX_FIGURE) <= value <= _MAX_FIGURE
    return not field.enum_type or value in field.enum_type.values_by_number


def map_entry(field: FieldDescriptor) -> Any:
    """Returns the fields `key` and `value` of a map, or None if the field is not one."""
    entry = field.message_type
    return entry.fields_by_name if entry and entry.GetOptions().map_entry else None


def _refusal(path: str, rule: str) -> BadInput:
    return BadInput(f"{path} {rule}", field=path)
