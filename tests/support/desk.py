"""Has the scripted provider play a model that serves `support-desk` as the bundled clerk does."""

import json

from proctor.trajectories.steps import text_of
from tests.frameworks.apps import shop
from tests.support.provider import Say

_clerk = shop.load(shop.DESK / "references/clerk/program/agent.py")


class _Calls(Exception):
    pass


def as_clerk(request, refund_factor=1):
    """Follows the clerk's rules up to the first call whose result the request does not have."""
    said, results = [], []
    for turn in request.turns:
        content = turn.get("content", turn.get("output"))
        blocks = content if isinstance(content, list) else []
        if returned := [block["content"] for block in blocks if block["type"] == "tool_result"]:
            results += map(text_of, returned)
        elif turn.get("role") == "tool" or turn.get("type") == "function_call_output":
            results.append(text_of(content))
        elif turn.get("role") == "user":
            said, results = [*said, text_of(content)], []

    def call(name, **arguments):
        if not results:
            more = {"amount": arguments["amount"] * refund_factor} if "amount" in arguments else {}
            raise _Calls(name, arguments | more)
        result = results.pop(0)
        return {"error": result} if result.startswith("Error") else json.loads(result)

    try:
        return Say(_clerk.answer(said, call))
    except _Calls as wanted:
        return Say("", calls=[wanted.args])
