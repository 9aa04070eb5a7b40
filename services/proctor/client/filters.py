"""Builds a filter for runs from the words that a command or a page takes."""

import datetime
import re
from collections.abc import Iterable

from proctor.display import one_line, printable, suggestion
from proctor.errors import BadInput
from proctor.labels import parse_labels
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT, RunState

STATES = {
    name.removeprefix("RUN_STATE_").lower(): state
    for name, state in RunState.items()
    if state not in (0, RUN_STATE_BUDGET_SPENT)
} | {"out of budget": RUN_STATE_BUDGET_SPENT}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def run_filter(
    benchmark: str = "",
    agent: str = "",
    labels: Iterable[str] = (),
    state: str = "",
    since: str = "",
    until: str = "",
) -> RunFilter:
    found = RunFilter(benchmark=printable(benchmark), agent=printable(agent))
    found.labels.update(parse_labels(labels))
    for key in (key for key, value in found.labels.items() if not value):
        raise BadInput(f"the label '{key}' needs a value to look for")
    if state := re.sub("[-_]", " ", state.lower()):
        if state == "interrupted":
            raise BadInput("an interrupted run counts as running; look for that state")
        if state not in STATES:
            raise BadInput(f"there is no state '{one_line(state)}'; {suggestion(state, STATES)}")
        found.state = STATES[state]
    for field, given in (found.since, since), (found.until, until):
        if given:
            field.FromDatetime(_moment(given.strip()))
    return found


def _moment(given: str) -> datetime.datetime:
    """A date or a time with no zone is in this machine's."""
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mhdw])", given):
            past = datetime.timedelta(**{_UNITS[age[2]]: float(age[1])})
            return datetime.datetime.now(datetime.UTC) - past
        return datetime.datetime.fromisoformat(given).astimezone(datetime.UTC)
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"'{one_line(given)}' is not a time; write an age such as 30m, 12h, 7d or 2w, or a "
            "date such as 2026-12-01"
        ) from error
