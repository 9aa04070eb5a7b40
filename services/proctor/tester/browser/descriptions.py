"""Describes browser steps, and their failures, in plain words."""

import json
import re

from proctor.display import one_line
from proctor.v1 import benchmark_pb2 as pb

NOT_SHOWN = "no such element is shown"
UNUSABLE = "it cannot be used"
AMBIGUOUS = "more than one element fits"
BAD_SELECTOR = "that is not a CSS selector"
_FOUND, _FOUND_NOTHING = "found ", "found no text"
_STATE_FACTS = {"visible", "checked", "enabled"}
_TEXT_FACTS = {"contains", "equals", "matches", "selected", "style", "value"}


def describe(step: pb.BrowserStep) -> str:
    verb = pb.Action.Name(step.action).removeprefix("ACTION_").lower().replace("_", "-")
    if step.action == pb.ACTION_RELOAD:
        return verb
    if step.action == pb.ACTION_DIALOGS:
        answers = json.dumps(list(step.answers), ensure_ascii=False)
        words = "dismiss dialogs" if step.dismiss else "accept dialogs"
        return f"{words} with {answers}" if step.answers else words
    target = describe_target(step.target)
    match step.action:
        case pb.ACTION_FILL:
            return f'fill {target} with "{step.value}"'
        case pb.ACTION_DRAG:
            return f"drag {target} to {describe_target(step.to)}"
        case pb.ACTION_DOWNLOAD | pb.ACTION_UPLOAD:
            return f'{verb} "{step.file}" by clicking {target}'
        case pb.ACTION_SELECT | pb.ACTION_PRESS | pb.ACTION_TYPE:
            return f'{verb} "{step.value}" in {target}'
        case pb.ACTION_EXPECT:
            return f"expect {_describe_expectation(step)}"
    return f"{verb} {target}"


def describe_failure(step: pb.BrowserStep, cause: str) -> str:
    """Returns a sentence such as `expected no "Speakers", but found 2`."""
    if step.action != pb.ACTION_EXPECT:
        return f"could not {one_line(describe(step))}: {cause}"
    facts = {key.name for key, _ in step.assertion.ListFields()} - {"new"}
    if cause.startswith(_FOUND) and cause != _FOUND_NOTHING:
        actual = cause.removeprefix(_FOUND)
        if facts <= _TEXT_FACTS:
            cause = f'found "{actual}"'
        elif facts <= _STATE_FACTS and not (step.target.log or step.target.file):
            cause = f"it is {actual}"
    elif cause[:1].isupper():  # Playwright's own message, which does not continue the sentence
        cause = f"got an error: {cause}"
    return f"expected {one_line(_describe_expectation(step))}, but {cause}"


def _describe_expectation(step: pb.BrowserStep) -> str:
    target, facts = describe_target(step.target), step.assertion.ListFields()
    if [key.name for key, _ in facts] != ["count"]:
        phrases = (_describe_fact(key.name, value) for key, value in facts)
        return f"{target} to {' and '.join(phrases)}"
    count = step.assertion.count
    if count == 0 and not step.target.file:
        return f"no {target}"
    return f"{count} {'match' if count == 1 else 'matches'} for {target}"


def describe_target(target: pb.Target) -> str:
    words = target.role or target.css or f'"{target.label or target.placeholder or target.text}"'
    if target.log or target.file:
        logs = {"console": "new console messages", "dialogs": "new dialogs"}
        words = logs.get(target.log, f'the file "{target.file}"')
    if target.name:
        words += f' "{target.name}"'
    if target.has_text:
        words += f' with "{target.has_text}"'
    if target.HasField("nth"):
        words += f" (nth {target.nth})"
    if target.HasField("within"):
        words += f" in {describe_target(target.within)}"
    if target.at:
        words += f" at {', '.join(f'{share:g}' for share in target.at)}"
    return words


def _describe_fact(key: str, value: object) -> str:
    if isinstance(value, bool):
        return f"be {key}" if value else f"not be {key}"
    phrases = {
        "count": "appear once" if value == 1 else f"appear {value} times",
        "contains": f'contain "{value}"',
        "value": f'have the value "{value}"',
        "equals": f'read "{value}"',
        "matches": f"match /{value}/",
        "color": f"be coloured {value}",
        "style": f'have the style "{value}"',
        "selected": f'show "{value}"',
    }
    return phrases[key]


def summarize_error(error: Exception) -> str:
    """Returns the cause of a step's error in a few words, without Playwright's call log."""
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
        value = actual[1].partition("Error:")[0].strip()
        return one_line(_FOUND + value, limit=200) if value else _FOUND_NOTHING
    return one_line(message, limit=200)
