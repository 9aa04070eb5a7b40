"""Small tasks in Harbor's format."""

from proctor.v1.agent_pb2 import Agent

REWARD = "/logs/verifier/reward.txt"
SOLVES = "echo hello > greeting\n"
CHECK = '[ "$(cat greeting)" = hello ]'
REFERENCE = Agent(reference={})


def rewarding(check=CHECK, first=""):
    return f"#!/bin/bash\n{first}\nif ({check}) >&2; then echo 1; else echo 0; fi > {REWARD}\n"


def task(config="", test=None, solution=SOLVES, **more):
    """Keywords are further files, with `__` for a slash."""
    return {
        "task.toml": config,
        "instruction.md": "Write hello to the file greeting.\n",
        "tests/test.sh": test or rewarding(),
        **({"solution/solve.sh": solution} if solution else {}),
        **{name.replace("__", "/"): text for name, text in more.items()},
    }


def with_steps(config, **steps):
    """Each step is a test and a solution."""
    files = {"task.toml": config}
    for name, (test, solution) in steps.items():
        files |= under(f"steps/{name}", {"instruction.md": name, "tests/test.sh": test})
        files |= {f"steps/{name}/solution/solve.sh": solution} if solution else {}
    return files


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def task_set(**tasks):
    return {name: text for top, own in tasks.items() for name, text in under(top, own).items()}


async def spec_for(services, files, agents, **more):
    """An agent is a message, or the text of a script."""
    named = agents if isinstance(agents, dict) else {f"agent-{n}": a for n, a in enumerate(agents)}
    scripts = [
        await services.script(name, agent) if isinstance(agent, str) else agent
        for name, agent in named.items()
    ]
    return await services.spec(scripts, benchmark=files, attempts=0, **more)


async def trials_of(services, files, *agents, **more):
    return await services.trials(await spec_for(services, files, agents, **more))


def verdict(trial):
    """The score, "zero" if it is UNSCORED and counts as zero, or "left out"."""
    if trial.HasField("score"):
        return trial.score
    return "zero" if trial.counts_as_zero else "left out"
