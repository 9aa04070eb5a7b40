"""Lets a checker exit with 0 only if it has given a sign that it reached its own end.

The checker runs in a forked child. The parent waits for it, and turns a 0 without the sign into a
1. So it does not matter how the program has ended the process.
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
_PASSED_ON = "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"
_PR_SET_PDEATHSIG = 1
_MAY_EXIT = "PROCTOR_PROGRAM_MAY_EXIT"
_EARLY = b"\nProctor: the program ended the checker before it had finished\n"
_has_begun = False


class _Sign:
    """A byte of memory that parent and child share, since a checker may close its descriptors."""

    def __init__(self) -> None:
        self._memory = _standard_module("mmap").mmap(-1, 1)
        self.giver = 0

    def give(self) -> None:
        if os.getpid() == self.giver and not runners.objections:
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
    os.environ[_MAY_EXIT] = "1"  # what the checker starts, it judges for itself
    sign = _fork()
    _sign_the_checkers_own_exits(sign)
    runners.prepare(runner)
    source = _source(kind, target)
    try:
        _run_main(kind, target, source)
    except SystemExit as ending:
        frames = origins.frames_of(ending.__traceback__)
        is_own = origins.author(frames) != "program" or _only_imports(source)
        if is_own and not ending.code:
            sign.give()
        raise
    else:
        sign.give()
    finally:
        sign.giver = 0  # too late for what the program has left to run at exit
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
    """Whether it is just `import app`, which leaves nothing to check."""
    words = os.fsdecode(source).split()
    return len(words) == 2 and words[0] == "import" and words[1].isidentifier()


def _sign_the_checkers_own_exits(sign: _Sign) -> None:
    def signing(function: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
        def call(*arguments: object, **named: object) -> NoReturn:
            if origins.author(origins.callers(sys._getframe(1))) == "checker":
                sign.give()
            function(*arguments, **named)

        return call

    for name in ("_exit", "execv", "execve"):
        setattr(os, name, signing(getattr(os, name)))


def _fork() -> _Sign:
    """Returns only in the child."""
    sign = _Sign()
    if child := os.fork():
        _wait_for(child, sign)
    sign.giver = os.getpid()
    if sys.platform == "linux":  # a checker that is killed must not live on
        _standard_module("ctypes").CDLL(None).prctl(_PR_SET_PDEATHSIG, _signal.SIGKILL)
    return sign


def _wait_for(child: int, sign: _Sign) -> NoReturn:
    for name in _PASSED_ON:
        _signal.signal(getattr(_signal, name), lambda number, _: os.kill(child, number))
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        os._exit(128 + os.WTERMSIG(status))
    if status == 0 and not sign:
        os.write(2, _EARLY)
        os._exit(1)
    os._exit(os.WEXITSTATUS(status))


def _standard_module(name: str) -> Any:
    """Leaves no trace, since the program may have modules with the names that this one imports."""
    path, loaded = sys.path, set(sys.modules)
    sys.path = [folder for folder in path if not origins.is_programs(folder)]
    try:
        return __import__(name)
    finally:
        sys.path = path
        for added in sys.modules.keys() - loaded:
            del sys.modules[added]
