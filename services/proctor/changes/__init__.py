"""Measures the size of a change between two snapshots, as docs/evolvability.md defines it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from proctor.changes import charges, comparing, text
from proctor.display import printable
from proctor.v1.trial_pb2 import Change, FileChange
from proctor_supervisor import archive, snapshot
from proctor_supervisor.archive import Entry, Files

_TOKEN = re.compile(r"\w+|[^\w\s]")
_NOT_COMPARED = "@@ too large to compare line by line @@"


def measure(before: Files, after: Files) -> tuple[Change, str]:
    """Returns the figures, and the diff that they were counted on."""
    old, new = (snapshot.counted(files, keep=before) for files in (before, after))
    old_texts, old_binaries = text.split(_not_in(new, old))
    new_texts, new_binaries = text.split(_not_in(old, new))
    pairs = comparing.compare(old_texts, new_texts)
    all_lines = (line for pair in pairs for hunk in pair.hunks or () for line in hunk)
    charger = charges.Charger(text.readable(line) for line in all_lines if line.startswith(b"+"))
    diff = []
    found: list[tuple[FileChange, list[charges.Charge]]] = []
    for pair in pairs:
        if pair.hunks != [] or pair.old_path != pair.new_path:
            file, due, lines = _text_change(pair, charger)
            found.append((file, due))
            diff += [f"--- {_label('a', pair.old_path)}", f"+++ {_label('b', pair.new_path)}"]
            diff += lines
    found += _binary_changes(old_binaries, new_binaries, old, charger)
    found += _lockfile_changes(before, after, charger)
    charges.apply(found)
    files = [file for file, _ in found]
    change = Change(
        lines_changed=sum(file.lines_changed for file in files),
        lines_charged=sum(file.lines_charged for file in files),
        tokens_changed=sum(file.tokens_changed for file in files),
        packed=any(file.packed for file in files),
        files=sorted(files, key=lambda file: file.path),
    )
    return change, "".join(f"{line}\n" for line in diff)


def fingerprint(files: Files) -> str:
    """Returns a hash of the program's source, which ignores installed and built files."""
    counted = snapshot.counted(files)
    return archive.digest({path: entry.part(0, entry.size) for path, entry in counted.items()})


def differs(stored: Files, copy: Files) -> bool:
    """Whether the copy's source differs, apart from what was installed or built in it."""
    old, new = (snapshot.counted(files, keep=stored) for files in (stored, copy))
    return old.keys() != new.keys() or bool(_not_in(old, new))


def _not_in(other: Files, files: Files) -> Files:
    """Returns those of `files` that `other` lacks, or has with other contents."""
    return {
        path: entry
        for path, entry in files.items()
        if not (path in other and entry.has_contents_of(other[path]))
    }


def _text_change(
    pair: comparing.Pair, charger: charges.Charger
) -> tuple[FileChange, list[charges.Charge], list[str]]:
    """Returns a file's figures, its charges and its lines in the diff."""
    hunks = [[text.readable(line) for line in hunk] for hunk in pair.hunks or ()]
    file = _file_change(pair.old_path, pair.new_path, hunks)
    if pair.hunks is None:
        file.lines_removed, file.lines_added = map(comparing.lines_in, (pair.old, pair.new))
        file.lines_changed = max(file.lines_removed, file.lines_added)
        return file, charges.by_size(pair.new.size, file.lines_changed), [_NOT_COMPARED]
    lines = [line for hunk in hunks for line in hunk]
    if pair.old.has_contents_of(pair.new):  # it was only moved
        return file, [], lines
    return file, charger.text_file(file, pair.old.data, pair.new.data, lines), lines


def _binary_changes(
    old: Files, new: Files, program: Files, charger: charges.Charger
) -> Iterator[tuple[FileChange, list[charges.Charge]]]:
    """A file is free if it was only moved or copied from elsewhere in the old `program`."""
    digests = {entry.digest for entry in new.values()}
    same = {path: entry for path, entry in program.items() if digests and entry.digest in digests}
    known = {entry.digest for entry in text.split(same)[1].values()}
    for path in sorted(old.keys() | new.keys()):
        is_new = path in new and new[path].digest not in known
        due = charger.binary(old.get(path, Entry()), new[path]) if is_new else []
        yield FileChange(path=printable(path), binary=True, added=path not in old), due


def _lockfile_changes(
    before: Files, after: Files, charger: charges.Charger
) -> Iterator[tuple[FileChange, list[charges.Charge]]]:
    """A lockfile is listed only if it is charged."""
    for path, entry in sorted(snapshot.lockfiles(after, keep=before).items()):
        if not entry.has_contents_of(old := before.get(path, Entry())):
            if not (pair := comparing.Pair(path, path, old, entry)).fits():
                pair.narrow()
            if pair.fits():
                due = charger.lockfile(pair.old.data, pair.new.data)
            else:
                due = charges.by_size(pair.new.size)
            if any(charge.lines for charge in due):
                yield FileChange(path=printable(path)), due


def _file_change(old: str, new: str, hunks: list[list[str]]) -> FileChange:
    file = FileChange(path=printable(new or old), added=not old)
    if old and new and old != new:
        file.renamed_from = printable(old)
    for hunk in hunks:
        added = [line[1:] for line in hunk if line.startswith("+")]
        removed = [line[1:] for line in hunk if line.startswith("-")]
        new_tokens, old_tokens = _tokens(added), _tokens(removed)
        file.lines_added += len(added)
        file.lines_removed += len(removed)
        file.lines_changed += max(len(added), len(removed))
        file.tokens_changed += max(
            (new_tokens - old_tokens).total(), (old_tokens - new_tokens).total()
        )
        file.packed |= any(len(line.strip()) > text.LONG_LINE for line in added)
    return file


def _tokens(lines: Iterable[str]) -> Counter[str]:
    return Counter(token for line in lines for token in _TOKEN.findall(line))


def _label(side: str, path: str) -> str:
    return f"{side}/{printable(path)}".replace("\n", " ") if path else "/dev/null"
