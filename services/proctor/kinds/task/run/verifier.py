"""Runs a step's tests, and reads the rewards that they wrote."""

import asyncio
import contextlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from proctor.display import one_line, output_tail, with_cause
from proctor.kinds.task.rewards import MAIN, is_full, scored_names
from proctor.kinds.task.run import downloads
from proctor.kinds.task.run.workplace import TESTS, VERIFIER_LOGS, Workplace
from proctor.sandboxes.output import Execution, Output
from proctor.sandboxes.sandbox import Unwritable
from proctor.v1.task_pb2 import Task, Verifier
from proctor_supervisor.archive import ArchiveError, Files, Kind

_LOG = "test-stdout.txt"
_RUN = f"{TESTS}/test.sh >{VERIFIER_LOGS}/{_LOG} 2>&1"
_REWARD_FILES = "reward.json", "reward.txt"  # the first that exists counts
_WATCH_SECONDS = 0.25
_MAX_REWARDS, _MAX_REWARD_BYTES = 1000, 1 << 20


@dataclass
class Verification:
    rewards: dict[str, float] = field(default_factory=dict)
    scored_names: list[str] = field(default_factory=list)
    problem: str = ""  # why there is no score
    is_forged: bool = False
    wrote_json: bool = False
    # reward.json overrides a reward.txt, and a process of the agent's could have written it.
    is_contested: bool = False
    out_of_memory: bool = False
    output: str = ""
    seconds: float = 0
    logs: Files = field(default_factory=dict)
    hosts: set[str] = field(default_factory=set)  # all that were asked for
    unreachable: set[str] = field(default_factory=set)
    failed_hosts: set[str] = field(default_factory=set)
    failure_messages: set[str] = field(default_factory=set)

    @property
    def score(self) -> float:
        return fmean([self.rewards[name] for name in self.scored_names] or [0])

    @property
    def is_full(self) -> bool:
        return is_full(self.score)

    @property
    def failures(self) -> set[str]:
        return self.failed_hosts | self.failure_messages

    @property
    def fell_short_in_trouble(self) -> bool:
        return not self.is_full and bool(self.problem or self.failures or self.out_of_memory)


async def verify(
    place: Workplace,
    verifier: Verifier,
    tests: list[Files],
    variables: Mapping[str, str],
    task: Task,
) -> Verification:
    sandbox, proxy = place.sandbox, place.proxy
    try:
        await place.put_tests(tests)
    except Unwritable as error:
        return Verification(problem=f"the verifier could not be put in place: {error.cause}")
    has_leftovers = (await sandbox.describe()).processes > 0
    sandbox.environment |= variables
    done = await place.bash(_RUN, verifier.phase.timeout_seconds)
    files = await _reward_files(place)
    found = Verification(seconds=done.seconds, logs=await _read(place, VERIFIER_LOGS))
    found.wrote_json, found.out_of_memory = "reward.json" in files, done.out_of_memory
    log = found.logs.get(f"verifier/{_LOG}")
    printed, kept = (log.data if log else b"") + bytes(done.stderr), Output()
    kept.add(printed)
    found.output = str(kept)
    try:
        found.rewards = _rewards(done, files)
        found.scored_names = scored_names(found.rewards, task)
    except ValueError as error:
        cause = "ran out of memory, and gave no reward" if done.out_of_memory else error
        found.problem = with_cause(f"the verifier {cause}", output_tail(found.output))
    found.hosts = {*map(str, proxy.reached), *proxy.refused}
    found.unreachable = set(proxy.unreachable)
    found.failed_hosts = await downloads.failed_hosts(proxy)
    found.failure_messages = await asyncio.to_thread(
        downloads.failure_messages, printed.decode(errors="replace")
    )
    if has_leftovers and found.score > 0:
        found.is_contested = files.keys() >= set(_REWARD_FILES)
        # The verifier has ended, so a reward that appears now comes from a process of the agent's.
        await sandbox.write(VERIFIER_LOGS, {}, replace=True, for_all=True)
        await asyncio.sleep(_WATCH_SECONDS)
        found.is_forged = bool(await _reward_files(place))
    return found


def parse_rewards(name: str, data: bytes) -> dict[str, float]:
    """Raises ValueError, whose message follows "the verifier"."""
    text = data[:_MAX_REWARD_BYTES].decode(errors="replace")
    wrong = f"wrote a {name} that holds no reward ({one_line(text, limit=80) or 'it is empty'})"
    try:
        given = json.loads(text) if name.endswith(".json") else float(text)
        named = given if isinstance(given, dict) else {MAIN: given}
        rewards = {one_line(key, limit=100): value + 0.0 for key, value in named.items()}
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(wrong) from error
    if not (0 < len(rewards) <= _MAX_REWARDS and all(map(math.isfinite, rewards.values()))):
        raise ValueError(wrong)
    return rewards


def _rewards(done: Execution, files: Files) -> dict[str, float]:
    if done.exit_code is None or done.breach:  # a reward that is there may be a provisional one
        raise ValueError(done.ending)
    for name in _REWARD_FILES:
        if name in files and files[name].kind in (Kind.FILE, Kind.EXECUTABLE):
            return parse_rewards(name, files[name].data)
    raise ValueError(f"wrote no reward, and {done.ending}")


async def _reward_files(place: Workplace) -> Files:
    found = [await _read(place, f"{VERIFIER_LOGS}/{name}") for name in _REWARD_FILES]
    return found[0] | found[1]


async def _read(place: Workplace, path: str) -> Files:
    with contextlib.suppress(ArchiveError):
        return await place.sandbox.read(path)
    return {}
