"""Reads people's verdicts from a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from proctor.display import one_line, plural
from proctor.errors import BadInput
from proctor.loader.encoding import decode
from proctor.v1.review_pb2 import Review
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSPECIFIED

_COLUMNS = "case_id", "verdict", "agent", "repeat", "trial", "criterion", "note", "author"
_ALIASES = {
    **dict.fromkeys(("case", "id"), "case_id"),
    **dict.fromkeys(("criteria", "expectation"), "criterion"),
    **dict.fromkeys(("notes", "comment", "comments"), "note"),
    "reviewer": "author",
}
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "yes", "true", "1", "1.0"), OUTCOME_PASSED),
    **dict.fromkeys(("fail", "failed", "no", "false", "0", "0.0"), OUTCOME_FAILED),
    "": OUTCOME_UNSPECIFIED,
}
Row = tuple[int, list[str]]


class Verdicts(NamedTuple):
    by_line: dict[int, Review]
    ignored_columns: list[str]


def load(path: Path) -> Verdicts:
    """A row with no verdict and no note is not reviewed yet, and is skipped."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if data.startswith(b"PK\x03\x04"):
        raise BadInput(f"{path} is a workbook; save it as CSV")
    header, rows = _table(decode(data, str(path)).rstrip("\x1a"), path)
    found = {}
    for line, cells in rows:
        try:
            if _names(cells) != header and (review := _review(header, cells)):
                found[line] = review
        except BadInput as error:
            raise BadInput(f"{path}:{line}: {error}") from error
    if not found:
        raise BadInput(f"{path} has no verdicts; write pass or fail in the column 'verdict'")
    return Verdicts(found, [name for name in header if name and name not in _COLUMNS])


def _table(text: str, path: Path) -> tuple[list[str], Iterator[Row]]:
    """Finds the header, which may be below a title, and the delimiter that it uses."""
    lines = text.split("\n")
    for number, line in enumerate(lines[:20], start=1):
        for delimiter in ",;\t|":
            names = _names(line.split(delimiter))
            if {"case_id", "verdict"} <= set(names):
                rows = _rows("\n".join(lines[number - 1 :]), delimiter, number, path)
                header = _names(next(rows)[1])
                for name in (name for name in _COLUMNS if header.count(name) > 1):
                    raise BadInput(f"{path}:{number}: two columns mean '{name}'; remove one")
                return header, rows
    raise BadInput(f"{path}:1: found no header row. It needs the columns 'case_id' and 'verdict'")


def _rows(text: str, delimiter: str, first_line: int, path: Path) -> Iterator[Row]:
    csv.field_size_limit(1 << 30)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise BadInput(
            f"{path}:{line}: a quoted cell does not end as it should ({error})"
        ) from error


def _names(cells: list[str]) -> list[str]:
    names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    # Beside `case_id`, a column `id` is something else, such as the row's number.
    return [name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names]


def _review(header: list[str], cells: list[str]) -> Review | None:
    if any(cells[len(header) :]):
        raise BadInput(
            f"this row has {plural(len(cells), 'cell')} and the header {len(header)}; put a text "
            "that holds the delimiter in double quotes"
        )
    row = dict.fromkeys(_COLUMNS, "") | dict(zip(header, cells, strict=False))
    verdict = row["verdict"].lower()
    if verdict not in _VERDICTS:
        raise BadInput(f"a verdict is pass or fail, not '{one_line(row['verdict'], 80)}'")
    if not (verdict or row["note"]):
        return None
    if not row["case_id"]:
        raise BadInput("this row has no case_id")
    numbers = {name: _number(name, row[name]) for name in ("repeat", "trial") if row[name]}
    texts = {name: row[name] for name in ("case_id", "agent", "criterion", "note", "author")}
    return Review(verdict=_VERDICTS[verdict], **numbers, **texts)  # type: ignore[arg-type]


def _number(name: str, cell: str) -> int:
    # A data frame writes 1.0 for 1 if the column has an empty cell.
    if not (found := re.fullmatch(r"0*([1-9][0-9]{0,8})(\.0+)?", cell)):
        raise BadInput(f"a {name} is a whole number from 1, not '{one_line(cell, 80)}'")
    return int(found[1])
