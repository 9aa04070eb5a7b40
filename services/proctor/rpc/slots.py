"""Shares a worker's capacity fairly among runs, whichever schedulers they belong to."""

import itertools
import time
from collections import Counter
from collections.abc import Iterable

from proctor.errors import Full

_SAVED_SECONDS = 1


class FairSlots:
    """Gives a free slot to the waiting run that holds the fewest. Tied runs take turns."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._held: Counter[str] = Counter()
        self._waiting_until: dict[str, float] = {}
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    @property
    def taken(self) -> int:
        return self._held.total()

    def expect(self, run_ids: Iterable[str]) -> None:
        self._waiting_until = {run: self._waiting_until[run] for run in self._waiting()}
        self._waiting_until |= dict.fromkeys(run_ids, time.monotonic() + _SAVED_SECONDS)
        for run in self._last_turn.keys() - self._waiting_until.keys() - self._held.keys():
            del self._last_turn[run]

    def take(self, run_id: str) -> None:
        if (free := self.capacity - self.taken) <= 0:
            raise Full(f"this worker is running {self.capacity} steps already")
        if sum(self._rank(other) < self._rank(run_id) for other in self._waiting()) >= free:
            raise Full("it is another run's turn on this worker")
        self._held[run_id] += 1
        self._last_turn[run_id] = next(self._turns)

    def release(self, run_id: str) -> None:
        self._held -= Counter([run_id])

    def _waiting(self) -> list[str]:
        return [run for run, until in self._waiting_until.items() if until > time.monotonic()]

    def _rank(self, run_id: str) -> tuple[int, int]:
        return self._held[run_id], self._last_turn.get(run_id, 0)
