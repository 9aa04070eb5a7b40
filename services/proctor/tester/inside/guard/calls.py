"""Lets a checker continue when it calls a function of the program that runs `sys.exit(0)`.

The call returns None instead. That gains the program nothing, since it could have returned None.
"""

from __future__ import annotations

import _ast
import os
import sys

from . import origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

_WRAPPER = "__proctor_call__"
_FUNCTIONS = type(lambda: None), type((lambda: None).__get__(0))
_BLOCKS = _ast.Try, _ast.With, _ast.AsyncWith
_catching_lines: set[int] = set()
_is_programs: dict[str, bool] = {}


def install() -> None:
    """Runs in every process, since a checker may send its functions to workers."""
    vars(sys.modules["builtins"])[_WRAPPER] = _without_exit


def compiled(source: bytes | str, name: str) -> CodeType:
    """Compiles the source with each call `f(x)` rewritten as `_without_exit(f)(x)`."""
    tree: Any = compile(source, name, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    nodes = list(_nodes(tree))
    if _may_catch_exits(os.fsencode(source)):
        for block in (node for node in nodes if isinstance(node, _BLOCKS)):
            _catching_lines.update(range(block.lineno, (block.body[-1].end_lineno or 0) + 1))
    for call in (node for node in nodes if isinstance(node, _ast.Call)):
        place = {key: getattr(call.func, key) for key in call._attributes}
        call.func = _ast.Call(_ast.Name(_WRAPPER, _ast.Load(), **place), [call.func], [], **place)
    return compile(tree, name, "exec", dont_inherit=True)


def _may_catch_exits(source: bytes) -> bool:
    words = source.translate(bytes.maketrans(b".,;()", b"     ")).split()
    helpers = [
        origins.read(path)
        for path in origins.files_in(origins.TESTS)
        if path.endswith(".py") and os.fsencode(os.path.basename(path)[:-3]) in words
    ]
    code = b"".join([source, *helpers]).replace(b"raise SystemExit", b"")
    return any(word in code for word in (b"SystemExit", b"BaseException", b"except:"))


def _nodes(top: Any) -> Iterator[Any]:
    pending = [top]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, _ast.AST):
            pending += vars(node).values()
        elif isinstance(node, list):
            pending += node


def _without_exit(function: Any) -> Any:
    if type(function) not in _FUNCTIONS or not _runs_the_program(function):
        return function

    def call(*arguments: object, **named: object) -> object:
        try:
            return function(*arguments, **named)
        except SystemExit as ending:
            author = origins.author(origins.frames_of(ending.__traceback__))
            if ending.code or author == "checker" or not _would_end_the_checker():
                raise
            return None

    return call


def _runs_the_program(function: Any) -> bool:
    if getattr(function, "__module__", None) == "runpy":
        return True
    path = function.__code__.co_filename if hasattr(function, "__code__") else "/"
    if path not in _is_programs:
        _is_programs[path] = origins.is_programs(path)
    return _is_programs[path]


def _would_end_the_checker() -> bool:
    """Returns False if the checker, or a caller such as unittest, may catch the exit."""
    for frame in origins.callers(sys._getframe()):
        if frame.f_globals is origins.MAIN:
            if frame.f_lineno in _catching_lines:
                return False
        elif frame.f_globals.get("__package__") != __package__:
            return False
    return True
