"""The runs that meet the faults, and the model that answers them.

Each function in MAKERS returns a run's spec and, where they are known, each trial's score and the
calls of its agent and its simulated user. A run's prompts hold its label, by which the provider's
calls are counted. Each run has a new label, or the judge's cache would answer.
"""

import re

from proctor import loader
from proctor.v1.agent_pb2 import Agent
from tests.support import suites, tasks
from tests.support.command import ROOT
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import ASK, MINI, Say, user_says, verdict

KINDS = ROOT / "services/proctor/kinds"
LABEL = re.compile(r"label-[a-z_]+-\d+")
OFFLINE = '[environment]\nnetwork_mode = "no-network"\n'
TOOLS = '''
def add(state, amount: int):
    """Adds to the total."""
    state["total"] += amount
    return state["total"]
'''


def answer(request):
    if request.is_judging:
        return verdict("no" if "odd-one" in request.prompt else "yes")
    if request.plays_the_user:
        turn = request.prompt.count('{"person": ') + 1
        return user_says(f"{LABEL.search(request.prompt)[0]} add {10**turn}", done=turn == 3)
    if not request.tools:
        return Say(f"hello {request.prompt.split()[-1]}, after {request.turn} turns")
    if request.turns[-1]["role"] == "tool":
        return Say(f"the total is {request.prompt}")
    return Say("", calls=[("add", {"amount": int(request.prompt.split()[-1])})])


def starter(kind):
    return loader.read(KINDS / kind / "starter").files


def _judged(label, count):
    texts = [f"{label} {'odd-one' if n % 2 else 'even'}-{n}" for n in range(count)]
    return [{"input": text, "expect": ["hello", {"judge": "Is even"}]} for text in texts]


async def questions(services, label):
    spec = await services.suite(_judged(label, 40), [Agent(model=MINI)], judge=MINI, concurrency=2)
    return spec, [(1, 1, 0), (0.5, 1, 0)] * 20


async def scripts(services, label):
    asks = await services.script("asks", f'{ASK}ask "$1" && sleep 1 && ask "{label} again"')
    spec = await services.suite(_judged(label, 4), [asks], judge=MINI, concurrency=1)
    return spec, [(1, 2, 0), (0.5, 2, 0)] * 2


async def chats(services, label):
    """These need no sandbox, so they are short steps."""
    turns = [{"input": f"{label} {n}", "expect": f"hello {n}, after {n} turns"} for n in range(4)]
    simulated = {"user": {"goal": label, "max_turns": 5}, "expect": "hello 1000, after 2 turns"}
    cases, agents = [{"turns": turns}, simulated], [Agent(model=MINI)]
    spec = await services.suite(cases, agents, user=MINI, repeats=4, concurrency=1)
    return spec, [(1, 4, 0), (1, 3, 3)] * 4


async def tools(services, label):
    """Each turn adds another power of ten, so the total shows how often each was taken."""
    turns = [f"{label} add {amount}" for amount in (1, 10, 100)]
    cases = [
        {"turns": turns, "expect": {"state": "total", "equals": 111}},
        {"user": {"goal": label, "max_turns": 5}, "expect": {"state": "total", "equals": 1110}},
    ]
    files, keys = {"tools.py": TOOLS}, {"tools": "tools.py", "state": {"total": 0}}
    options = {"user": MINI, "concurrency": 1, "budget_usd": 100}
    spec = await suites.spec_of(services, cases, [Agent(model=MINI)], files, keys, **options)
    return spec, [(1, 6, 0), (1, 6, 3)]


async def task(services, label):
    """The agent adds a line in each turn. A verifier rewards only the right lines."""

    def expects(lines, reward=1):
        check = f'[ "$(cut -d, -f1 log | xargs)" = "{lines}" ]'
        return f"#!/bin/bash\n({check} && echo {reward} || echo 0) > {tasks.REWARD}\n"

    files = tasks.task_set(
        single=tasks.task(OFFLINE, expects("hello only"), "") | {"instruction.md": "only"},
        stepped=tasks.with_steps(
            f'{OFFLINE}[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n',
            one=(expects("hello one"), ""),
            two=(expects("hello one hello two", reward=0.5), ""),
        ),
    )
    agents = {"logs": f'{ASK}ask "{label} $1" >> log && sleep 1'}
    options = {"concurrency": 1, "budget_usd": 100}
    spec = await tasks.spec_for(services, files, agents, **options)
    return spec, [(1, 1, 0), (0.75, 2, 0)]


async def challenge(services, label):
    asks = f'{ASK}ask "{label} a" && sleep 1'
    builds = await services.script("builds", f"{asks} && {BUILDS}")
    extends = await services.script("extends", f"{asks} && {EXTENDS}")
    return await services.spec([builds], [extends], attempts=2), None


async def web_app(services, _):
    return await services.spec([tasks.REFERENCE], [], starter("evolvability")), None


async def rubric(services, label):
    files = dict(starter("rubric"))
    manifest = (KINDS / "rubric/starter/benchmark.yaml").read_text()
    files["benchmark.yaml"] = manifest.replace("how the program works", f"how {label} works")
    spec = await services.spec([tasks.REFERENCE], [], files, attempts=0, judge=MINI, repeats=2)
    return spec, None


MAKERS = questions, scripts, chats, tools, task, challenge, web_app, rubric
