"""Compares text files of any size and number, in a bounded amount of memory.

Memory grows with lines as well as with bytes, so the limits are on a weight that counts both.
"""

import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from proctor.changes import git, text
from proctor_supervisor.archive import Entry, Files
from proctor_supervisor.contents import CHUNK_BYTES

Hunk = list[bytes]  # the header, then the lines
_LINE_WEIGHT = 64
_MAX_INPUT_WEIGHT = 256 << 20  # of the files that git compares at once
_MAX_DIFF_WEIGHT = 16 << 20  # of one change's diff
_MAX_RENAME_BYTES = 16 << 20
_FIRST_LINE = re.compile(rb"(?<=[-+])\d+")


@dataclass
class Pair:
    """A changed file before and after. A path is "" if the file is absent."""

    old_path: str
    new_path: str
    old: Entry
    new: Entry
    hunks: list[Hunk] | None = None  # None if they are too large to work out
    lines_skipped: int = 0

    def narrow(self) -> None:
        """Leaves out the lines that both versions start with, and those that both end with."""
        start = _whole_lines(_common(self.old.chunks(), self.new.chunks()))
        self.lines_skipped += lines_in(self.old.part(0, start))
        old, new = (file.part(start, file.size - start) for file in (self.old, self.new))
        end = max(0, _whole_lines(_common(_backwards(old), _backwards(new))) - 1)
        self.old, self.new = old.part(0, old.size - end), new.part(0, new.size - end)

    def fits(self) -> bool:
        """Whether the two versions are small enough to be compared line by line."""
        is_readable = max(self.old.size, self.new.size) <= text.MAX_READ_BYTES
        return is_readable and self.weight() <= _MAX_INPUT_WEIGHT

    def weight(self) -> int:
        return _weight(self.old) + _weight(self.new)


def compare(old: Files, new: Files) -> list[Pair]:
    """Pairs up changed text files. A pair that is too large is narrowed to where it differs."""
    with git.repository() as repository:
        pairs = [
            Pair(before, after, old.get(before, Entry()), new.get(after, Entry()))
            for before, after in repository.pair_up(*_samples(old, new))
        ]
        for pair in pairs:
            if pair.old.has_contents_of(pair.new):
                pair.hunks = []
            elif not pair.fits():
                pair.narrow()
        _fill_in_hunks([pair for pair in pairs if pair.hunks is None and pair.fits()], repository)
    for pair in pairs:
        if pair.hunks is None:
            pair.narrow()
    return pairs


def lines_in(file: Entry) -> int:
    is_unfinished = file.size and file.read(1, file.size - 1) != b"\n"
    return sum(chunk.count(b"\n") for chunk in file.chunks()) + bool(is_unfinished)


def _weight(file: Entry) -> int:
    return file.size + _LINE_WEIGHT * lines_in(file)


def _samples(old: Files, new: Files) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Returns what git finds renamed files by: in a huge change, each file's start and digest."""
    sizes = [entry.size for path, entry in (old | new).items() if (path in old) != (path in new)]
    most = _MAX_RENAME_BYTES // (len(sizes) if sum(sizes) > _MAX_RENAME_BYTES else 1)

    def sample(path: str, file: Entry) -> bytes:
        if path in old and path in new:  # it was not renamed, so it only has to differ
            return file.digest.encode()
        return file.data if file.size <= most else file.read(most) + file.digest.encode()

    before, after = ({path: sample(path, side[path]) for path in side} for side in (old, new))
    return before, after


def _fill_in_hunks(pairs: Sequence[Pair], repository: git.Repository) -> None:
    """Starts with the smallest files, so that generated data does not crowd out source code."""
    room = _MAX_DIFF_WEIGHT
    for batch in _batches(sorted(pairs, key=Pair.weight)):
        contents = [
            text.comparable(pair.old.data, pair.new.data, pair.new_path or pair.old_path)
            for pair in batch
        ]
        for pair, patch in zip(batch, repository.patches(contents), strict=True):
            if (room := room - _weight(Entry(patch))) < 0:
                return
            pair.hunks = _hunks(patch, pair.lines_skipped)


def _hunks(patch: bytes, lines_skipped: int) -> list[Hunk]:
    def renumbered(start: re.Match[bytes]) -> bytes:
        return b"%d" % (int(start[0]) + lines_skipped)

    hunks: list[Hunk] = []
    for line in patch.split(b"\n")[:-1]:
        if line.startswith(b"@@"):
            hunks.append([_FIRST_LINE.sub(renumbered, line, count=2)])
        else:
            hunks[-1].append(line)
    return hunks


def _batches(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    batch, weight = list[Pair](), 0
    for pair in pairs:
        own = pair.weight()
        if batch and weight + own > _MAX_DIFF_WEIGHT:
            yield batch
            batch, weight = [], 0
        batch.append(pair)
        weight += own
    if batch:
        yield batch


def _common(one: Iterable[bytes], other: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the chunks that both start with."""
    for left, right in zip(one, other, strict=False):
        if left != right:
            equal = itertools.takewhile(bool, map(operator.eq, left, right))
            yield left[: sum(equal)]
            return
        yield left


def _whole_lines(chunks: Iterable[bytes]) -> int:
    """Returns the number of bytes up to and including the last line feed."""
    size = found = 0
    for chunk in chunks:
        if b"\n" in chunk:
            found = size + chunk.rindex(b"\n") + 1
        size += len(chunk)
    return found


def _backwards(file: Entry) -> Iterator[bytes]:
    for end in range(file.size, 0, -CHUNK_BYTES):
        yield file.read(min(end, CHUNK_BYTES), max(0, end - CHUNK_BYTES))[::-1]
