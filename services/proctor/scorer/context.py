"""What a benchmark kind may use when it scores."""

from dataclasses import dataclass

from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import Steps
from proctor.scorer.judge import Judge


@dataclass(frozen=True)
class ScorerContext:
    artifacts: Artifacts
    judge: Judge
    accounts: Accounts
    steps: Steps
