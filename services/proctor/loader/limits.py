"""Size limits, which reject a file before it uses much memory or time."""

import re
from pathlib import Path

from proctor.errors import BadInput

MAX_CASES = 200_000
MAX_FILE_BYTES = 64 << 20
MAX_YAML_BYTES = 8 << 20  # the YAML parser is by far the slowest
MAX_VALUES = 4_000_000  # in a file: cells, or keys and items with aliases expanded
MAX_DEPTH = 40
MAX_REPEATS = 100_000


def check_size(size: int, file: str, most: int = MAX_FILE_BYTES) -> None:
    if size > most:
        advice = "; put so many cases in a CSV or JSONL file" if size <= MAX_FILE_BYTES else ""
        raise BadInput(f"{file}: this is over the limit of {most >> 20} MiB{advice}")


def check_count(values: int, file: str) -> None:
    if values > MAX_VALUES:
        raise BadInput(f"{file}: this is over the limit of {MAX_VALUES:,} values or cells")


def too_many_cases(location: str) -> BadInput:
    return BadInput(f"{location}: a suite can have at most {MAX_CASES:,} cases; split it")


def read_file(path: Path) -> bytes:
    check_size(path.stat().st_size, str(path))
    return path.read_bytes()


def expanded_length(pattern: str) -> int:
    """Returns a regex's length with counts such as {100} expanded, as compiling expands them."""
    sizes, last = [0], 1
    for token, count in re.findall(
        r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\s*(\d{1,18})[\d,\s]*\}|\S)", pattern
    ):
        if token == "(":
            sizes.append(0)
        elif count:
            sizes[-1] += last * max(0, int(count) - 1)
        else:
            last = sizes.pop() if token == ")" and sizes[1:] else 1
            sizes[-1] += last
    return sum(sizes)
