"""What a benchmark kind may use when it runs agents."""

from dataclasses import dataclass

from proctor.models.providers import Providers
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import Steps
from proctor.sandboxes.network import Sandboxes
from proctor.settings import Settings


@dataclass(frozen=True)
class RunnerContext:
    settings: Settings
    sandboxes: Sandboxes
    providers: Providers
    artifacts: Artifacts
    steps: Steps
