"""$RUN [--timeout SECONDS] COMMAND...: runs a command in the program's sandbox.

It talks to the tester in frames: a byte for the kind, four for the length, and the data. It starts
once for each command, so it imports only what is built into Python.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import select
import sys

# From $RUN. An input frame with no data ends the input.
COMMAND, INPUT = b"c", b"i"
# From the tester. Input is sent only on request, so the tester always notices that $RUN has ended.
WANTS_INPUT, STDOUT, STDERR, EXIT = b"w", b"o", b"e", b"x"
HEAD_BYTES = 5
TIMED_OUT, CANNOT_RUN = 124, 125  # as with timeout(1)


def frame(kind: bytes, data: bytes = b"") -> bytes:
    return kind + len(data).to_bytes(HEAD_BYTES - 1, "big") + data


def take_frame(received: bytearray) -> "tuple[bytes, bytes] | None":
    """Removes and returns the first frame, or returns None if it is incomplete."""
    end = HEAD_BYTES + int.from_bytes(received[1:HEAD_BYTES], "big")
    if len(received) < end:
        return None
    kind, data = bytes(received[:1]), bytes(received[HEAD_BYTES:end])
    del received[:end]
    return kind, data


def _write(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])  # it may be non-blocking, if Node made it
        try:
            data = data[posix.write(descriptor, data) :]
        except BlockingIOError:
            continue


def main(port: str, *arguments: str) -> int:
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    tester = _socket.socket()
    tester.connect(("127.0.0.1", int(port)))
    tester.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    tester.sendall(frame(COMMAND, "\0".join(arguments).encode(errors="replace")))
    received, wants_input = bytearray(), False
    while True:
        sources = [tester.fileno(), 0] if wants_input else [tester.fileno()]
        if 0 in select.select(sources, [], [])[0]:
            tester.sendall(frame(INPUT, posix.read(0, 256 << 10)))
            wants_input = False
            continue
        if not (more := tester.recv(1 << 20)):
            _write(2, b"$RUN: the program's sandbox was lost\n")
            return CANNOT_RUN
        received += more
        while taken := take_frame(received):
            kind, data = taken
            if kind == EXIT:
                return data[0]
            if kind == WANTS_INPUT:
                wants_input = True
            else:
                _write(1 if kind == STDOUT else 2, data)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
