"""Measures the size of a change between two snapshots, as docs/evolvability.md defines it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from proctor.changes import charges, git, text
from proctor.display import printable
from proctor.v1.trial_pb2 import Change, FileChange
from proctor_supervisor import archive, snapshot
from proctor_supervisor.archive import Files

_TOKEN = re.compile(r"\w+|[^\w\s]")


def measure(before: Files, after: Files) -> tuple[Change, str]:
    """Returns the figures, and the diff that they were counted on."""
    old_texts, old_binaries = text.split(snapshot.counted(before, keep=before))
    new_texts, new_binaries = text.split(snapshot.counted(after, keep=before))
    with git.repository() as repository:
        pairs = repository.pair_up(old_texts, new_texts)
        all_hunks = repository.hunks(
            [
                text.comparable(old_texts.get(old, b""), new_texts.get(new, b""), new or old)
                for old, new in pairs
            ]
        )
    all_lines = (line for hunks in all_hunks for hunk in hunks for line in hunk)
    charger = charges.Charger(text.readable(line) for line in all_lines if line.startswith(b"+"))
    diff = []
    found: list[tuple[FileChange, list[charges.Charge]]] = []
    for (old, new), marked_hunks in zip(pairs, all_hunks, strict=True):
        hunks = [[text.readable(line) for line in hunk] for hunk in marked_hunks]
        if hunks or old != new:
            file, lines = _file_change(old, new, hunks), [line for hunk in hunks for line in hunk]
            contents = old_texts.get(old, b""), new_texts.get(new, b"")
            found.append((file, charger.text_file(file, *contents, lines)))
            diff += [f"--- {_label('a', old)}", f"+++ {_label('b', new)}", *lines]
    found += _binary_changes(old_binaries, new_binaries, charger)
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
    contents = {path: archive.Entry(entry.data) for path, entry in snapshot.counted(files).items()}
    return hashlib.sha256(archive.pack(contents)).hexdigest()


def differs(stored: Files, copy: Files) -> bool:
    """Whether the copy's source differs, apart from what was installed or built in it."""
    old, new = (snapshot.counted(files, keep=stored) for files in (stored, copy))
    return old.keys() != new.keys() or any(old[path].data != new[path].data for path in old)


def _binary_changes(
    old: dict[str, bytes], new: dict[str, bytes], charger: charges.Charger
) -> Iterator[tuple[FileChange, list[charges.Charge]]]:
    known = set(old.values())  # a file that was only moved is free
    for path in sorted(old.keys() | new.keys()):
        if old.get(path) != (data := new.get(path)):
            due = charger.binary(old.get(path, b""), data) if data and data not in known else []
            yield FileChange(path=printable(path), binary=True, added=path not in old), due


def _lockfile_changes(
    before: Files, after: Files, charger: charges.Charger
) -> Iterator[tuple[FileChange, list[charges.Charge]]]:
    """A lockfile is listed only if it is charged."""
    for path, entry in sorted(snapshot.lockfiles(after, keep=before).items()):
        if (old := before.get(path, archive.Entry()).data) != entry.data:
            due = charger.lockfile(old, entry.data)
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
