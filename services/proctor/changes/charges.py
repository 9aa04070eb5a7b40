"""Charges packed or hidden code as the lines that it would take if it were written out."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from proctor.changes import lockfiles, statements, text
from proctor.changes.payloads import Unpacker
from proctor.v1.trial_pb2 import FileChange
from proctor_supervisor.archive import Entry

# Packed code has no blank lines or comments, which ordinary code pays for. This factor adds them.
_LAYOUT_FACTOR = 1.25
# A change may join this many statements for free, or this many for each line that it changes.
_FREE_JOINS, _FREE_JOINS_PER_LINE = 35, 0.5
# Joining may save this many lines, braces included, or as many as the change has if that is more.
_FREE_LINES = 70
# The most characters of long lines that are analysed in a change. A million take about a second.
_MAX_LONG_TEXT, _USUAL_LINE = 8 << 20, 40
# Up to this size, a binary file that holds no code is taken for a fixture or a program's own data.
_SMALL_BYTES = 64 << 10
_DATABASES = b"SQLite format 3\0", b"\x37\x7f\x06"
_RUNS_DATA = re.compile(
    r"(?<![.\w])(?:(?:exec|compile|Function)\(|eval[ (])|\b(?:marshal|runpy|vm)\.|\bexec_module\b"
)


@dataclass(frozen=True)
class Charge:
    lines: int = 0  # in addition to the lines changed
    reason: str = ""
    joins: int | None = None  # if set, the charge applies only when the whole change is dense


class Charger:
    """Works out the charges for one change. What a file held before is not charged again."""

    def __init__(self, added: Iterable[str]) -> None:
        self._unpacker = Unpacker()
        self._long_text = 0
        self._runs_data = any(map(_RUNS_DATA.search, added))

    def text_file(self, file: FileChange, old: bytes, new: bytes, diff: list[str]) -> list[Charge]:
        added, removed = (
            [line[1:].replace("\0", "") for line in diff if line.startswith(sign)] for sign in "+-"
        )
        long_text = sum(len(line) for line in added if len(line) > text.LONG_LINE)
        if self._long_text + long_text > _MAX_LONG_TEXT:
            return [Charge(long_text // _USUAL_LINE, "its long lines are too large to analyse")]
        self._long_text += long_text
        if text.is_pure(new):
            return self._lines(file.path, added, removed)
        # The file counts as text, but may be in another encoding or contain binary data.
        is_legible = text.is_readable(new) or text.is_source(file.path)
        (inside,) = self.binary(Entry(old), Entry(new), only_code=is_legible)
        if not is_legible or inside.lines > 2 * file.lines_changed:
            return [Charge(max(0, inside.lines - file.lines_changed), inside.reason)]
        return self._lines(file.path, added, removed)

    def _lines(self, path: str, added: Sequence[str], removed: Sequence[str]) -> list[Charge]:
        is_source = not text.is_prose_or_data(path) or statements.is_code("\n".join(added))

        def beyond(split: Callable[[str], list[str]], factor: float = _LAYOUT_FACTOR) -> int:
            parts = [found for line in added if (found := split(line))]
            if not parts:
                return 0
            old = (part for line in removed for part in split(line) or [line.strip()])
            new = _count_new((part for found in parts for part in found), old)
            return math.ceil(new * factor) - len(parts) if new > len(parts) else 0

        @functools.cache
        def packed(line: str) -> list[str]:
            parts = statements.packed(line, is_source), statements.in_strings(line)
            return max(parts, key=len)

        @functools.cache
        def dense(line: str) -> list[str]:
            return statements.dense(line) if is_source and not packed(line) else []

        encoded = self._unpacker.encoded_in(added)
        old_encoded = self._unpacker.encoded_in(removed) if encoded else []
        ends = beyond(_split_at_other_ends, factor=1)
        added, removed = (
            [part for line in lines for part in line.splitlines()] for lines in (added, removed)
        )
        joins = sum(statements.joins(dense(line)) for line in added)
        joins -= sum(statements.joins(dense(line)) for line in removed)
        return [
            Charge(ends, "its lines end in something other than a line feed"),
            Charge(beyond(packed), "code is packed into long lines"),
            Charge(beyond(dense), "many statements share lines", max(0, joins)),
            Charge(_count_new(encoded, old_encoded), "it holds encoded text or data"),
        ]

    def binary(self, old: Entry, new: Entry, *, only_code: bool = False) -> list[Charge]:
        if new.read(16).startswith(_DATABASES) and not self._runs_data:
            return [Charge()]
        is_plain_data = new.size <= _SMALL_BYTES and not self._runs_data
        lines_in = functools.partial(
            self._unpacker.lines_in_file, only_code=only_code or is_plain_data
        )
        found = lines_in(new)
        if is_plain_data and not only_code and self._unpacker.is_exhausted:
            found = max(found, self._unpacker.lines_in_file(new, only_code=False), key=len)
        lines = _count_new(found, lines_in(old) if found else [])
        return [Charge(lines, "it holds text, or data of no known format")]

    def lockfile(self, old: bytes, new: bytes) -> list[Charge]:
        """A lockfile that holds code is charged for all its new lines."""
        if not text.is_readable(new):
            return self.binary(Entry(old), Entry(new))
        before, after = (Counter(each.decode(errors="replace").splitlines()) for each in (old, new))
        added = list((after - before).elements())
        lines = len(self._unpacker.encoded_in(added))
        if lockfiles.holds_code(added):
            lines += max(len(added), len(statements.of_text("\n".join(added))))
        return [Charge(lines, "the lockfile holds code")]


def by_size(added_bytes: int, lines_changed: int = 0) -> list[Charge]:
    """Returns the charge for text that was not analysed."""
    return [
        Charge(max(0, added_bytes // _USUAL_LINE - lines_changed), "it is too large to analyse")
    ]


def apply(found: Sequence[tuple[FileChange, list[Charge]]]) -> None:
    """Fills in what each file of a change is charged, and why."""
    changed = sum(file.lines_changed for file, _ in found)
    joins = sum(each.joins or 0 for _, own in found for each in own)
    saved = sum(each.lines for _, own in found for each in own if each.joins)
    is_dense = joins > max(_FREE_JOINS, _FREE_JOINS_PER_LINE * changed)
    is_dense |= saved > max(_FREE_LINES, changed)
    for file, own in found:
        due = [each for each in own if each.lines and (is_dense or each.joins is None)]
        file.lines_charged = file.lines_changed + sum(each.lines for each in due)
        file.charge_reason = "; ".join(each.reason for each in due)


def _split_at_other_ends(line: str) -> list[str]:
    return line.splitlines() if line.strip().splitlines()[1:] else []


def _count_new(lines: Iterable[str], old: Iterable[str]) -> int:
    return (Counter(lines) - Counter(old)).total()
