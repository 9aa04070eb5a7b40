"""Parses a table of cases, from delimited text or an Excel workbook, into nodes."""

import csv
import io
import operator
from collections.abc import Iterator

from proctor.display import plural
from proctor.errors import BadInput
from proctor.kinds.suite.load import columns
from proctor.kinds.suite.load.records import Records
from proctor.kinds.suite.load.templates import Templates, normalize_name
from proctor.loader import limits
from proctor.loader.encoding import decode
from proctor.loader.nodes import Node, Raw

Row = tuple[int, list[str]]  # a row's line number and its cells
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
_SUM_LABELS = "total", "totals", "grand_total", "sum", "average"
_NO_HEADER = (
    "found no header row. It needs a column 'input' (or 'question'), "
    "and one that starts with 'expected' (or 'answer')"
)


def parse(data: bytes, file: str, records: Records) -> Iterator[Node]:
    """Yields one case at a time, because the nodes of a row take far more memory than its text."""
    is_workbook = data.startswith(b"PK\x03\x04")
    rows = (_workbook_rows if is_workbook else _text_rows)(data, file, records)
    (header_line, header), *body = rows
    limits.check_count(len(header) * len(body), file)
    names = [normalize_name(cell) for cell in header]
    roles = records.roles(names, header_line)
    count = 0
    for line, cells in body:
        if not any(cell.strip() for cell in cells) or _is_header(cells, names):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise BadInput(
                f"{file}:{line}: this row has {plural(len(cells), 'cell')} and the header "
                f"{len(header)}; put a text that holds the delimiter in double quotes"
            )
        cells = [*cells, *[""] * len(header)][: len(header)]
        if _is_a_sum(cells, roles):
            raise BadInput(f"{file}:{line}: this looks like a row of sums, not a case; remove it")
        values = [Raw.scalar(cell.strip(), line) for cell in cells]
        if (count := count + 1) > limits.MAX_CASES:
            raise limits.too_many_cases(file)
        yield Node(records.case(names, values, line).raw, file, "an item of the table")
    if not count:
        raise BadInput(f"{file}:{header_line}: there are no cases")


def _is_a_sum(cells: list[str], roles: list[str]) -> bool:
    label = next(filter(str.strip, cells))
    if len(label) >= 30 or normalize_name(label) not in _SUM_LABELS or "input" not in roles:
        return False
    return normalize_name(cells[roles.index("input")]) in ("", normalize_name(label))


def _is_header(cells: list[str], names: list[str]) -> bool:
    could_be = len(cells) == len(names) and len(cells[0]) < len(names[0]) + 20
    return could_be and all(map(operator.eq, map(normalize_name, cells), names))


def _text_rows(data: bytes, file: str, records: Records) -> list[Row]:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(
            f"{file}: this is an old or locked Excel file; save it as plain .xlsx or .csv"
        )
    text = decode(data, file).rstrip("\x1a")
    csv.field_size_limit(1 << 30)
    found = [
        (*place, delimiter)
        for delimiter in _DELIMITERS
        if (place := _find_header(_split(text, delimiter, file, strict=False), records.templates))
    ]
    if not found:
        raise BadInput(f"{file}:1: {_NO_HEADER if text.strip() else 'the file is empty'}")
    _, line, _, delimiter = min(found)
    below_title = text.split("\n", line - 1)[-1]
    try:
        rows = list(_split(below_title, delimiter, file, True, line - 1))
    except BadInput:
        if delimiter != "\t":
            raise
        # In tab-separated files, a quote is often a literal character.
        rows = list(_split(below_title, delimiter, file, True, line - 1, quoted=False))
    return [(at + line - 1, cells) for at, cells in rows]


def _split(
    text: str, delimiter: str, file: str, strict: bool, skipped: int = 0, quoted: bool = True
) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        strict=strict,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line, rows, cell_count = 1, 0, 0
    try:
        for cells in reader:
            rows, cell_count = rows + any(cells), cell_count + len(cells) + 1
            limits.check_count(cell_count, file)
            if rows > limits.MAX_CASES + 1:
                raise limits.too_many_cases(file)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{file}:{line + skipped}: a quoted cell does not end as it should ({error}). "
            'Inside one, write a quote as "".'
        ) from error


def _workbook_rows(data: bytes, file: str, records: Records) -> list[Row]:
    from proctor.kinds.suite.load import workbooks

    found = [
        (*place, sheet)
        for sheet in workbooks.sheets(data, file)
        if (place := _find_header(sheet.rows(), records.templates))
    ]
    if not found:
        raise BadInput(f"{file}:1: {_NO_HEADER}")
    least = min(lacks for lacks, *_ in found)
    tables = [(sheet, line) for lacks, line, _, sheet in found if lacks == least]
    if len(tables) > 1:
        titles = ", ".join(sheet.name for sheet, _ in tables)
        raise BadInput(f"{file}: several sheets hold cases ({titles}); keep one")
    sheet, line = tables[0]
    names = list(map(normalize_name, next(cells for at, cells in sheet.rows() if at == line)))
    roles = records.roles(names, line)
    used = {n for n, name in enumerate(names) if roles[n] or name in records.templates.variables}
    return list(sheet.rows(start=line, needed=used))


def _find_header(rows: Iterator[Row], templates: Templates) -> tuple[int, int, int] | None:
    """Returns (penalty, line, -column count) for the best header row. Lower tuples are better.

    The penalty is 0 for a complete header. A row that lacks a column is used if there is no better
    one, so that the error can name the missing column.
    """
    filled = (row for row in rows if any(cell.strip() for cell in row[1]))
    best = None
    for _, (line, cells) in zip(range(_HEADER_WITHIN_ROWS), filled, strict=False):
        names = [normalize_name(cell[:200]) for cell in cells]
        asks, expects = columns.has_question(names, templates), columns.has_expected(names)
        if asks and expects:
            return 0, line, -len(cells)
        if asks or expects or templates.variables.intersection(names):
            found = (
                1 if asks and len(cells) > 1 else 2 if asks or len(cells) > 1 else 3,
                line,
                -len(cells),
            )
            best = min(best or found, found)
    return best
