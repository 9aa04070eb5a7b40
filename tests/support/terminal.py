"""A real pseudo-terminal, and the screen that a person would see in it."""

import contextlib
import os
import re
import sys
from pathlib import Path

import pexpect
import pyte

from tests.support.command import eventually

DOWN, UP, ENTER = "\x1b[B", "\x1b[A", "\r"


class Terminal:
    def __init__(self, proctor, *argv):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "TERM": "xterm", "HOME": str(proctor.folder), "LANG": "C.UTF-8"}
        environment = os.environ | proctor.environment | variables
        self.screen = pyte.Screen(120, 50)
        self.process = pexpect.spawn(
            "env", list(argv), cwd=proctor.folder, env=environment, dimensions=(50, 120)
        )
        self.screen.write_process_input = self.process.send
        self._stream = pyte.ByteStream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, pattern):
        def shown():
            with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
                self._stream.feed(self.process.read_nonblocking(1 << 16, timeout=0.01))
            return re.search(pattern, self.text, re.M)

        try:
            return eventually(shown, seconds=30)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.text.rstrip()}") from None

    def answer(self, question, keys):
        self.wait_for(question)
        self.process.send(keys)
