"""Turns what users' code returns or raises into JSON."""

from __future__ import annotations

import dataclasses
import enum
import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

AWAITS_APPROVAL = "awaits_approval"  # the key of a reply whose agent waits for a person
_MAX_DEPTH = 50
_HERE = str(Path(__file__).parent)


def plain(value: Any, depth: int = 0) -> Any:
    """A value that has no form in JSON, such as a date, becomes its text."""
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, (str, int, float)):
        return value
    if depth > _MAX_DEPTH:
        raise ValueError("the value is nested too deeply, or contains itself")
    if is_record(value):
        if hasattr(value, "model_dump"):
            value = value.model_dump()
        else:
            value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [plain(item, depth + 1) for item in value]
    return str(value)


def is_record(value: Any) -> bool:
    """Whether this is an instance of a dataclass or of a Pydantic model."""
    has_fields = hasattr(value, "model_dump") or dataclasses.is_dataclass(value)
    return has_fields and not isinstance(value, type)


def crash(error: BaseException) -> dict[str, Any]:
    """Describes an exception in a line that says where it was raised, and by its traceback."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not _is_ours(frame.filename)]
    report.stack[:] = frames
    own = [frame for frame in frames if not _is_library(frame.filename)] or frames
    where = f" (at {Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return {
        "crash": f"{type(error).__name__}: {str(error)[:200]}{where}",
        "traceback": "".join(report.format()),
        "is_outage": _is_outage(error),
    }


def _is_outage(error: BaseException) -> bool:
    """Whether a provider's SDK found it down or busy. A framework may have wrapped the error."""
    errors = [error]
    for each in errors:
        kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(each).__mro__}
        for sdk in "openai", "anthropic":
            if (sdk, "APIConnectionError") in kinds:
                return True
            status = vars(each)["status_code"] if (sdk, "APIStatusError") in kinds else 0
            if status == 429 or status >= 500:
                return True
        is_group = any(name == "BaseExceptionGroup" for _, name in kinds)  # or its backport
        inner = each.__cause__, *(each.exceptions if is_group else ())  # type: ignore[attr-defined]
        errors += [e for e in inner if e and e not in errors]
    return False


def _is_ours(file: str) -> bool:
    return file.startswith((_HERE, "<frozen ")) or file.endswith("runner/answering/threads.py")


def _is_library(file: str) -> bool:
    return "-packages/" in file or file.startswith(sysconfig.get_path("stdlib"))
