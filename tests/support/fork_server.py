"""Forks `python -m proctor` from a process that has imported its libraries, which takes seconds.

Each command is a real process, with its own folder, variables, signals and exit status. Proctor's
own modules are not loaded ahead, so each command still imports what it needs, in its own order.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys

# None of these may start a thread as it is imported.
_LIBRARIES = """
    aiohttp anthropic anyio genai_prices.data google.protobuf.json_format grpc httpcore2 httpx2
    jinja2 markdown_it openai playwright.async_api pygments.lexers regex rich.console ruamel.yaml
    sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite structlog typer
"""


def serve(listener):
    """Returns only in a fork, with its connection. Ends when standard input is closed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.disable()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for name in _LIBRARIES.split():  # not sooner, since many tests run no command
            importlib.import_module(name)
        gc.freeze()  # or each fork would copy the memory that its collector visits
        connection, _ = listener.accept()
        if not os.fork():
            listener.close()
            return connection
        connection.close()
    os._exit(0)


def fork_and_report(connection):
    """Returns only in the command's process. Its parent stays to send the exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with contextlib.suppress(OSError):
            connection.sendall(b"%d\n" % status)
        os._exit(0)


def become_command(connection):
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection, connection.makefile() as lines:
        sys.argv[1:], folder, variables = json.loads(lines.readline())
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        connection.sendall(b"%d\n" % os.getpid())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    sys.path.insert(0, folder)
    os.environ.clear()
    os.environ.update(variables)
    gc.enable()
    runpy.run_module("proctor", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    client = serve(socket.socket(fileno=int(sys.argv[1])))
    fork_and_report(client)
    become_command(client)
