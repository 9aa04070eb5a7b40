"""Tracks the cost of one step, over all the times that it was started."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from proctor.scheduler.dispatch.placement import ReportProgress
from proctor.scheduler.storage.writes import Record
from proctor.v1.trajectory_pb2 import LiveStep


@dataclass
class StepLedger:
    step: str
    report_progress: ReportProgress
    report_live: Callable[[LiveStep], Awaitable[None]]
    write: Callable[[Record], Awaitable[None]]
    recorded: dict[str, float] = field(default_factory=dict)  # dollars, by start id
    latest_start: str = ""

    @property
    def total(self) -> float:
        return sum(self.recorded.values())

    async def charge(self, start_id: str, usd: float) -> None:
        """Records a start's spend. `usd` is its running total, so a repeat adds nothing."""
        self.latest_start = start_id
        if (more := usd - self.recorded.setdefault(start_id, 0)) > 0:
            self.recorded[start_id] = usd
            await self.write(Record(spent_usd=more, charges=[(self.step, start_id, more)]))
