"""The part of a pip install that programs can share: the packages that it asks an index for.

They are only a head start. The program's own command runs afterwards, and finds them installed.
"""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from proctor.programs import python_project
from proctor.programs.files import under
from proctor.programs.inside.environment import ORIGIN
from proctor_supervisor.archive import Entry, Files, Kind

_PIP = r"([\w./-]+/)?(?:pip3?|python3? -m pip) install\b"
RUNS_PIP = re.compile(rf"(?:^|[;&|(])\s*{_PIP}", re.M)
# Marks a path, a URL, a variable, an option, or a word that the shell would treat specially.
_NOT_FROM_INDEX = re.compile(r"^\W|[/@$`|&\n]|\s-(?!-hash\b)|\.(whl|zip|gz)$|^\d?>|;\s*$")
_HARMLESS = re.compile(
    r"-q+|-U|--(quiet|upgrade|no-cache-dir|no-input|disable-pip-version-check|break-system-packages)"
)
_OPTIONS = {"--requirement": "-r", "--constraint": "-c", "--editable": "-e"}
_ARGUMENTS = "-r requirements.txt -c constraints.txt"
# `.venv` is a name that snapshots leave out.
_PACK = f"""pip install --prefix .venv {_ARGUMENTS} {{}} || exit
mkdir -p .venv && echo "$VIRTUAL_ENV/bin/python" >.venv/{ORIGIN} || exit
tar -cf packed -C .venv . || exit"""
# pip calls a page that it could not fetch a missing package, except in its log.
_DOWNLOAD = """cd "$(mktemp -d)" && printf %s {} >requirements.txt && printf %s {} >constraints.txt
pip download --quiet --log log {} && exit
grep 'Could not fetch URL' log | grep -v ': 40[34] '; exit 1"""


class _NotShareable(Exception):
    """What is installed depends on more than names and versions."""


@dataclass
class Packages:
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    virtualenv: str = ""  # the one that the commands make for themselves, if they do

    @property
    def files(self) -> Files:
        lists = {"requirements.txt": self.requirements, "constraints.txt": self.constraints}
        return {name: Entry(_listing(lines).encode()) for name, lines in lists.items()}

    def pack_script(self, in_image: bool) -> str:
        """An image's own packages are the ones that its author wants. A machine's are chance."""
        return _PACK.format("" if in_image else "--ignore-installed")

    @property
    def download_script(self) -> str:
        """Fetches the packages with none of the program's code."""
        lists = (shlex.quote(_listing(each)) for each in (self.requirements, self.constraints))
        return _DOWNLOAD.format(*lists, _ARGUMENTS)


def shared_packages(commands: Iterable[tuple[str, str]], files: Files) -> Packages:
    """Takes commands with their folders. Reads them up to the first that it does not understand."""
    packages = Packages()
    with contextlib.suppress(_NotShareable, *python_project.MALFORMED):
        for command, folder in commands:
            active = ""
            for part in filter(None, map(str.strip, re.split(r"&&|\n", command))):
                if made := re.fullmatch(r"python3? -m venv ([\w.][\w.-]*)", part):
                    if packages.requirements:
                        raise _NotShareable
                    packages.virtualenv = posixpath.join(folder, made[1])
                elif entered := re.fullmatch(r"(?:\.|source) (\S+/)activate", part):
                    active = entered[1]
                elif found := re.match(_PIP, part):
                    words = _words(part[found.end() :])
                    _add(packages, found[1] or active, words, _Reader(files, folder))
                elif not re.fullmatch(r"npm (install|ci)", part):
                    raise _NotShareable
    # One hash makes pip demand them of all.
    hashed = [line for line in packages.requirements if "--hash" in line]
    packages.requirements = hashed or packages.requirements
    return packages


def _words(arguments: str) -> list[str]:
    lexer = shlex.shlex(arguments, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer)
    if any(set(word) <= set(lexer.punctuation_chars) for word in words):
        raise _NotShareable  # what follows is for the shell, and no package
    return words


def _add(packages: Packages, scripts: str, words: list[str], reader: "_Reader") -> None:
    """`scripts` is the folder that pip is run from, which tells where it installs."""
    own = posixpath.normpath(posixpath.join(reader.folder, scripts)) if scripts else ""
    if own != (packages.virtualenv and f"{packages.virtualenv}/bin"):
        raise _NotShareable
    found = list(reader.arguments(words, reader.folder))
    packages.requirements += [line for option, line in found if option == "-r"]
    packages.constraints += [line for option, line in found if option == "-c"]


class _Reader:
    """Yields ("-r", a requirement) and ("-c", a constraint), following the files that name them."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self.folder = files, folder
        self._seen: set[tuple[str, str]] = set()

    def arguments(self, words: list[str], folder: str) -> Iterator[tuple[str, str]]:
        remaining = iter(words)
        for word in remaining:
            option = _OPTIONS.get(word, word)
            if option in ("-r", "-c"):
                yield from self._file(option, posixpath.join(folder, next(remaining, "")))
            elif own := re.fullmatch(r"\./?(?:\[(.*)\])?", word):
                project = under(self._files, self.folder)
                extras = python_project.for_extras(project, (own[1] or "").split(","))
                for line in (*python_project.dependencies(project), *extras):
                    yield "-r", _from_index(line)
            elif option != "-e" and not _HARMLESS.fullmatch(word):
                yield "-r", _from_index(word)

    def _file(self, option: str, path: str) -> Iterator[tuple[str, str]]:
        path = posixpath.normpath(path)
        if (option, path) in self._seen or path not in self._files:
            return  # an agent may have yet to write it
        if self._files[path].kind is Kind.LINK:
            raise _NotShareable
        self._seen.add((option, path))
        for line in python_project.listed(self._files, path):
            if line.startswith(("-", ".")):
                yield from self.arguments(shlex.split(line), posixpath.dirname(path))
            else:
                yield option, _from_index(line)


def _from_index(requirement: str) -> str:
    if _NOT_FROM_INDEX.search(requirement):
        raise _NotShareable
    return requirement


def _listing(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))
