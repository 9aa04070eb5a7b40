"""Parts that coding benchmarks share: prompts, and commands that use `tests/`."""

import os
import posixpath
import re

from proctor.display import suggestion
from proctor.errors import BadInput
from proctor.loader.encoding import decode
from proctor.loader.folder import Folder
from proctor.loader.nodes import Fields, Node
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor_supervisor import archive

_TEST_FILE = re.compile(r"""\$\{?TESTS\}?"?/(?P<path>\w[\w./-]*)(?=$|[\s;|&)"])""")
_USES_RUN = re.compile(r"[^=]*\$\{?RUN\b")  # $RUN, with no variable assigned before it


def prompt(folder: Folder, path: str) -> str:
    prompt = decode(folder.read(path), folder.label(path)).strip()
    if not prompt:
        raise BadInput(f"{folder.label(path)}:1: the prompt is empty")
    if len(prompt.encode()) > MAX_ARGUMENT_BYTES:
        raise BadInput(f"{folder.label(path)}:1: the prompt is over {MAX_ARGUMENT_BYTES >> 10} KiB")
    return prompt


def seconds(fields: Fields, key: str, default: float) -> float:
    return fields[key].seconds() if key in fields else default


def test_files(folder: Folder) -> archive.Files:
    files = folder.under("tests")
    for path, entry in files.items():
        if entry.kind is archive.Kind.LINK:
            target = posixpath.join(posixpath.dirname(path), os.fsdecode(entry.data))
            if posixpath.normpath(target).startswith(("/", "..")):
                raise BadInput(f"{folder.label(f'tests/{path}')}: this link leads out of tests/")
    return files


def command(node: Node, files: archive.Files) -> str:
    """Checks the test files that a command names: a test that cannot run fails every program."""
    command = node.text()
    for found in _TEST_FILE.finditer(command):
        path = posixpath.normpath(found["path"])
        if not any(f"{name}/".startswith((f"{path}/", f"{path} ")) for name in files):
            raise node.error(f"there is no tests/{path}; {suggestion(path, files)}")
        is_run = not command[: found.start()].strip(' "')
        if is_run and path in files and files[path].kind is archive.Kind.FILE:
            raise node.error(f"tests/{path} is not executable; name its interpreter before it")
    return command


def is_isolated(fields: Fields, command_key: str, key: str) -> bool:
    """Reads the isolation flag, and rejects a command that uses $RUN without it.

    $RUN would be unset, so `$RUN program` would silently run the program beside the tests' files.
    """
    isolated = key in fields and fields[key].flag()
    if not isolated and _USES_RUN.match(fields[command_key].text()):
        raise fields[command_key].error(f"$RUN is set only with '{key}: true'")
    return isolated
