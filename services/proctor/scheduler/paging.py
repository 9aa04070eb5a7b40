"""The pages of listing methods, which are bounded by their count and by their size."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import sqlalchemy as sa

from proctor.errors import BadInput

MAX_PAGE_SIZE = 1000
PAGE_BYTES = 3 << 20  # many clients refuse a message over 4 MiB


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
    return max(1, sum(total <= PAGE_BYTES for total in itertools.accumulate(sizes)))


def read_page(
    connection: sa.Connection, query: sa.Select[Any], data: sa.Column[Any], size: int
) -> tuple[Sequence[Any], bool]:
    """Returns the first rows whose `data` fit a page, and whether more follow.

    It asks for their lengths first, so that no row is read in vain.
    """
    lengths = connection.scalars(
        query.with_only_columns(sa.func.length(data)).limit(size + 1)
    ).all()
    fitting = count_fitting(lengths[:size])
    return connection.execute(query.limit(fitting)).all(), len(lengths) > fitting
