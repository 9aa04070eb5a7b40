"""The checks of `proctor doctor` that call a model."""

from collections.abc import Sequence

from proctor import host
from proctor.cli.checks.machine import Check
from proctor.errors import BadInput
from proctor.loader import agents as agent_files
from proctor.loader import providers
from proctor.messages import describe_check, dollars
from proctor.settings import Settings
from proctor.specs import model_check
from proctor.tasks import together
from proctor.v1.preflight_pb2 import ROLE_JUDGE, ROLE_TESTER, ModelCheck
from proctor.v1.trial_pb2 import OUTCOME_PASSED


def models_to_check(
    agents: Sequence[str], judge: str | None, tester: str | None
) -> list[ModelCheck]:
    others = (ROLE_JUDGE, judge), (ROLE_TESTER, tester)
    return [
        *map(_of_agent, agents),
        *(ModelCheck(role=role, model=agent_files.model(given)) for role, given in others if given),
    ]


async def check_models(settings: Settings, models: Sequence[ModelCheck]) -> list[Check]:
    checks = await together(host.check_model(settings, check) for check in models)
    return [Check("model", _is_fine(check), _detail(check)) for check in checks]


def _of_agent(given: str) -> ModelCheck:
    agent = agent_files.load(given, lambda _: "")
    if agent.HasField("bundled"):
        agent = agent_files.load_bundled(agent.bundled.name, lambda _: "", providers.load())
    if not (check := model_check(agent)):
        raise BadInput(f"{agent.name} names no model that could be checked")
    return check


def _is_fine(check: ModelCheck) -> bool:
    return check.outcome == OUTCOME_PASSED and not check.reason


def _detail(check: ModelCheck) -> str:
    if not _is_fine(check):
        return f"{describe_check(check)}: {check.reason}"
    cost = dollars(check.spend.cost_usd) if check.spend.HasField("cost_usd") else "an unknown cost"
    return f"{describe_check(check)} answered, for {cost}"
