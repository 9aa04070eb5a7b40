"""A workspace passes through every service without being held in memory."""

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
from tests.support.leaks import no_temporary_file_left_open
from tests.support.services import embedded

MIB = 1 << 20
SECRET = "a-secret-of-24-letters-1"


@pytest.fixture(scope="module")
async def services(tmp_path_factory, new_storage):
    home = tmp_path_factory.mktemp("home")
    async with embedded(home, store_key="k" * 43 + "=", **new_storage()) as hosted:
        yield hosted


async def run_with(services, mebibytes):
    """Returns the peak memory of the extender's supervisor."""
    binary, text = (f"head -c {mebibytes // 2}M /dev/{each}" for each in ("zero", "urandom"))
    builds = f"{BUILDS}{binary} > data.bin; {text} | base64 | split -b 200K; echo $API_KEY > key"
    builder = await services.script("builder", builds)
    builder.script.variables["API_KEY"] = SECRET
    extender = await services.script("extender", f"{EXTENDS}grep VmHWM /proc/1/status")
    (trial,) = await services.trials(await services.spec([builder], [extender]))
    (attempt,) = trial.attempts
    assert (attempt.outcome, attempt.lines_charged) == (OUTCOME_PASSED, 1)
    left = await services.client.artifacts.get_files(attempt.build.workspace_digest)
    assert (left["data.bin"].size, left["key"].data) == (mebibytes // 2 * MIB, b"[hidden]\n")
    return int(re.search(r"\d+", attempt.build.stdout)[0]) << 10


async def test_memory_does_not_grow_with_the_workspace_and_no_file_stays_open(services):
    small = await run_with(services, 2)  # this also imports all that a run needs
    tracemalloc.start()
    try:
        async with no_temporary_file_left_open():
            large = await run_with(services, 96)
        _, services_peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert services_peak < 32 * MIB
    assert large - small < 32 * MIB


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
