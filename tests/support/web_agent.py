"""A web agent in a process of its own, which is started again whenever it dies."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from aiohttp import web

from tests.support.web import free_port


class WebAgent:
    def __init__(self, seconds):
        """It takes so many seconds over each answer, and the input `crash` ends its process."""
        port = free_port()
        self.url, self.seen, self.downtime = f"http://127.0.0.1:{port}/", [], 0
        self._argv = [sys.executable, "-m", __spec__.name, str(port), str(seconds)]
        self._ready, self._is_wanted = threading.Event(), True
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self):
        self._keeper.start()
        assert self._ready.wait(60)
        return self

    def __exit__(self, *_):
        self._is_wanted = False
        while self._keeper.is_alive():
            self.process.kill()
            self._keeper.join(0.1)

    def restart(self, downtime):
        self.downtime = downtime
        self.process.kill()

    def _keep(self):
        while self._is_wanted:
            self.process = subprocess.Popen(
                self._argv, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
            )
            with self.process:
                self.process.stdout.readline()
                self._ready.set()
                for line in self.process.stdout:
                    self.seen.append(line.strip())
            time.sleep(self.downtime * self._is_wanted)


async def _serve(port, seconds):
    async def answer(request):
        print(question := (await request.json())["input"], flush=True)
        # In many short sleeps, so that it is still at work after a pause.
        for _ in range(5):
            await asyncio.sleep(seconds / 5)
            if question == "crash":
                os._exit(1)
        return web.Response(text="fine")

    await asyncio.get_running_loop().create_server(
        web.Server(answer), "127.0.0.1", port, backlog=999
    )
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        asyncio.run(_serve(int(sys.argv[1]), float(sys.argv[2])))
