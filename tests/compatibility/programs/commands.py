"""Runs a command for each line of input. Starting Python for each would take most of the time."""

import contextlib
import io
import json
import sys

from proctor.cli.main import main


def run(arguments):
    sys.argv, status = ["proctor", *arguments], 0
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
        try:
            main()
        except SystemExit as ended:
            status = ended.code or 0
    return status, *(stream.buffer.getvalue().decode() for stream in streams)


for line in sys.stdin:
    print(json.dumps(run(json.loads(line))), flush=True)
