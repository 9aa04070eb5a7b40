"""Reads the cells of an .xlsx file as the text that Excel shows."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from proctor.errors import BadInput
from proctor.loader import limits

_RANGE = re.compile(rb"""(?:mergeCell|hyperlink)\s[^<>]*?ref\s*=\s*["']([$\w]+:[$\w]+)""")
_NUMBER_FORMAT = re.compile(
    r'(?:"?(?P<sign>[$€£])"?)?(?P<groups>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)'
)


@dataclass(frozen=True)
class Sheet:
    name: str
    file: str
    values: Any
    formulas: Any

    def rows(self, start: int = 1, needed: Collection[int] = ()) -> Iterator[tuple[int, list[str]]]:
        """In the `needed` columns, a cell whose text cannot be known is an error."""
        both = zip(*(s.iter_rows(min_row=start) for s in (self.values, self.formulas)), strict=True)
        for line, (cells, formulas) in enumerate(both, start=start):
            texts = list(map(_shown, cells, formulas))
            for column, (cell, text) in enumerate(zip(cells, texts, strict=True)):
                if text is None and column in needed:
                    raise BadInput(
                        f"{self.file}:{line}: the cell {cell.coordinate} is a date, a formula "
                        "with no saved value, an error or a specially formatted number, so its "
                        "text is unclear. Format it as Text, and type it again."
                    )
            yield line, [text or "" for text in texts]


def sheets(data: bytes, file: str) -> list[Sheet]:
    try:
        _check_unpacked(zipfile.ZipFile(io.BytesIO(data)))
        with warnings.catch_warnings(action="ignore"):  # about skipped styles and extensions
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)
            )
    except Exception as error:  # a damaged file can make the parser raise anything
        raise BadInput(f"{file}: not a readable .xlsx file: {error}") from error
    visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    limits.check_count(sum(sheet.max_row * sheet.max_column for sheet in visible), file)
    return [Sheet(sheet.title, file, sheet, formulas[sheet.title]) for sheet in visible]


def _check_unpacked(workbook: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in workbook.infolist()) > limits.MAX_FILE_BYTES:
        raise ValueError(f"it unpacks to over {limits.MAX_FILE_BYTES >> 20} MiB")
    # The parser makes an object for each cell of a merged or linked range.
    ranges: Iterator[Any] = (
        range_boundaries(found.decode())
        for name in workbook.namelist()
        for found in _RANGE.findall(workbook.read(name))
    )
    cells = sum((c - a + 1) * (d - b + 1) for a, b, c, d in ranges)
    if cells > limits.MAX_CASES:
        raise ValueError(f"it merges or links over {limits.MAX_CASES:,} cells")


def _shown(cell: Any, formula: Any) -> str | None:
    value, style = cell.value, cell.number_format
    if value is None:
        return None if formula.data_type == "f" and cell.data_type != "str" else ""
    if cell.data_type == "e":
        return None
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and style.replace("\\", "").lower() == "yyyy-mm-dd":
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return None
    if style in ("General", "@"):
        return f"{value:.15g}"
    if not (found := _NUMBER_FORMAT.fullmatch(style)):
        return None
    decimals = len(found["decimals"] or "")
    width = len(found["whole"]) + (decimals and decimals + 1)
    number = Decimal(f"{abs(value):.15g}") * (100 if found["percent"] else 1)
    with localcontext(rounding=ROUND_HALF_UP):  # as Excel rounds
        digits = f"{number:0{width}{',' if found['groups'] else ''}.{decimals}f}"
    minus = "-" if value < 0 else ""
    return f"{minus}{found['sign'] or ''}{digits}{found['percent']}"
