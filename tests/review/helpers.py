from proctor.v1.review_pb2 import Review
from tests.support.suites import PASSED, python, replying

FIRST, SECOND, THIRD = "first-reviewer", "second-reviewer", "third-reviewer"


def review(case_id="", verdict=PASSED, author=FIRST, **more):
    return Review(case_id=case_id, verdict=verdict, author=author, **more)


def case(name, passes=True):
    """The agent answers with the case's name."""
    return replying(name, {"contains": name if passes else "something else"}, id=name)


async def run_of(services, cases, agents=("bot",), **more):
    named = [python("replies") for _ in agents]
    for agent, name in zip(named, agents, strict=True):
        agent.name = name
    run, _ = await services.run(await services.suite(cases, named, **more))
    return run.id


async def listed(services, run_id, *fields, trial=0):
    found = services.client.reviews(run_id, trial)
    return [tuple(getattr(each, name) for name in fields) async for each in found]


async def agreement(services, run_id):
    return (await services.client.agreement(run_id)).agreement


def counts(found):
    return found.labelled, found.agreed, found.false_passes, found.false_fails
