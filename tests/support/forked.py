"""Starts the server in `fork_server.py`, and commands through it."""

import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_ADDRESS = "TEST_FORK_SERVER"


def has_server():
    return _ADDRESS in os.environ


@contextlib.contextmanager
def fork_server():
    """This process, and the pytest workers that it starts, will use it."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        argv = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
        with subprocess.Popen(
            [*argv, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # a fork must find that it has no terminal
            pass_fds=[listener.fileno()],
        ):
            listener.close()
            os.environ[_ADDRESS] = f"{folder}/socket"
            yield
            del os.environ[_ADDRESS]


class Forked:
    """Like a `subprocess.Popen` in a new session, with text from its standard output."""

    def __init__(self, arguments, stderr, cwd, env):
        self.args, self.returncode, self._output = arguments, None, b""
        reading, writing = os.pipe()
        self.stdout = os.fdopen(reading)
        with socket.socket(socket.AF_UNIX) as server, Path(os.devnull).open() as nothing:
            server.connect(os.environ[_ADDRESS])
            socket.send_fds(server, [b"\0"], [nothing.fileno(), writing, stderr.fileno()])
            os.close(writing)
            server.sendall(json.dumps([arguments, str(cwd), env], default=str).encode() + b"\n")
            reports = server.makefile()
        self.pid = int(reports.readline())
        self._waiter = threading.Thread(target=self._await_status, args=[reports], daemon=True)
        self._waiter.start()

    def _await_status(self, reports):
        with reports:
            self.returncode = int(reports.readline())

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._waiter.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        while not self.stdout.closed:
            with selectors.DefaultSelector() as selector:
                selector.register(self.stdout, selectors.EVENT_READ)
                if not selector.select(timeout):
                    raise subprocess.TimeoutExpired(self.args, timeout)
            if more := self.stdout.buffer.read1():
                self._output += more
            else:
                self.stdout.close()
        self.wait(timeout)
        return self._output.decode(), None

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
