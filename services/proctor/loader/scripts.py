"""Loads browser scripts, and converts their steps back to data."""

import re
from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format

from proctor.display import one_line
from proctor.loader.nodes import Fields, Node
from proctor.v1 import benchmark_pb2 as pb

_ACTIONS = {
    name.removeprefix("ACTION_").lower(): action for name, action in pb.Action.items() if action
}
# The key that each verb requires. `_OPTIONAL` has the keys that a verb may also take.
_REQUIRED = {
    **dict.fromkeys(("fill", "type", "select"), "value"),
    **dict.fromkeys(("download", "upload"), "file"),
    "press": "key",
    "drag": "to",
}
_FLAG_ASSERTIONS = "visible", "checked", "enabled", "new"
_TEXT_ASSERTIONS = "contains", "equals", "value", "selected"
_ASSERTIONS = *_FLAG_ASSERTIONS, *_TEXT_ASSERTIONS, "count", "matches", "color", "style"
_OPTIONAL = {"expect": _ASSERTIONS, "dialogs": ("value",), "upload": ("value",)}
_FOR_TEXTS = {"visible", "count", "contains", "equals", "matches"}
_LOCATORS = "role", "label", "text", "placeholder", "css", "log", "file"
_KEY = re.compile(
    r"((Shift|Control|Alt|Meta|ControlOrMeta)\+)*([ -~]|Key[A-Z]|Digit\d|F([1-9]|1[0-2])|Enter|Tab|"
    r"Escape|Space|Backspace|Delete|Insert|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))"
)
_COLOR = re.compile(r"#[0-9a-fA-F]{6}")
_STYLE = re.compile(r"[a-z-]+: *\S.*")
# A misspelt role finds nothing, which `count: 0` would take for a pass.
ROLES = """
    alert alertdialog application article banner blockquote button caption cell checkbox code
    columnheader combobox complementary contentinfo definition deletion dialog directory document
    emphasis feed figure form generic grid gridcell group heading img insertion link list listbox
    listitem log main marquee math menu menubar menuitem menuitemcheckbox menuitemradio meter
    navigation none note option paragraph presentation progressbar radio radiogroup region row
    rowgroup rowheader scrollbar search searchbox separator slider spinbutton status strong
    subscript superscript switch tab table tablist tabpanel term textbox time timer toolbar
    tooltip tree treegrid treeitem
""".split()  # noqa: SIM905


def load(node: Node) -> list[pb.BrowserStep]:
    steps = [load_step(item) for item in _flattened(node)]
    if not any(step.action == pb.ACTION_EXPECT for step in steps):
        raise node.error("this script has no 'expect', so it would check nothing")
    return steps


def as_data(step: pb.BrowserStep) -> dict[str, Any]:
    """Returns the data that `load_step` would load as this step."""
    data = json_format.MessageToDict(step, preserving_proto_field_name=True)
    verb = data.pop("action").removeprefix("ACTION_").lower()
    if verb == "dialogs":
        subject = "dismiss" if data.pop("dismiss", False) else "accept"
        data = {"value": data["answers"]} if data else {}
    else:
        subject = data.pop("target", True)
    if verb in ("fill", "press"):
        data[_REQUIRED[verb]] = data.pop("value", "")
    return {verb: subject, **data.pop("assertion", {}), **data}


def _flattened(node: Node) -> Iterator[Node]:
    """Flattens nested lists, which come from YAML aliases that stand for several steps."""
    for item in node.items():
        yield from _flattened(item) if item.is_list else [item]


def load_step(node: Node) -> pb.BrowserStep:
    keys = node.fields({*_ACTIONS, *_ASSERTIONS, *_REQUIRED.values()})
    if len(verbs := [key for key in keys if key in _ACTIONS]) != 1:
        raise node.error(f"a step needs exactly one of: {', '.join(_ACTIONS)}")
    verb = verbs[0]
    needed = [_REQUIRED[verb]] if verb in _REQUIRED else []
    fields = node.fields(None, required=needed)
    for key in fields.keys() - {verb, *needed, *_OPTIONAL.get(verb, ())}:
        raise fields[key].error(f"'{key}' does not go with '{verb}'")

    step = pb.BrowserStep(action=_ACTIONS[verb])
    if verb == "reload":
        fields[verb].choice(("true", "yes"))
    elif verb == "dialogs":
        step.dismiss = fields[verb].choice(("accept", "dismiss")) == "dismiss"
    else:
        step.target.CopyFrom(load_target(fields[verb], may_be_text=verb == "expect"))
    if verb == "expect":
        step.assertion.CopyFrom(_assertion(fields, step.target))
    elif verb == "dialogs" and (given := fields.get("value")):
        answers = given.items() if given.is_list else [given]
        step.answers.extend(answer.text(may_be_empty=True) for answer in answers)
    elif "value" in fields:
        step.value = fields["value"].text(may_be_empty=verb != "select")
    if "key" in fields:
        step.value = _matching_text(fields["key"], _KEY, "key", "Enter, a or Control+A")
    if "file" in fields:
        step.file = one_line(fields["file"].text())
    if "to" in fields:
        step.to.CopyFrom(load_target(fields["to"]))
    return step


def load_target(node: Node, may_be_text: bool = False) -> pb.Target:
    fields = node.fields((*_LOCATORS, "name", "has_text", "within", "nth", "at"))
    if sum(key in fields for key in _LOCATORS) != 1:
        raise node.error(f"a target needs exactly one of: {', '.join(_LOCATORS)}")
    if "name" in fields and "role" not in fields:
        raise fields["name"].error("'name' goes with 'role'")
    for key in fields.keys() & {"log", "file"}:
        if not may_be_text or fields.keys() - {key, "has_text"}:
            raise node.error(
                f"'{key}' is not an element; it goes only with 'expect' and 'has_text'"
            )
    target = pb.Target()
    for key, value in fields.items():
        if key == "within":
            target.within.CopyFrom(load_target(value))
        elif key == "nth":
            target.nth = value.whole_number()
        elif key == "at":
            if not value.is_list or len(value.items()) != 2:
                raise value.error("'at' is [across, down], each from 0 to 1")
            target.at.extend(item.share() for item in value.items())
        elif choices := {"role": ROLES, "log": ["console", "dialogs"]}.get(key):
            setattr(target, key, value.choice(choices))
        else:
            setattr(target, key, value.text())
    return target


def _assertion(fields: Fields, target: pb.Target) -> pb.Assertion:
    assertion = pb.Assertion()
    for key, node in fields.items():
        if (target.log or target.file) and key not in (*_FOR_TEXTS, "expect"):
            raise node.error(f"'{key}' needs an element")
        if key in _FLAG_ASSERTIONS:
            setattr(assertion, key, node.flag())
        elif key in _TEXT_ASSERTIONS:
            setattr(assertion, key, node.text(may_be_empty=key != "contains"))
        elif key == "count":
            assertion.count = node.whole_number()
        elif key == "matches":
            assertion.matches = node.pattern()
        elif key == "color":
            assertion.color = _matching_text(node, _COLOR, "colour", '"#ff8000", in quotes').lower()
        elif key == "style":
            assertion.style = _matching_text(node, _STYLE, "style", '"font-weight: 700"')
    is_absent = any(k.name in ("count", "visible") and not v for k, v in assertion.ListFields())
    if assertion.new and is_absent:
        raise fields["new"].error("what is absent cannot be new")
    return assertion if assertion.ListFields() else pb.Assertion(visible=True)


def _matching_text(node: Node, form: re.Pattern[str], what: str, example: str) -> str:
    if not form.fullmatch(text := node.text(may_be_empty=True)):
        raise node.error(f"there is no {what} '{one_line(text)}'; write it like {example}")
    return text
