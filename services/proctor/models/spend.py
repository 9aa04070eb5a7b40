"""Adds up the cost of calls. If any cost is unknown, so is the total."""

from collections.abc import Iterable

from proctor.v1.model_pb2 import Spend, Usage
from proctor.v1.runner_pb2 import TaskRun
from proctor.v1.trial_pb2 import AgentResult, Answer, Attempt, TestReport, Trial

_TOKEN_KINDS = [field.name for field in Usage.DESCRIPTOR.fields]


def total(spends: Iterable[Spend]) -> Spend:
    """The total of no calls is zero, not unknown."""
    spends = list(spends)
    known = sum(spend.known_cost_usd for spend in spends)
    return Spend(
        usage=total_usage([s.usage if s.HasField("usage") else None for s in spends]),
        cost_usd=known if all(spend.HasField("cost_usd") for spend in spends) else None,
        known_cost_usd=known,
        estimated=any(spend.estimated for spend in spends),
        models=sorted({model for spend in spends for model in spend.models}),
    )


def all_spent_on(trial: Trial) -> Spend:
    """The cost of the agent and of the models in every other role, including abandoned tries."""
    own = Spend(known_cost_usd=trial.cost_usd + trial.abandoned_cost_usd)
    if trial.HasField("cost_usd"):
        own.cost_usd = own.known_cost_usd
    others = [trial.judge_spend, trial.user_spend, trial.tests.spend]
    others += [part.spend for each in trial.attempts for part in (each.build, each.tests)]
    return total([own, *(spend for spend in others if spend.models or spend.known_cost_usd)])


def extender_spend(attempts: Iterable[Attempt]) -> Spend:
    """An attempt that a broken chain never reached has no spend, and not an unknown one."""
    return total(attempt.build.spend for attempt in attempts if attempt.HasField("build"))


def known_cost_of(result: AgentResult | Answer | TestReport | TaskRun) -> float:
    """All that one step is known to have spent."""
    user_usd = result.user_spend.known_cost_usd if isinstance(result, Answer) else 0
    return result.spend.known_cost_usd + result.abandoned_cost_usd + user_usd


def total_usage(usages: list[Usage | None]) -> Usage | None:
    if any(usage is None for usage in usages):
        return None
    return Usage(**{kind: sum(getattr(usage, kind) for usage in usages) for kind in _TOKEN_KINDS})
