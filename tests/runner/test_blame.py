"""A web, Python or script agent pays only for its own faults, and gains nothing by an UNSCORED."""

import asyncio
import contextlib
import socket
import threading

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from proctor.runner.answering.delivery import Delivery
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from proctor.v1.scheduler_pb2 import RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.provider import Refuse, Say
from tests.support.provider.script import OUTPUT_BLOCKED
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.web import free_port
from tests.support.web_agent import WebAgent

NO_FUNDS = "Error code: 429 - {'error': {'code': 'insufficient_quota'}}"
FANS_OUT = """python3 - "$1" <<'END'
import json, os, sys, urllib.request as r
from concurrent.futures import ThreadPoolExecutor
def ask(text):
    body = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": text}]}
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    r.urlopen(r.Request(url, json.dumps(body).encode(), key | {"Content-Type": "application/json"}))
with ThreadPoolExecutor() as pool:
    refused, slow = pool.submit(ask, "refused"), pool.submit(ask, "slow")
if sys.argv[1] == "goes on":
    ask("next")
refused.result()
END
"""


@pytest.fixture(scope="module")
async def hasty(tmp_path_factory):
    """Waits one second for an agent that is away."""
    async with embedded(tmp_path_factory.mktemp("home"), SUITE_SERVICES, grace_seconds=4) as hosted:
        yield hosted


@pytest.fixture(autouse=True)
def one_try(monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)


@contextlib.asynccontextmanager
async def serving(reply):
    """`reply` gets the input and the request's number. It gives a status and a text, or None."""

    async def handle(request):
        question = (await request.json())["input"]
        server.seen.append(question)
        status, text = reply(question, len(server.seen)) or (0, "")
        if not status:
            request.transport.abort()
        return web.Response(status=status or 200, text=text, headers={"Retry-After": "999"})

    async with RawTestServer(handle) as server:
        server.seen, server.agent = [], Agent(http={"url": str(server.make_url("/"))})
        yield server


async def run(services, inputs, *agents, **more):
    cases = [{"id": text, "input": text, "expect": "fine"} for text in inputs]
    return await services.run(await services.suite(cases, agents, **more))


def verdicts(trials):
    return [(trial.outcome, trial.counts_as_zero) for trial in trials]


@pytest.mark.parametrize("away", [None, (502, "Bad Gateway"), (503, ""), (504, ""), (404, "")])
async def test_a_web_agent_that_is_briefly_away_is_asked_again(hasty, away):
    async with serving(lambda _, number: away if 3 <= number < 12 else (200, "fine")) as server:
        _, trials = await run(hasty, "abcdefghij", server.agent)
    assert verdicts(trials) == [(PASSED, False)] * 10


async def test_the_first_request_after_a_refusal_is_not_a_case(hasty, monkeypatch):
    seen, port = [], free_port()

    async def handle(request):
        seen.append((await request.json())["input"])
        if len(seen) == 1:
            listener.close()
        return web.Response(text="fine", headers={"Connection": "close"})

    async def pause(*arguments, original=Delivery._pause):
        is_due.set()
        await original(*arguments)

    def listen():
        return asyncio.get_running_loop().create_server(web.Server(handle), "127.0.0.1", port)

    monkeypatch.setattr(Delivery, "_pause", pause)
    listener, is_due = await listen(), asyncio.Event()
    agent = Agent(http={"url": f"http://127.0.0.1:{port}/"})
    running = asyncio.create_task(run(hasty, "ab", agent, concurrency=1))
    await is_due.wait()
    with contextlib.closing(await listen()):
        _, trials = await running
    assert verdicts(trials) == [(PASSED, False)] * 2
    assert seen == ["a", "Hello", "b"]


async def test_a_balancer_with_a_dead_replica_fails_no_case(hasty):
    async with serving(lambda _, number: (200, "fine") if number % 2 else (502, "")) as server:
        _, trials = await run(hasty, "abc", server.agent, concurrency=1)
    assert verdicts(trials) == [(PASSED, False)] * 3


@pytest.mark.parametrize(("reply", "asked"), [(None, 6), ((503, ""), 6), ((500, ""), 1)])
async def test_a_case_that_always_breaks_the_agent_fails(hasty, reply, asked):
    async with serving(lambda text, _: (200, "fine") if text in "ac" else reply) as server:
        _, trials = await run(hasty, "abc", server.agent, concurrency=1)
    assert [trial.outcome for trial in trials] == [PASSED, FAILED, PASSED]
    assert server.seen.count("b") == asked


async def test_a_case_that_has_its_answer_is_not_sent_again(hasty):
    async with serving(lambda text, _: None if text == "b" else (200, "fine")) as server:
        _, trials = await run(hasty, "abc", server.agent, concurrency=1)
    assert [trial.outcome for trial in trials] == [PASSED, FAILED, PASSED]
    assert [text for text in server.seen if text not in ("b", "Hello")] == ["a", "c"]


async def test_an_agent_that_dies_is_told_what_it_was_working_on(hasty):
    async def handle(request):
        if (await request.json())["input"] == "b":
            listener.close()
            request.transport.abort()
        return web.Response(text="fine", headers={"Connection": "close"})

    port, loop = free_port(), asyncio.get_running_loop()
    listener = await loop.create_server(web.Server(handle), "127.0.0.1", port)
    agent = Agent(http={"url": f"http://127.0.0.1:{port}/"})
    ended, trials = await run(hasty, "abc", agent, concurrency=1)
    assert (ended.state, verdicts(trials)) == (RUN_STATE_MISCONFIGURED, [(PASSED, False)])
    assert ended.reason.endswith("It went down while working on 'b'")


async def test_a_case_that_crashes_the_agent_fails_and_its_neighbours_do_not(services):
    with WebAgent(seconds=0.1) as agent:
        _, trials = await run(services, [*"abc", "crash", *"def"], Agent(http={"url": agent.url}))
    assert [trial.case_id for trial in trials if trial.outcome != PASSED] == ["crash"]
    assert trials[3].outcome == FAILED


async def test_an_agent_that_stays_away_stops_the_run_and_retry_goes_on(hasty):
    is_up = False
    async with serving(lambda _, n: (200, "fine") if n < 3 or is_up else (502, "")) as server:
        ended, trials = await run(hasty, "abcde", server.agent, concurrency=1)
        assert (ended.state, verdicts(trials)) == (RUN_STATE_MISCONFIGURED, [(PASSED, False)] * 2)
        assert "has been down for 1 s: it answered 502" in ended.reason
        is_up, server.seen[:] = True, []
        _, trials = await hasty.finish(
            await hasty.client.retry_run(RetryRunRequest(run_id=ended.id))
        )
    assert (verdicts(trials), server.seen) == ([(PASSED, False)] * 5, [*"cde"])


async def test_a_connect_that_hangs_is_not_a_slow_answer(hasty, monkeypatch):
    monkeypatch.setattr("proctor.runner.answering.http._CONNECT_SECONDS", 1.2)
    # Proctor's checks that the port answers fill its queue, and then the kernel ignores callers.
    with socket.create_server(("127.0.0.1", 0), backlog=1) as full:
        agent = Agent(http={"url": f"http://127.0.0.1:{full.getsockname()[1]}/"})
        ended, trials = await run(hasty, "a", agent, timeout_seconds=1)
    assert (ended.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert "cannot be reached" in ended.reason


@pytest.mark.parametrize("reply", [(429, "slow down"), (500, NO_FUNDS), (429, NO_FUNDS)])
async def test_a_web_agent_cannot_dodge_a_case(hasty, reply):
    async with serving(lambda text, _: reply if text == "b" else (200, "fine")) as server:
        _, trials = await run(hasty, "bac", server.agent, concurrency=1)
    assert verdicts(trials) == [(UNSCORED, True), (PASSED, False), (PASSED, False)]


async def test_a_web_agent_whose_account_is_empty_stops_the_run(hasty):
    async with serving(lambda _, n: (200, "fine") if n < 2 else (500, NO_FUNDS)) as server:
        ended, trials = await run(hasty, "abc", server.agent, concurrency=1)
    assert (ended.state, verdicts(trials)) == (RUN_STATE_MISCONFIGURED, [(PASSED, False)])
    assert "can spend no more" in ended.reason


def python(function, name=""):
    return Agent(name=name, python={"module": "tests.runner.agents", "function": function})


async def test_a_python_agent_is_not_failed_for_what_the_machine_lacks(hasty):
    inputs = ["once", "files", "dns", "thread", "wrapped", "bug"]
    _, trials = await run(hasty, inputs, python("runs_short"))
    assert verdicts(trials) == [(PASSED, False), *[(UNSCORED, True)] * 4, (FAILED, False)]


async def test_blocking_the_loop_costs_only_the_agent_that_does_it(hasty):
    agents = python("hogs_the_loop", "hog"), python("is_patient", "other")
    _, trials = await run(hasty, "ab", *agents, timeout_seconds=1)
    assert verdicts(t for t in trials if t.agent == "other") == [(UNSCORED, False)] * 2
    assert {(FAILED, False), (UNSCORED, True)} >= {*verdicts(t for t in trials if t.agent == "hog")}
    await asyncio.sleep(1)  # for the loop that all tests share


async def test_a_script_gains_nothing_by_an_excuse(hasty):
    script = """case "$1" in
      absent) no-such-program;;
      refused) python3 -c 'import urllib.request as r; r.urlopen("http://api.invalid")';;
      files) ulimit -n 4; python3 -c 'import os; os.pipe()';;
    esac"""
    _, trials = await run(hasty, ["absent", "refused", "files"], await hasty.script("a", script))
    assert verdicts(trials) == [(UNSCORED, True)] * 3


@pytest.mark.parametrize(
    ("refusal", "counts_as_zero"),
    [(OUTPUT_BLOCKED, True), (Refuse(500, "Down", {"retry-after": "0"}), False)],
)
@pytest.mark.parametrize("then", ["gives up", "goes on"])
async def test_a_call_that_ends_later_does_not_hide_why_a_script_gave_up(
    provider, with_models, refusal, counts_as_zero, then
):
    both_sent, refused = threading.Event(), threading.Event()

    def reply(request):
        if request.prompt == "refused":
            both_sent.wait(30)
            refused.set()
            return refusal
        both_sent.set()
        refused.wait(30)
        return Say(delay=1)

    provider.otherwise = reply
    _, trials = await run(with_models, [then], await with_models.script("a", FANS_OUT))
    assert verdicts(trials) == [
        (FAILED, False) if then == "goes on" else (UNSCORED, counts_as_zero)
    ]
