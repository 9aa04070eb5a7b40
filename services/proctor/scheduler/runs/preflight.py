"""Checks each of a run's models with one small call, before any agent starts."""

from collections.abc import Iterator, Sequence
from itertools import count

from proctor import metrics
from proctor.errors import Misconfigured, ProctorError
from proctor.messages import describe_check
from proctor.rpc.retrying import retry_unavailable
from proctor.scheduler.dispatch.workers import Workers, ask_any
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, Record
from proctor.specs import model_check
from proctor.tasks import together
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Model
from proctor.v1.preflight_pb2 import (
    ROLE_JUDGE,
    ROLE_SIMULATED_USER,
    ROLE_TESTER,
    CheckModelRequest,
    ModelCheck,
)
from proctor.v1.run_pb2 import RUN_MODE_RESCORE, Run, RunEvent, RunSpec, StepEvent
from proctor.v1.step_pb2 import StepId
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED

Use = tuple[ModelCheck, Model]  # a check, and the spec's own message for that model
_PROCTORS_OWN = ROLE_JUDGE, ROLE_TESTER, ROLE_SIMULATED_USER


class Preflight:
    def __init__(self, store: Store, workers: Workers) -> None:
        self._store, self._workers = store, workers

    async def run(
        self, run: Run, lease: Lease, spec: RunSpec, agents: Sequence[Agent], has_steps: bool
    ) -> None:
        """Checks the run's models, and raises Misconfigured if one cannot be used.

        If a model needs another wire format, its `api` is changed in place.
        """
        uses = list(_uses(spec, agents))
        checks = {_identity(each): each for each in run.preflight if each.outcome == OUTCOME_PASSED}
        not_passed = {_identity(each) for each in run.preflight if each.outcome != OUTCOME_PASSED}
        due = {
            _identity(check): check
            for check, _ in uses
            if _identity(check) not in checks
            and _is_worth_checking(check, spec, has_steps, _identity(check) in not_passed)
        }
        if due:
            await self._store.record(lease, Record([*map(_started, count(1), due.values())]))
            made = await together(self._check(check, spec, run.id) for check in due.values())
            checks |= zip(due, made, strict=True)
            spent = sum(check.spend.known_cost_usd for check in made)
            record = Record([*map(_finished, count(1), made)], spent_usd=spent)
            await self._store.record_preflight(lease, list(checks.values()), record)
            run.spent_usd += spent
            metrics.add("dollars", amount=spent)
        if failed := [check for check in checks.values() if check.outcome == OUTCOME_FAILED]:
            causes = (f"{describe_check(check)} cannot be used: {check.reason}" for check in failed)
            raise Misconfigured("\n".join(causes))
        for check, model in uses:
            model.api = checks.get(_identity(check), check).needed_api or model.api

    async def _check(self, check: ModelCheck, spec: RunSpec, run_id: str) -> ModelCheck:
        """Has the check made by the service that will call the model, with its own keys."""
        workers = self._workers
        pools = {ROLE_JUDGE: workers.scorers, ROLE_TESTER: workers.testers}
        pool = pools.get(check.role, workers.runners)
        step = StepId(run_id=run_id, name="preflight", has_budget=bool(spec.budget_usd))
        request = CheckModelRequest(check=check, prices=spec.prices, step=step)
        try:
            check = await retry_unavailable(
                lambda: ask_any(pool, "CheckModel", request), workers.retry_seconds
            )
        except ProctorError as error:
            check.outcome, check.reason = OUTCOME_UNSCORED, str(error)
        is_unpriced = check.outcome == OUTCOME_PASSED and not check.spend.HasField("cost_usd")
        if spec.budget_usd and is_unpriced:
            check.outcome = OUTCOME_FAILED
            check.reason = "the cost of its reply is unknown, so a budget could not be kept"
        return check


def inherit(source: Run, run: Run) -> None:
    """Copies the source run's checks, so that a retry knows which have already passed."""
    run.preflight.extend(source.preflight)
    for check in run.preflight:
        check.ClearField("spend")


def _uses(spec: RunSpec, agents: Sequence[Agent]) -> Iterator[Use]:
    for agent in agents:
        if check := model_check(agent):
            yield check, agent.model if agent.HasField("model") else agent.script.model
    if spec.HasField("judge"):
        yield ModelCheck(role=ROLE_JUDGE, model=spec.judge), spec.judge
    if spec.HasField("user"):
        yield ModelCheck(role=ROLE_SIMULATED_USER, model=spec.user), spec.user
    if spec.testing.HasField("tester"):
        yield ModelCheck(role=ROLE_TESTER, model=spec.testing.tester), spec.testing.tester


def _is_worth_checking(check: ModelCheck, spec: RunSpec, has_steps: bool, not_passed: bool) -> bool:
    """Skips an agent's model if the run has recorded steps, unless its last check did not pass.

    An old run without checks thus stays usable after its agent's model has been retired. A rescore
    checks no model.
    """
    if spec.mode == RUN_MODE_RESCORE:
        return False
    return not_passed or not has_steps or check.role in _PROCTORS_OWN


def _identity(check: ModelCheck) -> bytes:
    asked = ModelCheck(role=check.role, model=check.model, apis=check.apis)
    return asked.SerializeToString(deterministic=True)


def _started(number: int, check: ModelCheck) -> RunEvent:
    return RunEvent(step_progressed=_event(number, check, "checking"))


def _finished(number: int, check: ModelCheck) -> RunEvent:
    message = "cannot be used" if check.outcome == OUTCOME_FAILED else check.reason or "ready"
    return RunEvent(step_finished=_event(number, check, message))


def _event(number: int, check: ModelCheck, message: str) -> StepEvent:
    step, title = f"preflight/{number}", describe_check(check)
    return StepEvent(step=step, title=title, message=message, outcome=check.outcome)
