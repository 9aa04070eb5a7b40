"""Turns a template into a response."""

import asyncio
import functools
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import jinja2
from aiohttp import web
from google.protobuf.timestamp_pb2 import Timestamp
from yarl import URL

from proctor import labels
from proctor.errors import Denied, ProctorError
from proctor.messages import dollars, percent, state_name
from proctor.rpc.status import calling
from proctor.templating import html_environment
from proctor.web.site import CALLER, SERVER, STARTED

T = TypeVar("T")
_PAGE_SECONDS = 0.3
_MIN_WAIT_SECONDS = 0.04  # enough to fetch what is already stored


@dataclass(frozen=True)
class Later(Generic[T]):
    """A part of a page that may be slow or fail. While it has neither, the browser waits for it."""

    value: T | None = None
    error: str = ""

    @property
    def is_pending(self) -> bool:
        return self.value is None and not self.error


async def soon(request: web.Request, call: Awaitable[T]) -> Later[T]:
    """Waits only briefly, unless the address has `wait`, so that the rest of the page can show."""
    left = max(_MIN_WAIT_SECONDS, request[STARTED] + _PAGE_SECONDS - time.monotonic())
    try:
        with calling(SERVER):
            async with asyncio.timeout(None if "wait" in request.query else left):
                return Later(await call)
    except TimeoutError:
        return Later()
    except Denied:
        raise
    except ProctorError as error:
        return Later(error=str(error))


def render(request: web.Request, name: str, status: int = 200, /, **shown: object) -> web.Response:
    """With `live`, the page keeps asking for itself."""
    here = request.rel_url.without_query_params("wait")
    page = (
        _environment()
        .get_template(name)
        .render(
            {"live": False} | shown,
            here=here,
            query=here.query,
            visitor=request.get(CALLER),
            pending=any(isinstance(each, Later) and each.is_pending for each in shown.values()),
        )
    )
    return web.Response(text=page, status=status, content_type="text/html")


def link(base: URL | str, **changes: object) -> str:
    """Returns an address with these parameters changed, and the empty ones removed."""
    url = URL(base).without_query_params(*changes)
    return str(url.extend_query({name: str(value) for name, value in changes.items() if value}))


def _score(value: float, top: float) -> str:
    return percent(value) if top == 1 and 0 <= value <= 1 else f"{round(value, 2):g}"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def _duration(start: Timestamp, end: Timestamp) -> str:
    minutes, seconds = divmod(max(0, (end.seconds or int(time.time())) - start.seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = html_environment([Path(__file__).with_name("templates")])
    environment.filters |= {
        "state": state_name,
        "dollars": dollars,
        "score": _score,
        "sentence": _sentence,
        "duration": _duration,
        "thousands": "{:,}".format,
    }
    environment.globals |= {"link": link, "labels": labels}
    return environment
