"""Measures how often real commits are charged more lines than they changed.

Usage: python scripts/false_charges.py COMMITS REPOSITORY...
"""

import subprocess
import sys

from proctor import changes
from proctor_supervisor.archive import Entry, Files

_ABSENT, _SUBMODULE = "000000", "160000"


def git(repository: str, *arguments: str) -> bytes:
    command = ["git", "-C", repository, *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout


def sides(repository: str, commit: str) -> tuple[Files, Files]:
    """The files that it touches, before and after, and an empty manifest beside each lockfile."""
    listing = git(repository, "diff-tree", "-r", "-z", "--no-commit-id", commit).decode()
    fields = listing.split("\0")[:-1]
    before, after = Files(), Files()
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        words = record.removeprefix(":").split()
        for files, mode, blob in (before, words[0], words[2]), (after, words[1], words[3]):
            if mode not in (_ABSENT, _SUBMODULE):
                files[path] = Entry(git(repository, "cat-file", "blob", blob))
            if "lock" in path and "/" in path:
                files.setdefault(f"{path.rpartition('/')[0]}/package.json", Entry())
    return before, after


def main(count: str, *repositories: str) -> None:
    for repository in repositories:
        commits = git(repository, "rev-list", "--no-merges", "-n", count, "HEAD").decode().split()
        measured = charged = with_lockfile = 0
        for commit in commits:
            try:
                before, after = sides(repository, commit)
            except subprocess.CalledProcessError:  # a partial clone lacks some files
                continue
            change, _ = changes.measure(before, after)
            measured += 1
            with_lockfile += any(
                path.endswith((".lock", "lock.json", "lock.yaml")) for path in after
            )
            charged += change.lines_charged != change.lines_changed
            for file in (each for each in change.files if each.charge_reason):
                counts = f"{file.lines_changed} -> {file.lines_charged}"
                print(f"  {commit[:8]} {file.path}: {counts}, {file.charge_reason}")
        print(f"{repository}: {charged} of {measured} charged; {with_lockfile} touch a lockfile")


if __name__ == "__main__":
    main(*sys.argv[1:])
