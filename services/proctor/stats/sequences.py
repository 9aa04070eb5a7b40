"""Sequences of trials for runs that are too large to hold parsed.

A parsed trial takes a kilobyte or more, and any part of it keeps all of it alive. So code that may
meet a large run reads one trial at a time, and keeps positions or figures rather than trials.
"""

import abc
import itertools
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, overload

from proctor.v1.trial_pb2 import Trial

_BATCH = 500


class _Trials(Sequence[Trial]):
    @abc.abstractmethod
    def _at(self, position: int) -> Trial: ...

    @overload
    def __getitem__(self, position: int) -> Trial: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[Trial]: ...
    def __getitem__(self, position: int | slice) -> Trial | Sequence[Trial]:
        if isinstance(position, slice):
            return Selection(self, range(len(self))[position])
        return self._at(position)


class Packed(_Trials):
    """Holds trials in their binary form. Each read gives a new copy."""

    def __init__(self) -> None:
        self._data: list[bytes] = []

    def append(self, trial: Trial) -> None:
        self._data.append(trial.SerializeToString())

    def __setitem__(self, position: int, trial: Trial) -> None:
        self._data[position] = trial.SerializeToString()

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Trial]:
        return map(Trial.FromString, self._data)

    def _at(self, position: int) -> Trial:
        return Trial.FromString(self._data[position])


class Selection(_Trials):
    """The trials at some positions of a sequence, each passed through `adjust` as it is read."""

    def __init__(
        self,
        trials: Sequence[Trial],
        positions: Iterable[int],
        adjust: Callable[[Trial], Trial] | None = None,
    ) -> None:
        self._trials, self._positions, self._adjust = trials, array("i", positions), adjust

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Trial]:
        trials = map(self._trials.__getitem__, self._positions)
        return map(self._adjust, trials) if self._adjust else trials

    def _at(self, position: int) -> Trial:
        trial = self._trials[self._positions[position]]
        return self._adjust(trial) if self._adjust else trial


def of_agent(trials: Sequence[Trial], agent: str) -> Sequence[Trial]:
    return Selection(trials, (at for at, trial in enumerate(trials) if trial.agent == agent))


def by_agent(trials: Sequence[Trial], agents: Iterable[str]) -> dict[str, Sequence[Trial]]:
    """Lists `agents` first, even those that have no trial."""
    positions = {agent: array("i") for agent in agents}
    for at, trial in enumerate(trials):
        if (agent := trial.agent) not in positions:
            positions[agent] = array("i")
        positions[agent].append(at)
    return {
        agent: trials if len(own) == len(trials) else Selection(trials, own)
        for agent, own in positions.items()
    }


def in_order(trials: Sequence[Trial], key: Callable[[Trial], Any]) -> Sequence[Trial]:
    keys = list(map(key, trials))
    return Selection(trials, sorted(range(len(keys)), key=keys.__getitem__))


def batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    rest = iter(trials)
    while batch := list(itertools.islice(rest, _BATCH)):
        yield batch


def known(trials: Iterable[Trial], figure: str) -> list[float]:
    return [getattr(trial, figure) for trial in trials if trial.HasField(figure)]  # type: ignore[arg-type]


class Columns:
    """The outcomes and some figures of trials, read in one pass."""

    def __init__(
        self, trials: Iterable[Trial], figures: Iterable[str], unit: Callable[[Trial], Hashable]
    ) -> None:
        self.units: list[Hashable] = []
        self.outcomes = array("i")
        self.values = {figure: array("d") for figure in figures}  # those that are known
        self._positions = {figure: array("i") for figure in self.values}
        for at, trial in enumerate(trials):
            self.units.append(unit(trial))
            self.outcomes.append(trial.outcome)
            for figure, values in self.values.items():
                if trial.HasField(figure):  # type: ignore[arg-type]
                    values.append(getattr(trial, figure))
                    self._positions[figure].append(at)

    def by_unit(self, figure: str) -> Iterator[tuple[Hashable, float]]:
        units = map(self.units.__getitem__, self._positions[figure])
        return zip(units, self.values[figure], strict=True)
