"""A table of cases as nodes, however it was saved."""

import csv
import difflib
import io
import operator
import re
import unicodedata
from collections.abc import Iterator

from proctor.display import one_line, plural
from proctor.errors import BadInput
from proctor.loader import limits
from proctor.loader.cases import CHECKS, EXPECT_NAMES, INPUT_NAMES
from proctor.loader.nodes import Node, Raw, decode

Row = tuple[int, list[str]]  # its line, and its cells
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
_ID_NAMES = "id", "case_id", "test_id", "case", "name"
_SUM_LABELS = "total", "totals", "grand_total", "sum", "average"
_SINGLES = "tags", "pass_threshold", "max_latency", "max_cost"
_PROMPTFOO_REMARKS = "__description", "__metric", "__metadata"
_NO_HEADER = (
    "found no header row. It needs a column 'input' (or 'question'), "
    "and one that starts with 'expected' (or 'answer')"
)


def parse(data: bytes, file: str) -> Node:
    rows = _workbook_rows(data, file) if data.startswith(b"PK\x03\x04") else _text_rows(data, file)
    (header_line, header), *body = rows
    limits.check_count(len(header) * len(body), file)
    names = [_name(cell) for cell in header]
    roles = _roles(names, f"{file}:{header_line}")
    cases = []
    for line, cells in body:
        if not any(cell.strip() for cell in cells) or _is_header(cells, names):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise BadInput(
                f"{file}:{line}: this row has {plural(len(cells), 'cell')} and the header "
                f"{len(header)}; put a text that holds the delimiter in double quotes"
            )
        cells += [""] * (len(header) - len(cells))
        label, question = next(filter(str.strip, cells)), cells[roles.index("input")]
        if (
            len(label) < 30
            and _name(label) in _SUM_LABELS
            and _name(question) in ("", _name(label))
        ):
            raise BadInput(f"{file}:{line}: this looks like a row of sums, not a case; remove it")
        cases.append(_case(roles, cells, line))
    return Node(Raw.sequence(cases, header_line), file, "the table")


def _is_header(cells: list[str], names: list[str]) -> bool:
    could_be = len(cells) == len(names) and len(cells[0]) < len(names[0]) + 20
    return could_be and all(map(operator.eq, map(_name, cells), names))


def _text_rows(data: bytes, file: str) -> list[Row]:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(
            f"{file}: this is an old or locked Excel file; save it as plain .xlsx or .csv"
        )
    text = decode(data, file).rstrip("\x1a")
    csv.field_size_limit(1 << 30)
    found = [
        (*place, delimiter)
        for delimiter in _DELIMITERS
        if (place := _find_header(_split(text, delimiter, file, strict=False)))
    ]
    if not found:
        raise BadInput(f"{file}:1: {_NO_HEADER if text.strip() else 'the file is empty'}")
    line, _, delimiter = min(found)
    below_title = text.split("\n", line - 1)[-1]
    try:
        rows = list(_split(below_title, delimiter, file, True, line - 1))
    except BadInput:
        if delimiter != "\t":
            raise
        # Where tabs part the cells, a quote is often just a quote.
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


def _workbook_rows(data: bytes, file: str) -> list[Row]:
    from proctor.loader import workbooks  # slow to import

    tables = {}
    for sheet in workbooks.sheets(data, file):
        if place := _find_header(sheet.rows()):
            tables[sheet.name] = sheet, place[0]
    if len(tables) > 1:
        raise BadInput(f"{file}: several sheets hold cases ({', '.join(tables)}); keep one")
    if not tables:
        raise BadInput(f"{file}:1: {_NO_HEADER}")
    sheet, line = tables.popitem()[1]
    header = next(cells for at, cells in sheet.rows() if at == line)
    used = {n for n, role in enumerate(_roles(list(map(_name, header)), f"{file}:{line}")) if role}
    return list(sheet.rows(start=line, needed=used))


def _find_header(rows: Iterator[Row]) -> tuple[int, int] | None:
    """Its line, and a rank that prefers the split with more columns."""
    filled = (row for row in rows if any(cell.strip() for cell in row[1]))
    for _, (line, cells) in zip(range(_HEADER_WITHIN_ROWS), filled, strict=False):
        names = [_name(cell) for cell in cells]
        expects = any(_expects(name) or name in EXPECT_NAMES for name in names)
        is_promptfoo = any(name.startswith("__expected") for name in names) and names[1:]
        if is_promptfoo or (expects and set(names) & set(INPUT_NAMES)):
            return line, -len(cells)
    return None


def _name(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", cell).casefold()
    name = "_".join(re.findall(r"[^\W_]+", plain))
    return f"__{name}" if plain.strip().startswith("__") else name


def _expects(name: str) -> bool:
    return name.startswith("expect")


def _roles(names: list[str], place: str) -> list[str]:
    """What each column is, as a case's key. "" is a column of the user's own, such as notes."""
    is_promptfoo = any(name.startswith("__expected") for name in names)
    variables = [
        name for name in names if name and not name.startswith("__") and name not in _ID_NAMES
    ]
    inputs = [name for name in names if name == "input"] or [n for n in names if n in INPUT_NAMES]
    if is_promptfoo and len(variables) != 1:
        raise BadInput(
            f"{place}: promptfoo would join the columns {', '.join(variables) or '(none)'} in its "
            "prompt. Proctor needs the whole question in one column, beside 'id' and '__expected'."
        )
    if len(inputs := variables if is_promptfoo else inputs) != 1:
        raise BadInput(f"{place}: {' and '.join(inputs)} could each be the input; keep one")
    identifier = next((name for name in _ID_NAMES if name in names), None)
    has_expected = any(_expects(name) and "not" not in name.split("_") for name in names)
    roles = []
    for name in names:
        if name in (inputs[0], identifier):
            roles.append("input" if name == inputs[0] else "id")
        elif name.startswith("__"):
            if not name.startswith(("__expected", *_PROMPTFOO_REMARKS)):
                raise BadInput(f"{place}: promptfoo's column '{name}' is not supported")
            roles.append("promptfoo" if name.startswith("__expected") else "")
        elif _expects(name) or (not has_expected and name.rstrip("_0123456789") in EXPECT_NAMES):
            roles.append(_kind_of_expectation(name, place))
        elif name in (*CHECKS, "history"):
            advice = "use YAML or JSON" if name == "history" else f"name it 'expected_{name}'"
            raise BadInput(
                f"{place}: the column '{name}' would be ignored; if it is meant, {advice}"
            )
        elif name in (*_SINGLES, "not"):
            roles.append("not contains" if name == "not" else name)
        elif near := difflib.get_close_matches(name, ("expected", *_SINGLES[1:]), 1, cutoff=0.8):
            raise BadInput(
                f"{place}: the column '{one_line(name)}' would be ignored; is it '{near[0]}'?"
            )
        else:
            roles.append("")
    for role in ("id", *_SINGLES):
        if roles.count(role) > 1:
            raise BadInput(f"{place}: there are two columns '{role}'")
    return roles


def _kind_of_expectation(name: str, place: str) -> str:
    """Such as "contains" or "not regex"."""
    words = set(re.findall("[a-z]+", name))
    kinds = words.intersection(CHECKS) - {"contains"}
    if len(kinds) > 1:
        raise BadInput(f"{place}: the column '{name}' names two kinds of expectation")
    return "not " * ("not" in words) + min(kinds, default="contains")


def _case(roles: list[str], cells: list[str], line: int) -> Raw:
    def texts(cell: str, separators: str) -> Raw:
        parts = filter(None, map(str.strip, re.split(separators, cell)))
        return Raw.sequence([Raw.scalar(part, line) for part in parts], line)

    fields: list[tuple[str, Raw]] = []
    lists: dict[str, list[Raw]] = {"expect": [], "promptfoo": []}
    for role, cell in zip(roles, map(str.strip, cells), strict=False):
        value = Raw.scalar(cell, line)
        if not role or not (cell or role == "input"):
            continue
        if role == "promptfoo":
            lists[role].append(value)
        elif (kind := role.removeprefix("not ")) in CHECKS:
            check = Raw.mapping([(kind, texts(cell, r"\|") if kind == "any" else value)], line)
            lists["expect"].append(check if kind == role else Raw.mapping([("not", check)], line))
        else:
            fields.append((role, texts(cell, "[,;]") if role == "tags" else value))
    fields += [(key, Raw.sequence(items, line)) for key, items in lists.items() if items]
    return Raw.mapping(fields, line)
