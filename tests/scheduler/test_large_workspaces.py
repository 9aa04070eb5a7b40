"""A workspace passes through every service without being held in memory."""

import asyncio
import gc
import os
import random
import re
import tempfile
import tracemalloc
from pathlib import Path

import pytest

from proctor.errors import BadInput, DataLoss, NotReady, OutOfRange, Unavailable
from proctor.scheduler.storage.opening import open_artifacts
from proctor.secrecy import Redactor
from proctor.settings import Settings
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED
from proctor_supervisor import archive
from proctor_supervisor.archive import Entry
from tests.support.folders import BUILDS, EXTENDS

MIB = 1 << 20
SECRET = "a-secret-of-24-letters-1"


def open_temporary_files():
    targets = (os.path.realpath(each) for each in Path("/proc/self/fd").iterdir())
    return {each for each in targets if each.endswith("(deleted)")}


async def peaks(services, mebibytes):
    """Returns the peak memory of all the services, and that of the extender's supervisor."""
    binary, text = (f"head -c {mebibytes // 2}M /dev/{each}" for each in ("zero", "urandom"))
    builds = f"{BUILDS}{binary} > data.bin; {text} | base64 | split -b 200K; echo $API_KEY > key"
    builder = await services.script("builder", builds)
    builder.script.variables["API_KEY"] = SECRET
    extender = await services.script("extender", f"{EXTENDS}grep VmHWM /proc/1/status")
    spec = await services.spec([builder], [extender])
    tracemalloc.start()
    try:
        (trial,) = await services.trials(spec)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    (attempt,) = trial.attempts
    assert (attempt.outcome, attempt.lines_charged) == (OUTCOME_PASSED, 1)
    left = await services.client.artifacts.get_files(attempt.build.workspace_digest)
    assert (left["data.bin"].size, left["key"].data) == (mebibytes // 2 * MIB, b"[hidden]\n")
    return peak, int(re.search(r"\d+", attempt.build.stdout)[0]) << 10


async def test_memory_does_not_grow_with_the_workspace_and_no_file_stays_open(services):
    already_open = open_temporary_files()
    gc.disable()  # disk space must not wait for the next collection
    try:
        small, large = await peaks(services, 20), await peaks(services, 100)
        for _ in range(200):  # the last step may still be ending
            if not (left_open := open_temporary_files() - already_open):
                break
            await asyncio.sleep(0.05)
    finally:
        gc.enable()
    assert not left_open
    assert large[0] - small[0] < 20 * MIB
    assert large[1] - small[1] < 20 * MIB


async def test_a_full_temporary_folder_is_named_and_is_not_the_agents_fault(services, monkeypatch):
    builder = await services.script("builder", f"{BUILDS}head -c 3M /dev/zero > data")
    spec = await services.spec([builder], [await services.script("extender", EXTENDS)])
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("wb"))  # noqa: SIM115
    (trial,) = await services.trials(spec)
    assert (trial.outcome, trial.counts_as_zero) == (OUTCOME_UNSCORED, False)
    assert "No space left on device. TMPDIR" in trial.reason
    with pytest.raises((NotReady, Unavailable), match="No space left on device"):
        await services.client.artifacts.put(bytes(20 * MIB))


async def test_damage_at_the_end_of_a_large_artifact_is_found_first(tmp_path, new_storage):
    artifacts = await open_artifacts(Settings(home=tmp_path, **new_storage()))
    data = os.urandom(17 * MIB)
    digest = artifacts.put(data)
    artifacts._blobs.write(f"{digest[:2]}/{digest}", Entry(data[:-1] + bytes([data[-1] ^ 1])))
    with pytest.raises(DataLoss):
        artifacts.open(digest)
    assert artifacts.get(artifacts.put(data)) == data


async def test_what_is_loaded_into_memory_has_a_smaller_limit(services, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", MIB)
    builder = await services.script("builder", "#" * 2 * MIB)
    with pytest.raises(BadInput, match="has over 1 MiB"):
        await services.client.create_run(await services.spec([builder], [builder]))
    with pytest.raises(OutOfRange, match="has over 1 MiB"):
        await services.client.artifacts.get(builder.script.script_digest, max_bytes=MIB)


async def test_what_a_killed_scheduler_half_wrote_is_removed(tmp_path):
    (folder := tmp_path / "artifacts").mkdir()
    for name in ("partial-old", "partial-recent"):
        (folder / name).touch()
    os.utime(folder / "partial-old", (0, 0))
    await open_artifacts(Settings(home=tmp_path))
    assert [each.name for each in folder.glob("partial-*")] == ["partial-recent"]


def test_a_secret_is_hidden_wherever_the_chunks_end():
    chance, censor = random.Random(1), Redactor([SECRET, "1a1a1a1a", SECRET[:16]])
    for _ in range(300):
        data = "".join(chance.choices([SECRET, SECRET[:17], "1a", "1a1a1a", " "], k=12)).encode()
        assert b"".join(censor.in_chunks(Entry(data).chunks(chance.randint(1, 40)))) == censor(data)
