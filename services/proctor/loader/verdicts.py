"""Reads people's verdicts from a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from proctor.display import one_line, plural
from proctor.errors import BadInput
from proctor.loader.encoding import decode
from proctor.v1.review_pb2 import Review
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSPECIFIED

_COLUMNS = "case_id", "verdict", "agent", "repeat", "criterion", "note", "author"
_ALIASES = {"case": "case_id", "id": "case_id", "notes": "note"}
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "yes", "true", "1"), OUTCOME_PASSED),
    **dict.fromkeys(("fail", "failed", "no", "false", "0"), OUTCOME_FAILED),
    "": OUTCOME_UNSPECIFIED,
}
Row = tuple[int, list[str]]


def load(path: Path) -> dict[int, Review]:
    """Returns the reviews by their line. A row with no verdict and no note is not reviewed yet."""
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
    return found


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
    names = ("_".join(re.findall(r"[a-z0-9]+", cell.lower())) for cell in cells)
    return [_ALIASES.get(name, name) for name in names]


def _review(header: list[str], cells: list[str]) -> Review | None:
    if any(cells[len(header) :]):
        raise BadInput(
            f"this row has {plural(len(cells), 'cell')} and the header {len(header)}; put a text "
            "that holds the delimiter in double quotes"
        )
    row = dict.fromkeys(_COLUMNS, "") | dict(zip(header, cells, strict=False))
    verdict, repeat = row["verdict"].lower(), row["repeat"] or "0"
    if verdict not in _VERDICTS:
        raise BadInput(f"a verdict is pass or fail, not '{one_line(row['verdict'], 80)}'")
    if not (verdict or row["note"]):
        return None
    if not row["case_id"]:
        raise BadInput("this row has no case_id")
    if not re.fullmatch("[0-9]{1,6}", repeat):
        raise BadInput(f"a repeat is a whole number, not '{one_line(repeat, 80)}'")
    texts = {name: row[name] for name in ("case_id", "agent", "criterion", "note", "author")}
    return Review(verdict=_VERDICTS[verdict], repeat=int(repeat), **texts)  # type: ignore[arg-type]
