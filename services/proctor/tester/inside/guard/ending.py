"""Lets a checker exit with 0 only if it has set a flag to show that it ran to completion.

The checker runs in a forked child. The parent waits for it, and turns status 0 into 1 if the flag
is not set. So it does not matter how the program has ended the process.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import calls, origins, runners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_RUN_EVENTS = {f"cpython.run_{what}" for what in ("file", "module", "command", "stdin")}
_FORWARDED_SIGNALS = "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"
_PR_SET_PDEATHSIG = 1
_MAY_EXIT = "PROCTOR_PROGRAM_MAY_EXIT"
_EARLY = b"\nProctor: the program ended the checker before it had finished\n"
_has_begun = False


class _CompletionFlag:
    """A byte of memory that parent and child share, since a checker may close its descriptors."""

    def __init__(self) -> None:
        self._memory = _standard_module("mmap").mmap(-1, 1)
        self.owner_pid = 0

    def mark(self) -> None:
        if os.getpid() == self.owner_pid and not runners.objections:
            self._memory[0] = 1

    def __bool__(self) -> bool:
        return bool(self._memory[0])


def take_over_a_checker(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook. Python raises one of these events just before it runs the main code."""
    global _has_begun
    if event not in _RUN_EVENTS or _has_begun:
        return
    _has_begun = True
    kind, target = event.rpartition("_")[2], str(arguments[0]) if arguments else ""
    runner = runners.named(kind, target)
    if not runner and (_MAY_EXIT in os.environ or not _is_checker(kind, target)):
        return
    os.environ[_MAY_EXIT] = "1"  # the checker itself judges the processes that it starts
    flag = _fork()
    _mark_the_checkers_own_exits(flag)
    runners.prepare(runner)
    source = _source(kind, target)
    try:
        _run_main(kind, target, source)
    except SystemExit as ending:
        frames = origins.frames_of(ending.__traceback__)
        is_own = origins.author(frames) != "program" or _only_imports(source)
        if is_own and not ending.code:
            flag.mark()
        raise
    else:
        flag.mark()
    finally:
        flag.owner_pid = 0  # the program's exit handlers must not set the flag
    raise SystemExit  # or Python would run the main code again


take_over_a_checker.__cantrace__ = True  # type: ignore[attr-defined]  # for coverage and debuggers


def _is_checker(kind: str, target: str) -> bool:
    scripts = origins.read(os.path.join(origins.PACKAGE, "scripts"))
    if kind == "command":
        return os.fsencode(max(target.strip().splitlines() or [""], key=len)) in scripts
    if kind == "stdin":
        return b"<<" in scripts
    if kind == "module":
        paths = (os.path.join(folder, *target.split(".")) + ".py" for folder in sys.path)
        return origins.is_checkers(next(filter(os.path.exists, paths), "/"))
    return not target.endswith(".pyc") and origins.is_checkers(target)


def _source(kind: str, target: str) -> bytes | str:
    if kind == "stdin":
        return sys.stdin.buffer.read()
    return origins.read(target) if kind == "file" else target if kind == "command" else ""


def _run_main(kind: str, target: str, source: bytes | str) -> None:
    namespace = origins.MAIN
    if kind == "module":
        __import__("runpy")._run_module_as_main(target)
        return
    if kind == "file":
        namespace.update(__file__=target, __cached__=None)
    name = {"file": target, "command": "<string>", "stdin": "<stdin>"}[kind]
    exec(calls.compiled(source, name), namespace)


def _only_imports(source: bytes | str) -> bool:
    """Whether the source is just `import app`, which leaves nothing to check."""
    words = os.fsdecode(source).split()
    return len(words) == 2 and words[0] == "import" and words[1].isidentifier()


def _mark_the_checkers_own_exits(flag: _CompletionFlag) -> None:
    def marking(function: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
        def call(*arguments: object, **named: object) -> NoReturn:
            if origins.author(origins.callers(sys._getframe(1))) == "checker":
                flag.mark()
            function(*arguments, **named)

        return call

    for name in ("_exit", "execv", "execve"):
        setattr(os, name, marking(getattr(os, name)))


def _fork() -> _CompletionFlag:
    """Returns only in the child."""
    flag = _CompletionFlag()
    if child := os.fork():
        _wait_for(child, flag)
    flag.owner_pid = os.getpid()
    if sys.platform == "linux":  # a checker that is killed must not live on
        _standard_module("ctypes").CDLL(None).prctl(_PR_SET_PDEATHSIG, _signal.SIGKILL)
    return flag


def _wait_for(child: int, flag: _CompletionFlag) -> NoReturn:
    for name in _FORWARDED_SIGNALS:
        _signal.signal(getattr(_signal, name), lambda number, _: os.kill(child, number))
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        os._exit(128 + os.WTERMSIG(status))
    if status == 0 and not flag:
        os.write(2, _EARLY)
        os._exit(1)
    os._exit(os.WEXITSTATUS(status))


def _standard_module(name: str) -> Any:
    """Imports a standard module, and restores `sys.modules` afterwards.

    The program may have its own modules with the same names as those that the import loads.
    """
    path, loaded = sys.path, set(sys.modules)
    sys.path = [folder for folder in path if not origins.is_programs(folder)]
    try:
        return __import__(name)
    finally:
        sys.path = path
        for added in sys.modules.keys() - loaded:
            del sys.modules[added]
