import asyncio
import signal
import socket
import sys

from proctor.sandboxes.kubernetes import probes


async def test_only_a_supervisor_that_is_reached_and_silent_is_frozen(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    argv = [sys.executable, "-m", "proctor_supervisor", tmp_path, f"{host}:{port}", "0", "--in-pod"]

    def is_frozen():
        return probes.is_frozen(f"{host}:{port}", lambda: probes.knock(host, port))

    supervisor = await asyncio.create_subprocess_exec(*argv, stdout=asyncio.subprocess.PIPE)
    try:
        assert await supervisor.stdout.readline() == b"ready\n"
        assert not await is_frozen()
        monkeypatch.setattr(probes, "_ANSWER_SECONDS", 2)
        supervisor.send_signal(signal.SIGSTOP)
        assert await is_frozen()
    finally:
        supervisor.kill()
        await supervisor.wait()
    assert not await is_frozen()
