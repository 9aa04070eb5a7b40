"""Counts tokens with tiktoken, which is never left to download its vocabulary: that can hang."""

import functools
import hashlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

# o200k_base, under the name that tiktoken's cache gives it.
_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"
_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_LONGEST_PIECE = 20_000  # the tokenizer is slow on one endless word


def vocabulary() -> Path | None:
    folders = os.environ.get("TIKTOKEN_CACHE_DIR"), Path(sys.prefix, "share/tiktoken")
    for path in (Path(folder, _FILE) for folder in folders if folder):
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == _SHA256:
            return path
    return None


def count(text: str) -> int | None:
    """None if the vocabulary is not installed."""
    if not (encoding := _encoding()):
        return None
    pieces = (text[at : at + _LONGEST_PIECE] for at in range(0, len(text), _LONGEST_PIECE))
    return sum(len(encoding.encode(piece, disallowed_special=())) for piece in pieces)


@functools.cache
def _encoding() -> "tiktoken.Encoding | None":
    if not (path := vocabulary()):
        return None
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = str(path.parent)
    return tiktoken.get_encoding("o200k_base")
