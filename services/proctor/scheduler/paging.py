"""The page size and the position that a listing method was asked for."""

import itertools
from collections.abc import Iterable
from typing import Protocol

from proctor.errors import BadInput

MAX_PAGE_SIZE = 1000
_PAGE_BYTES = 3 << 20  # many clients refuse a message over 4 MiB


class ListRequest(Protocol):
    page_size: int
    page_token: str


def page_of(request: ListRequest) -> tuple[int, int]:
    token = request.page_token or "0"
    if not (token.isascii() and token.isdigit() and len(token) < 10):
        raise BadInput("this page token is not from this method", field="page_token")
    if request.page_size < 0:
        raise BadInput("the page size cannot be negative", field="page_size")
    return min(request.page_size or 50, MAX_PAGE_SIZE), int(token)


def count_fitting(sizes: Iterable[int]) -> int:
    """Returns how many items of these sizes go on a page. The first always does."""
    return max(1, sum(total <= _PAGE_BYTES for total in itertools.accumulate(sizes)))
