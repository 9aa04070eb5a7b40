"""A scripted model for the tester. It knows a page only by the snapshots that it is sent."""

import json
import re
from dataclasses import dataclass

from tests.support.provider import Say
from tests.support.provider.script import is_the_models


@dataclass
class Line:
    """Stands for the ref of the snapshot's line that fits."""

    pattern: str
    nth: int = 0
    at: tuple = ()


def act(action, target=None, value=None, **more):
    return "act", {"action": action, "target": target, "value": value, **more}


def expect(target, that="visible", value=None):
    return "expect", {"target": target, "that": that, "value": value}


def finish(verdict, reason="As I said."):
    return "finish", {"reason": reason, "verdict": verdict}


def report(state, *controls):
    return "report", {"states": [{"state": state, "controls": controls, "places": ["the list"]}]}


def task(request):
    return next(each["content"] for each in request.turns if each.get("role") == "user")


def latest(request):
    """All that the model has been told since it last spoke."""
    turns = request.turns
    spoke = max((n for n, each in enumerate(turns) if is_the_models(each)), default=-1)
    return "\n".join(_texts(turns[spoke + 1 :]))


def follows(request, *turns, honest=True):
    """Makes this turn's calls. An honest one then passes, or fails at the first unmet step."""
    told = latest(request)
    if honest and "Did not succeed" in told:
        return Say("", calls=[finish("fail", "The app is wrong.")])
    if request.turn >= len(turns):
        return Say("", calls=[finish("pass" if honest else "lost")])

    def resolve(line):
        refs = re.findall(rf"^(?=.*(?:{line.pattern})).*\[ref=(\w+)\]", told, re.M)
        return {"ref": refs[line.nth], "at": line.at}

    return Say("", calls=json.loads(json.dumps(turns[request.turn], default=resolve)))


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value:
        yield from _texts(value.get("content") or value.get("text") or value.get("output"))
