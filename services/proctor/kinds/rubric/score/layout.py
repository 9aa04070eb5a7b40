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
    pages = [[line[:_WIDTH] for line in text.splitlines()] for text in texts]
    commands = [found for lines in pages for line in lines for found in _COMMAND.findall(line)]
    # A command may be run in any folder, so a bare name in it says nothing.
    words = [posixpath.normpath(word) for command in commands for word in command.split()]
    commanded = [word for word in words if "/" in word]
    tops = {path.partition("/")[0] for path in (*named, *commanded)}
    drawn = [path for lines in pages for path in _without_root(list(_drawn(lines)), tops)]
    paths = [*drawn, *commanded]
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
