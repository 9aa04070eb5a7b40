"""Reads the files that a command names besides its benchmark."""

import contextlib
from collections.abc import Iterator

from proctor.cli import process
from proctor.loader.encoding import decoding


@contextlib.contextmanager
def reading_files(encoding: str | None) -> Iterator[None]:
    """Sets the encoding for files outside the benchmark, such as agent files.

    A guessed encoding is printed here, because no report mentions these files.
    """
    with decoding(encoding or "") as decoded:
        yield
    for note in decoded.guesses.values():
        process.print_stderr(note)
