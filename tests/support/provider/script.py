"""What a test tells the provider to do, and what it sees of a request."""

import json
from dataclasses import dataclass, field

from proctor.models.documents import dig
from proctor.models.preflight import OPENING

PLAIN_USAGE = object()


@dataclass
class Say:
    text: str = "Hello"
    usage: object = PLAIN_USAGE  # None for no usage
    stop: str = ""  # "cut off", "refused", "filtered" or "unfinished"
    breaks: str = ""  # "drop" hangs up in the middle; "error" and "filter" send an error there
    delay: float = 0
    calls: list = field(default_factory=list)  # of tools, each a name and its arguments
    closes: object = None  # a threading.Event, until which its stream stays open


@dataclass
class Refuse:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)
    code: str | None = None
    param: str | None = None
    in_reply: bool = False  # the status is 200, and the error comes before any output


SPEND_LIMIT = Refuse(
    400, "You have reached your specified API usage limits. You will regain access on 2027-01-01."
)
OUTPUT_BLOCKED = Refuse(400, "Output blocked by content filtering policy")
TIER_CAP = Refuse(429, "Your tier's monthly cap is reached.", code="enforced_spend_limit_reached")
NO_QUOTA = Refuse(429, "You exceeded your current quota.", code="insufficient_quota")


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    time: float

    @property
    def turns(self):
        turns = self.body.get("messages") or self.body.get("input") or []
        return [{"role": "user", "content": turns}] if isinstance(turns, str) else turns

    @property
    def prompt(self):
        return self.turns[-1]["content"]

    @property
    def tools(self):
        offered = self.body.get("tools") or dig(self.body, "input", 0, "tools", 0, "tools") or []
        return [each.get("function", each).get("name") for each in offered]

    @property
    def turn(self):
        """How often the model has spoken before."""
        spoke = [is_the_models(each) for each in self.turns]
        return sum(now and not before for before, now in zip([False, *spoke], spoke, strict=False))

    @property
    def is_judging(self):
        system = [self.body.get("system"), self.body.get("instructions"), self.turns[:1]]
        return "You decide whether one criterion" in str(system)

    @property
    def plays_the_user(self):
        system = [self.body.get("system"), self.body.get("instructions"), self.turns[:1]]
        return "You are playing a person" in str(system)

    @property
    def is_preflight(self):
        return OPENING in str(self.turns[-1:])


def is_the_models(turn):
    kind = turn.get("type", "")
    return turn.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def verdict(word, reason="I checked."):
    return Say(json.dumps({"reason": reason, "verdict": word}))


def user_says(message, done=False):
    return Say(json.dumps({"done": done, "message": message}))
