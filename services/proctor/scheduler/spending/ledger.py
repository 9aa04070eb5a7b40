"""What one step has cost, over all the times that it was started."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from proctor.scheduler.dispatch.placement import Tell
from proctor.scheduler.storage.writes import Record


@dataclass
class Tab:
    step: str
    tell: Tell
    write: Callable[[Record], Awaitable[None]]
    recorded: dict[str, float] = field(default_factory=dict)  # dollars, by start
    latest_start: str = ""

    @property
    def total(self) -> float:
        return sum(self.recorded.values())

    async def charge(self, start_id: str, usd: float) -> None:
        """`usd` is all that this start has spent, so it is safe to repeat."""
        self.latest_start = start_id
        if (more := usd - self.recorded.setdefault(start_id, 0)) > 0:
            self.recorded[start_id] = usd
            await self.write(Record(spent_usd=more, charges=[(self.step, start_id, more)]))
