"""The paths that a response lays out, in a drawing of its folders or in commands."""

import posixpath
import re
from collections.abc import Iterable, Iterator

_WIDTH, _DEEPEST = 300, 20
_ENTRY = re.compile(
    r"([\s|`+\\*\u2500-\u257f\U0001f300-\U0001faff-]*+)([\w./-]++)`?(?:\s++[#(<\u2190\u2014/-].*|\s*)"
)
_COMMAND = re.compile(r"(?:^|[\"`$&;]) *(?:touch|node|nodemon|tsx|ts-node|python3?) ([^\"`&;#]+)")
_PATH = re.compile(r"(?:[\w-][\w.-]*/){0,20}[\w-][\w.-]*\.\w+")


def paths_in(texts: Iterable[str], named: Iterable[str]) -> list[str]:
    """`named` are the paths that blocks have already. They show where the project's root is."""
    tops = {path.partition("/")[0] for path in named}
    drawn: list[str] = []
    commanded: list[str] = []
    for text in texts:
        lines = [line[:_WIDTH] for line in text.splitlines()]
        drawn += _without_root(list(_drawn(lines)), tops)
        commands = [found for line in lines for found in _COMMAND.findall(line)]
        commanded += [word for each in commands for word in each.split()]
    # A command may be run in any folder, so a bare name in it says nothing.
    paths = [*drawn, *(path for path in map(posixpath.normpath, commanded) if "/" in path)]
    return [path for path in dict.fromkeys(paths) if _PATH.fullmatch(path) and ".." not in path]


def _drawn(lines: list[str]) -> Iterator[str]:
    """Each entry belongs to the nearest one above it that is indented less."""
    folders: list[tuple[int, str]] = []
    for line in lines:
        if not (entry := _ENTRY.fullmatch(line)):
            folders = [] if re.search(r"\w", line) else folders
            continue
        indent, name = len(entry[1]), entry[2]
        folders = [folder for folder in folders if folder[0] < indent][:_DEEPEST]
        if name.endswith("/") or not posixpath.splitext(name)[1]:
            folders.append((indent, name.strip("/") or "."))
        elif folders or re.search(r"[|\u2500-\u257f]", entry[1]):
            yield posixpath.normpath(posixpath.join(*(each for _, each in folders), name))


def _without_root(paths: list[str], tops: set[str]) -> list[str]:
    """A drawing usually begins with the project's own folder."""
    roots = {path.partition("/")[0] for path in paths}
    if len(roots) == 1 and not roots & tops and all("/" in path for path in paths):
        return [path.partition("/")[2] for path in paths]
    return paths
