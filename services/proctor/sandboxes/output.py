"""What a command printed, and how it ended."""

from dataclasses import dataclass, field

_KEPT_AT_EACH_END = 32 << 10


class Output:
    """Keeps the start and the end of any amount of output."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * _KEPT_AT_EACH_END) > 0:
            del self._kept[_KEPT_AT_EACH_END : _KEPT_AT_EACH_END + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n".encode() if self._dropped else b""
        whole = self._kept[:_KEPT_AT_EACH_END] + gap + self._kept[_KEPT_AT_EACH_END:]
        return whole.decode(errors="replace")


@dataclass
class Execution:
    """Filled in while the command runs."""

    stdout: Output = field(default_factory=Output)
    stderr: Output = field(default_factory=Output)
    exit_code: int | None = None  # stays None if it runs out of time
    seconds: float = 0

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return f"was stopped at its time limit, after {self.seconds:.0f} s"
        return f"exited with status {self.exit_code}"
