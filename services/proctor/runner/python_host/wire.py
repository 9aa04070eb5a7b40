"""Takes requests from standard input and answers on standard output, a line of JSON each."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from collections.abc import Iterator
from typing import Any


class Wire:
    def __init__(self) -> None:
        # The user's code may print or read input, so the two streams are taken out of its way.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        # A forked child must not keep the output open, or a crash would go unnoticed.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, self._output.fileno(), False))
        self._writing = threading.Lock()
        self._requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while True:
            yield self._requests.get()

    def answer(self, request: dict[str, Any], response: dict[str, Any]) -> None:
        line = json.dumps({**response, "id": request["id"]}).encode() + b"\n"
        with self._writing:
            sys.stdout.flush()
            self._output.write(line)
            self._output.flush()

    def _read(self) -> None:
        for line in self._input:
            self._requests.put(json.loads(line))
        os._exit(0)  # Proctor has gone, so end even if the user's code hangs
