"""Finds the file paths that a response shows in a directory tree or in shell commands."""

import posixpath
import re
from collections.abc import Iterable, Iterator

_MAX_WIDTH, _MAX_DEPTH = 300, 20
_ENTRY = re.compile(
    r"([\s|`+\\*\u2500-\u257f\U0001f300-\U0001faff-]*+)([\w./-]++)`?(?:\s++[#(<\u2190\u2014/-].*|\s*)"
)
_COMMAND = re.compile(r"(?:^|[\"`$&;]) *(?:touch|node|nodemon|tsx|ts-node|python3?) ([^\"`&;#]+)")
_PATH = re.compile(r"(?:[\w-][\w.-]*/){0,20}[\w-][\w.-]*\.\w+")


def paths_in(texts: Iterable[str], named: Iterable[str]) -> list[str]:
    """`named` holds the paths that blocks already have, which show where the project's root is."""
    pages = [[line[:_MAX_WIDTH] for line in text.splitlines()] for text in texts]
    commands = [found for lines in pages for line in lines for found in _COMMAND.findall(line)]
    # A command may be run in any folder, so a bare file name in it does not give a location.
    words = [posixpath.normpath(word) for command in commands for word in command.split()]
    in_commands = [word for word in words if "/" in word]
    tops = {path.partition("/")[0] for path in (*named, *in_commands)}
    in_trees = [path for lines in pages for path in _without_root(list(_tree_paths(lines)), tops)]
    paths = [*in_trees, *in_commands]
    return [path for path in dict.fromkeys(paths) if _PATH.fullmatch(path) and ".." not in path]


def _tree_paths(lines: list[str]) -> Iterator[str]:
    """Yields the files of a directory tree. A parent is the nearest less indented entry above."""
    folders: list[tuple[int, str]] = []
    for line in lines:
        if not (entry := _ENTRY.fullmatch(line)):
            folders = [] if re.search(r"\w", line) else folders
            continue
        indent, name = len(entry[1]), entry[2]
        folders = [folder for folder in folders if folder[0] < indent][:_MAX_DEPTH]
        if name.endswith("/") or not posixpath.splitext(name)[1]:
            folders.append((indent, name.strip("/") or "."))
        elif folders or re.search(r"[|\u2500-\u257f]", entry[1]):
            yield posixpath.normpath(posixpath.join(*(each for _, each in folders), name))


def _without_root(paths: list[str], tops: set[str]) -> list[str]:
    """Strips the project's own folder, with which a directory tree usually begins."""
    roots = {path.partition("/")[0] for path in paths}
    if len(roots) == 1 and not roots & tops and all("/" in path for path in paths):
        return [path.partition("/")[2] for path in paths]
    return paths
