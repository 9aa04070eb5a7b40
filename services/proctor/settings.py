"""The settings of a process. Its operator chooses them, and a run's submitter cannot."""

import contextlib
import getpass
import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from proctor.errors import BadInput

SERVICES = "scheduler", "runner", "tester", "scorer", "reporter"
WORKERS = "runner", "tester", "scorer"
MAX_ARGUMENT_BYTES = 120 << 10  # Linux limits one argument or variable to 128 KiB
MAX_STATE_BYTES = 1 << 20  # each trial stores the state of its tools
DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_PORT = 3000
DEFAULT_INSTALL = "npm install"
DEFAULT_START = "npm run start -- --port $PORT"
IMAGE_BUILD_SECONDS = 1800  # for a challenge's image
_PACKAGE = Path(__file__).resolve().parent


def home_folder() -> Path:
    given = os.environ.get("PROCTOR_HOME")
    return Path(given).expanduser().resolve() if given else platformdirs.user_data_path("proctor")


def login_name() -> str:
    """The default author of reviews, where there are no access tokens."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "anonymous"


def bundled_folder() -> Path:
    return _shipped("bundled", "benchmarks")


def bundled_agents() -> Path:
    return _shipped("bundled_agents", "agents")


def bundled_image() -> Path:
    return _shipped("bundled_image", "sandbox")


def _shipped(in_package: str, in_checkout: str) -> Path:
    installed = _PACKAGE / in_package
    return installed if installed.is_dir() else _PACKAGE.parents[1] / in_checkout


def _text(variable: str, default: str = "", *, secret: bool = False) -> Any:
    return field(
        default_factory=lambda: os.environ.get(variable, "").strip() or default, repr=not secret
    )


def _words(variable: str) -> Any:
    return field(default_factory=lambda: tuple(os.getenv(variable, "").replace(",", " ").split()))


def _number(variable: str, default: float, kind: type = float, *, zero: bool = False) -> Any:
    def read() -> object:
        given = os.environ.get(variable) or str(default)
        with contextlib.suppress(ValueError):
            if 0 < (number := kind(given)) < math.inf or (zero and number == 0):
                return number
        what = "a positive whole number" if kind is int else "a positive number"
        or_zero = " or 0" if zero else ""
        raise BadInput(f"{variable} must be {what}{or_zero}, not '{given}'")

    return field(default_factory=read)


def _switch(variable: str) -> Any:
    def read() -> bool:
        if (given := os.environ.get(variable) or "false").lower() not in ("true", "false"):
            raise BadInput(f"{variable} must be true or false, not '{given}'")
        return given.lower() == "true"

    return field(default_factory=read)


@dataclass(frozen=True)
class PodSettings:
    """The settings of the `kubernetes` sandbox backend."""

    namespace: str = _text("PROCTOR_POD_NAMESPACE", "proctor-sandboxes")
    image: str = _text("PROCTOR_POD_IMAGE", "localhost/proctor-sandbox:dev")
    pull_secrets: tuple[str, ...] = _words("PROCTOR_POD_PULL_SECRETS")
    runtime_class: str = _text("PROCTOR_POD_RUNTIME_CLASS")
    node_selector: tuple[str, ...] = _words("PROCTOR_POD_NODE_SELECTOR")
    tolerations: tuple[str, ...] = _words("PROCTOR_POD_TOLERATIONS")
    requests: tuple[str, ...] = _words("PROCTOR_POD_REQUESTS")
    limits: tuple[str, ...] = _words("PROCTOR_POD_LIMITS")
    deadline_seconds: int = _number("PROCTOR_POD_DEADLINE_SECONDS", 6 * 3600, int)
    open_network: bool = _switch("PROCTOR_POD_ALLOW_OPEN_NETWORK")
    # Tasks' own images run as root, so they run only if the operator names both of these.
    task_namespace: str = _text("PROCTOR_TASK_NAMESPACE")
    task_repository: str = _text("PROCTOR_TASK_REPOSITORY")


@dataclass(frozen=True)
class ContainerSettings:
    """The settings of the `container` sandbox backend."""

    engine: str = _text("PROCTOR_CONTAINER_ENGINE")
    image: str = _text("PROCTOR_CONTAINER_IMAGE")
    aliases: tuple[str, ...] = _words("PROCTOR_IMAGE_ALIASES")


@dataclass(frozen=True)
class Limits:
    """The resource limits of each sandbox of the `local` and `container` backends."""

    memory_mib: int = _number("PROCTOR_SANDBOX_MEMORY_MIB", 4096, int)
    disk_mib: int = _number("PROCTOR_SANDBOX_DISK_MIB", 4096, int)
    processes: int = _number("PROCTOR_SANDBOX_PROCESSES", 2048, int)


@dataclass(frozen=True)
class Tls:
    """The paths of PEM files, and the name that a peer's certificate must have."""

    certificate: str = _text("PROCTOR_TLS_CERT")
    key: str = _text("PROCTOR_TLS_KEY")
    authority: str = _text("PROCTOR_TLS_CA")
    name: str = _text("PROCTOR_TLS_NAME")


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=home_folder)
    installs: str = _text("PROCTOR_INSTALLS")
    database_url: str = _text("PROCTOR_DATABASE_URL", secret=True)
    artifacts_url: str = _text("PROCTOR_ARTIFACTS_URL")
    token: str = _text("PROCTOR_TOKEN", secret=True)
    tokens: str = _text("PROCTOR_TOKENS", secret=True)
    service_token: str = _text("PROCTOR_SERVICE_TOKEN", secret=True)
    store_key: str = _text("PROCTOR_STORE_KEY", secret=True)
    tls: Tls = field(default_factory=Tls)
    http_hosts: tuple[str, ...] = _words("PROCTOR_HTTP_HOSTS")
    runs_per_token: int = _number("PROCTOR_RUNS_PER_TOKEN", 100, int)
    retention_days: float = _number("PROCTOR_RETENTION_DAYS", 0, zero=True)
    sandbox: str = "local"
    limits: Limits = field(default_factory=Limits)
    pods: PodSettings = field(default_factory=PodSettings)
    containers: ContainerSettings = field(default_factory=ContainerSettings)
    headed: bool = False
    embedded: bool = False  # then the submitter is the operator
    allowed_hosts: tuple[str, ...] = _words("PROCTOR_ALLOWED_HOSTS")
    allowed_agents: tuple[str, ...] = _words("PROCTOR_ALLOWED_AGENTS")
    allow_installs: bool = _switch("PROCTOR_ALLOW_INSTALLS")
    allow_images: bool = _switch("PROCTOR_ALLOW_IMAGES")
    allow_public_network: bool = _switch("PROCTOR_ALLOW_PUBLIC_NETWORK")
    task_variables: tuple[str, ...] = _words("PROCTOR_TASK_VARIABLES")
    chromium: str = _text("PROCTOR_CHROMIUM")
    lease_seconds: float = _number("PROCTOR_LEASE_SECONDS", 10)
    # How long a worker keeps a step for an absent scheduler, and how long a scheduler waits for an
    # absent worker.
    grace_seconds: float = _number("PROCTOR_GRACE_SECONDS", 120)
    drain_seconds: float = _number("PROCTOR_DRAIN_SECONDS", 0, zero=True)
    model_tries: int = _number("PROCTOR_MODEL_TRIES", 5, int)
    runner_capacity: int = _number("PROCTOR_RUNNER_CAPACITY", 32, int)
    # More programs than cores would starve each other into failing their time limits.
    tester_capacity: int = _number("PROCTOR_TESTER_CAPACITY", os.cpu_count() or 1, int)

    def __post_init__(self) -> None:
        for name in ("token", "tokens", "service_token"):
            if not re.fullmatch(r"[ -~\n]*" if name == "tokens" else "[ -~]*", getattr(self, name)):
                raise BadInput(f"PROCTOR_{name.upper()} may hold only printable ASCII characters")

    @property
    def has_tokens(self) -> bool:
        return bool(self.token or self.tokens or self.service_token)

    @property
    def may_run_images(self) -> bool:
        # On Kubernetes, the operator allows images by giving them a namespace and pushing them.
        return self.embedded or self.allow_images or self.sandbox == "kubernetes"

    @property
    def installs_folder(self) -> Path:
        return Path(self.installs or self.home / "installs").expanduser().resolve()

    @property
    def private_folders(self) -> tuple[Path, ...]:
        """The folders that no sandbox may see, even if they are inside a system folder."""
        return self.home, _PACKAGE, bundled_folder()


def report_path(home: Path, run_id: str) -> Path:
    """Where the command saves a run's HTML report, which is deleted with the run."""
    return home / "reports" / f"{run_id}.html"
