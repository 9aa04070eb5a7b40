import asyncio
import signal
import subprocess
import sys
import time

import pytest

from proctor_supervisor import awake

# It stops itself, so the pause is sure to fall inside the limit.
STOPS_ITSELF = """
import asyncio, os, signal, time
from proctor_supervisor import awake

async def main():
    began, started = time.monotonic(), awake.now()
    async with awake.timeout(1):
        print(flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        await asyncio.sleep(0.01)
    counted, passed = awake.now() - started, time.monotonic() - began
    print(passed - counted > 1, awake.paused_seconds() > 1)

asyncio.run(main())
"""


def test_a_pause_longer_than_the_limit_does_not_use_it_up():
    with subprocess.Popen([sys.executable, "-c", STOPS_ITSELF], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(1.6)
        child.send_signal(signal.SIGCONT)
        assert child.stdout.read() == b"True True\n"


async def test_a_limit_still_ends_what_takes_too_long():
    with pytest.raises(TimeoutError):
        async with awake.timeout(0.01) as limit:
            await asyncio.Event().wait()
    assert limit.expired()


async def test_what_came_while_our_loop_was_blocked_is_not_late():
    async with awake.timeout(0.05) as limit:
        time.sleep(0.7)  # noqa: ASYNC251
        await asyncio.sleep(0.01)
    assert not limit.expired()


def test_work_that_holds_the_gil_is_not_a_pause():
    started, cpu = awake.now(), time.process_time()
    sum(range(60_000_000))
    assert awake.now() - started >= 0.9 * (time.process_time() - cpu)
