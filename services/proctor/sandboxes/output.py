"""What a command printed, and how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, field


class Output:
    """Keeps the start and the end of any amount of output."""

    def __init__(self, limit: int = 64 << 10) -> None:
        self._half = limit // 2
        self._kept = bytearray()
        self.dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self.dropped += excess

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        self._kept = bytearray(change(bytes(self._kept)))

    def __bytes__(self) -> bytes:
        return bytes(self._kept)

    def __str__(self) -> str:
        gap = f"\n[... {self.dropped:,} bytes left out ...]\n".encode() if self.dropped else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace")


@dataclass
class Execution:
    """One run of a command. The fields are filled in while the command runs."""

    stdout: Output = field(default_factory=Output)
    stderr: Output = field(default_factory=Output)
    exit_code: int | None = None  # stays None if the command times out
    seconds: float = 0
    out_of_memory: bool = False
    breach: str = ""  # describes the limit that the command was killed for exceeding

    @property
    def ending(self) -> str:
        if self.breach:
            return self.breach
        if self.out_of_memory and self.exit_code != 0:
            return "ran out of memory"
        if self.exit_code is None:
            return f"was stopped at its time limit, after {self.seconds:.0f} s"
        return f"exited with status {self.exit_code}"
