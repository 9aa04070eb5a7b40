"""What the operator of a process decides. A run's submitter has no say in any of it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from proctor.errors import BadInput

SERVICES = "scheduler", "runner", "tester", "scorer", "reporter"
MAX_ARGUMENT_BYTES = 120 << 10  # Linux ends one argument or variable at 128 KiB
DEFAULT_PORT = 3000
DEFAULT_INSTALL = "npm install"
DEFAULT_START = "npm run start -- --port $PORT"
_PACKAGE = Path(__file__).resolve().parent


def home_folder() -> Path:
    given = os.environ.get("PROCTOR_HOME")
    return Path(given).expanduser().resolve() if given else platformdirs.user_data_path("proctor")


def bundled_folder() -> Path:
    """Inside an installed package, or at the top of a checkout."""
    installed = _PACKAGE / "bundled"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "benchmarks"


def _positive(variable: str, default: float) -> float:
    given = os.environ.get(variable) or str(default)
    try:
        if 0 < (number := float(given)) < float("inf"):
            return number
    except ValueError:
        pass
    raise BadInput(f"{variable} must be a positive number, not '{given}'")


def _allowed_hosts() -> tuple[str, ...]:
    return tuple(os.environ.get("PROCTOR_ALLOWED_HOSTS", "").replace(",", " ").split())


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=home_folder)
    sandbox: str = "local"
    headed: bool = False
    embedded: bool = False  # then the submitter is the operator
    allowed_hosts: tuple[str, ...] = field(default_factory=_allowed_hosts)
    chromium: str = field(default_factory=lambda: os.environ.get("PROCTOR_CHROMIUM", ""))
    lease_seconds: float = field(default_factory=lambda: _positive("PROCTOR_LEASE_SECONDS", 10))
    # How long a worker keeps a step for a scheduler that is away, and the other way round.
    grace_seconds: float = field(default_factory=lambda: _positive("PROCTOR_GRACE_SECONDS", 120))
    model_tries: int = field(default_factory=lambda: int(_positive("PROCTOR_MODEL_TRIES", 5)))
    runner_capacity: int = 32
    # More programs than cores would starve each other into failing their time limits.
    tester_capacity: int = field(default_factory=lambda: os.cpu_count() or 1)

    @property
    def private_folders(self) -> tuple[Path, ...]:
        """What no sandbox may see, even where it lies inside a system folder."""
        return self.home, _PACKAGE, bundled_folder()
