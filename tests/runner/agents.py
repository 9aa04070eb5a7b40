"""Python agents for the tests."""

import asyncio
import dataclasses
import datetime
import errno
import json
import os
import socket
import sys
import threading
import time
from pathlib import Path


def behaves_as_told(message):
    if message == "raise":
        raise ValueError("bad day")
    if message == "exit":
        sys.exit(1)
    if message == "hang":
        time.sleep(30)
    return {"none": None, "huge": "x" * 2_000_000}.get(message, "fine")


async def behaves_as_told_async(message):
    if message == "hang":
        await asyncio.sleep(30)
    return behaves_as_told(message)


def reports(message, history, system):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {"output": f"{system} {history} {message}", "model": "gpt-5.4-mini", "usage": usage}


def needs_more(message, database):
    return message


class _Clock(threading.local):
    """It moves only when `blocks` does, and only for the thread that was blocked."""

    seconds = 0


clock = _Clock()


async def blocks(message):
    time.sleep(0.05)  # noqa: ASYNC251 (for the other calls to queue)
    clock.seconds += 1
    return "fine"


def asks_claude(message):
    import anthropic

    turns = [{"role": "user", "content": message}]
    with anthropic.Anthropic(max_retries=0) as client:
        reply = client.messages.create(model="claude-haiku-4-5", max_tokens=99, messages=turns)
    return reply.content[0].text


_has_run_short = []


def runs_short(message):
    if message == "once" and _has_run_short:
        return "fine"
    if message == "wrapped":
        raise RuntimeError("Connection error.") from OSError(errno.ENOBUFS, "")
    if message == "once":
        _has_run_short.append(message)
    raise {
        "dns": socket.gaierror(socket.EAI_AGAIN, ""),
        "thread": RuntimeError("can't start new thread"),
        "bug": OSError(errno.ENOENT, "No such file"),
    }.get(message, OSError(errno.EMFILE, ""))


async def hogs_the_loop(message):
    if message == "a":
        time.sleep(2)  # noqa: ASYNC251
    await asyncio.sleep(30)


async def is_patient(message):
    await asyncio.sleep(0.5)
    return "fine"


def tells_no_cost(_):
    return "fine"


def hides_a_cost(text):
    cost = {"model": "gpt-5.4-mini", "usage": {"input_tokens": 9, "output_tokens": 1}}
    return {"output": "fine", **(cost if text == "easy" else {})}


def yields(message):
    yield "Os"
    if message == "breaks":
        _inner({})
    yield 7 if message == "number" else "lo"


async def yields_events(message):
    yield {"type": "tool_call", "id": "1", "name": "find", "arguments": {"what": message}}
    await asyncio.sleep(0.05)
    yield {"type": "tool_result", "id": "1", "result": "Oslo"}
    yield "Oslo"
    yield {"cost_usd": 0.5}


def _inner(order):
    return order["order_id"]


@dataclasses.dataclass
class _City:
    city: str
    founded: datetime.date


def replies(message):
    """The message is the reply, as JSON."""
    print("what an agent prints must not get in the way")
    if message == "record":
        return _City("Paris", datetime.date(2000, 1, 2))
    return json.loads(message)


def remembers(message, history, session_id):
    return f"{session_id} {[turn['content'][-3:] for turn in history]} {message}"


_sessions = {}


def ends_its_process(message, session_id):
    """`once FILE` ends it only the first time."""
    said = _sessions.setdefault(session_id, [])
    said.append(message.split()[0])
    mark = Path(message.removeprefix("once "))
    if message == "always" or (message.startswith("once") and not mark.exists()):
        if message != "always":
            mark.touch()
        print("the last words", flush=True)
        os._exit(9)
    return " ".join(said)


def returns_an_object(message):
    from openai.types.chat import ChatCompletion

    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "No"},
    }
    usage = {"prompt_tokens": 1, "completion_tokens": 42, "total_tokens": 43}
    fields = {"id": "1", "created": 0, "object": "chat.completion", "model": "gpt-5.4-mini"}
    state = {}
    state["itself"] = state
    return {
        "bytes": b"42",
        "error": ValueError("no order 42"),
        "tuple": ("42", []),
        "response": ChatCompletion(choices=[choice], usage=usage, **fields),
        "cycle": {"output": "42", "state": state},
    }[message]


closed = threading.Event()


def yields_for_ever(message):
    try:
        while True:
            yield "more"
            time.sleep(0.01)
    finally:
        closed.set()


def forks_and_ends(message):
    if not os.fork():
        os.execvp("sleep", ["sleep", message])
    if not os.fork():
        time.sleep(600)
    os._exit(9)
