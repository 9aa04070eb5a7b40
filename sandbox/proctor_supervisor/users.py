"""Finds an image's users in its own files. The image's name service modules would not load here."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class User(NamedTuple):
    id: int
    group: int
    groups: list[int]
    home: str


def find(given: str) -> User:
    """Takes USER or USER:GROUP, as Docker does. Raises ValueError if a name is unknown."""
    user, _, group = given.partition(":")
    passwd, groups = _table("/etc/passwd", 6), _table("/etc/group", 4)
    row = next((row for row in passwd if user in (row[0], row[2])), None)
    if not (row or user.isdigit() or user == "root"):
        raise ValueError(f"the image has no user '{user}'")
    name, _, number, primary, _, home = row or ["", "", user.replace("root", "0"), "0", "", "/"]
    if group:
        primary = next((each[2] for each in groups if each[0] == group), group)
    others = [int(each[2]) for each in groups if name and name in each[3].split(",")]
    return User(int(number), int(primary), [int(primary), *others], home)


def give(owner: str, paths: Iterable[Path]) -> None:
    if owner:
        user = find(owner)
        for path in paths:
            os.chown(path, user.id, user.group, follow_symlinks=False)


def _table(path: str, columns: int) -> list[list[str]]:
    text = Path(path).read_text(errors="replace") if Path(path).is_file() else ""
    return [row[:columns] for line in text.splitlines() if len(row := line.split(":")) >= columns]
