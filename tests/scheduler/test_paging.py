"""Pages are bounded by size, whatever the store holds."""

import contextlib

import grpc
import pytest

from proctor import host
from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Record
from proctor.settings import Settings
from proctor.v1.browse_pb2 import ListCasesRequest
from proctor.v1.browse_pb2_grpc import BrowseServiceStub
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, Run, RunEvent, RunSpec
from proctor.v1.trial_pb2 import Trial

MIB = 1 << 20


@pytest.fixture
def settings(tmp_path, new_storage):
    return Settings(home=tmp_path, **new_storage())


@pytest.fixture
async def store(settings):
    with contextlib.closing(await open_database(settings)) as database:
        yield Store(database, lease_seconds=600)


@pytest.fixture
async def address(settings):
    async with host.embedded(settings, ["scheduler", "reporter"]) as found:
        yield found


@pytest.fixture
async def plain(address):
    """A channel with gRPC's own limit of 4 MiB."""
    async with grpc.aio.insecure_channel(address) as channel:
        yield channel


async def add_run(store, run_id, record=None, **spec):
    """Stores a run as a release did, which had no limits."""
    run = Run(id=run_id, kind="suite", spec=RunSpec(agents=[{"name": "agent"}], **spec))
    _, lease = await store.create(run, run.spec, "", "")
    await store.record(lease, record or Record())
    await store.end(lease, RUN_STATE_COMPLETED)


async def test_runs_of_any_size_are_listed(store, plain):
    for number in range(5):
        await add_run(store, f"large{number}", notes="n" * MIB)
    await add_run(store, "notes", notes="n" * 5 * MIB, labels={"team": "red"})
    await add_run(store, "paths", left_out=["p" * 200] * 30_000)
    await add_run(store, "options", judge={"name": "j", "options_json": f'"{"o" * 5 * MIB}"'})
    options, paths, notes, *large = [run async for run in AsyncClient(plain).runs()]
    assert [(run.id[-1], len(run.spec.notes), run.abridged) for run in large] == [
        (number, MIB, False) for number in "43210"
    ]
    assert (options.abridged, paths.abridged, notes.abridged) == (True, True, True)
    assert (options.spec.judge.name, options.spec.judge.options_json) == ("j", "")
    assert (notes.spec.notes[:3], notes.spec.labels) == ("nnn", {"team": "red"})


@pytest.mark.slow
async def test_runs_with_34_mb_of_notes_list_and_open_whole(store, address):
    notes = "n" * 34_000_000
    for run_id in ("one", "two"):
        await add_run(store, run_id, notes=notes)
    async with AsyncClient(open_channel(address)) as client:
        assert [run.id async for run in client.runs()] == ["two", "one"]
        assert (await client.result("one")).run.spec.notes == notes
        assert len([event async for event in client.watch("one")]) == 2
        assert (await client.delete_run("one")).run_id == "one"


async def test_a_run_too_large_for_any_message_can_be_deleted(store, plain, monkeypatch):
    monkeypatch.setattr("proctor.scheduler.service._MAX_RUN_BYTES", MIB)
    await add_run(store, "huge", notes="n" * 5 * MIB)
    assert (await AsyncClient(plain).delete_run("huge")).run_id == "huge"


async def test_trials_cases_and_activity_come_in_pages_that_fit(store, plain):
    numbers = list(range(1, 11))
    trials = [Trial(number=n, case_number=n, case_id=f"{n}" * (MIB // 2)) for n in numbers]
    progress = [{"trial": 11, "step": str(n), "message": "m" * (MIB // 2)} for n in numbers]
    await add_run(store, "a", Record([RunEvent(step_progressed=p) for p in progress], {}, trials))
    client = AsyncClient(plain)
    assert [trial async for trial in client.trials("a")] == trials
    assert [trial async for trial in client.trials("a", numbers=numbers[1:])] == trials[1:]
    cases = client._pages(BrowseServiceStub(plain).ListCases, ListCasesRequest(run_id="a"), "cases")
    assert [row.case_id async for row in cases] == [trial.case_id for trial in trials]
    latest = await client.activity("a", 11)
    assert [int(event.step_progressed.step) for event in latest] == numbers[5:]
