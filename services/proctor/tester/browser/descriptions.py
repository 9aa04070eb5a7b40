"""Says steps, and why they failed, in words."""

import json
import re

from proctor.display import one_line
from proctor.v1 import benchmark_pb2 as pb

NOT_SHOWN = "no such element is shown"
UNUSABLE = "it cannot be used"
AMBIGUOUS = "more than one element fits"
BAD_SELECTOR = "that is not a CSS selector"


def describe(step: pb.BrowserStep) -> str:
    verb = pb.Action.Name(step.action).removeprefix("ACTION_").lower().replace("_", "-")
    if step.action == pb.ACTION_RELOAD:
        return verb
    if step.action == pb.ACTION_DIALOGS:
        answer = f" with {json.dumps(list(step.answers), ensure_ascii=False)}" * bool(step.answers)
        return f"{'dismiss' if step.dismiss else 'accept'} dialogs{answer}"
    target = _describe_target(step.target)
    match step.action:
        case pb.ACTION_FILL:
            return f'fill {target} with "{step.value}"'
        case pb.ACTION_DRAG:
            return f"drag {target} to {_describe_target(step.to)}"
        case pb.ACTION_DOWNLOAD | pb.ACTION_UPLOAD:
            return f'{verb} "{step.file}" by {target}'
        case pb.ACTION_SELECT | pb.ACTION_PRESS | pb.ACTION_TYPE:
            return f'{verb} "{step.value}" in {target}'
        case pb.ACTION_EXPECT:
            facts = (_describe_fact(key.name, value) for key, value in step.assertion.ListFields())
            return f"expect {target} to {' and '.join(facts)}"
    return f"{verb} {target}"


def _describe_target(target: pb.Target) -> str:
    words = target.role or target.css or f'"{target.label or target.placeholder or target.text}"'
    if target.log or target.file:
        logs = {"console": "new console messages", "dialogs": "new dialogs"}
        words = logs.get(target.log, f'the file "{target.file}"')
    if target.name:
        words += f' "{target.name}"'
    if target.has_text:
        words += f' with "{target.has_text}"'
    if target.HasField("nth"):
        words += f" number {target.nth + 1}"
    if target.HasField("within"):
        words += f" in {_describe_target(target.within)}"
    if target.at:
        words += f" at {', '.join(f'{share:g}' for share in target.at)}"
    return words


def _describe_fact(key: str, value: object) -> str:
    if isinstance(value, bool):
        return f"be {key}" if value else f"not be {key}"
    phrases = {
        "count": f"number {value}",
        "contains": f'contain "{value}"',
        "value": f'have the value "{value}"',
        "equals": f'read "{value}"',
        "matches": f"match /{value}/",
        "color": f"be coloured {value}",
        "style": f'have the style "{value}"',
        "selected": f'show "{value}"',
    }
    return phrases[key]


def gist(error: Exception) -> str:
    """Playwright's message, without its call log."""
    message, _, log = str(error).partition("Call log:")
    if "strict mode violation" in message:
        return AMBIGUOUS
    if re.search(r"while parsing (css )?selector|not a valid selector|Unknown engine", message):
        return BAD_SELECTOR
    if "element(s) not found" in message:
        return NOT_SHOWN
    if re.search(r"Timeout \d+ms exceeded", message) and "waiting for" in log:
        found = "locator resolved to" in log
        return UNUSABLE if found else NOT_SHOWN
    if actual := re.search(r"Actual value: (.*)", message, re.S):
        return one_line(f"found {actual[1].partition('Error:')[0].strip() or 'nothing'}", limit=200)
    return one_line(message, limit=200)
