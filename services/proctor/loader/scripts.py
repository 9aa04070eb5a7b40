"""Loads a browser test's script."""

import re
from collections.abc import Iterator

from proctor.display import one_line
from proctor.loader.nodes import Fields, Node
from proctor.v1 import benchmark_pb2 as pb

_ACTIONS = {
    name.removeprefix("ACTION_").lower(): action for name, action in pb.Action.items() if action
}
_VALUE_KEYS = {"fill": "value", "select": "value", "press": "key"}
_FLAG_ASSERTIONS = "visible", "checked", "enabled"
_TEXT_ASSERTIONS = "contains", "value", "selected"
_ASSERTIONS = *_FLAG_ASSERTIONS, *_TEXT_ASSERTIONS, "count"
_FINDERS = "role", "label", "text", "placeholder"
_KEY = re.compile(
    r"((Shift|Control|Alt|Meta|ControlOrMeta)\+)*([ -~]|Key[A-Z]|Digit\d|F([1-9]|1[0-2])|Enter|Tab|"
    r"Escape|Space|Backspace|Delete|Insert|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))"
)
# A misspelt role finds nothing, which `count: 0` would take for a pass.
_ROLES = """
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
    steps = [_step(item) for item in _flattened(node)]
    if not any(step.action == pb.ACTION_EXPECT for step in steps):
        raise node.error("this script has no 'expect', so it would check nothing")
    return steps


def _flattened(node: Node) -> Iterator[Node]:
    """A list in a list is an alias that stands for several steps."""
    for item in node.items():
        yield from _flattened(item) if item.is_list else [item]


def _step(node: Node) -> pb.BrowserStep:
    verbs = [key for key in node.fields({*_ACTIONS, *_ASSERTIONS, "key"}) if key in _ACTIONS]
    if len(verbs) != 1:
        raise node.error(f"a step needs exactly one of: {', '.join(_ACTIONS)}")
    verb = verbs[0]
    needed = [_VALUE_KEYS[verb]] if verb in _VALUE_KEYS else []
    fields = node.fields(None, required=needed)
    for key in fields.keys() - {verb, *needed, *(_ASSERTIONS if verb == "expect" else ())}:
        raise fields[key].error(f"'{key}' does not go with '{verb}'")
    step = pb.BrowserStep(action=_ACTIONS[verb])
    if verb == "reload":
        fields[verb].choice(("true", "yes"))
        return step
    step.target.CopyFrom(_target(fields[verb]))
    if needed:
        step.value = fields[needed[0]].text(may_be_empty=verb == "fill")
    if verb == "press" and not _KEY.fullmatch(step.value):
        raise fields["key"].error(
            f"there is no key '{one_line(step.value)}'; write it like Enter, a or Control+A"
        )
    if verb == "expect":
        step.assertion.CopyFrom(_assertion(fields))
    return step


def _assertion(fields: Fields) -> pb.Assertion:
    assertion = pb.Assertion()
    for key, node in fields.items():
        if key in _FLAG_ASSERTIONS:
            setattr(assertion, key, node.flag())
        elif key in _TEXT_ASSERTIONS:
            setattr(assertion, key, node.text(may_be_empty=key != "contains"))
        elif key == "count":
            assertion.count = node.whole_number()
    return assertion if assertion.ListFields() else pb.Assertion(visible=True)


def _target(node: Node) -> pb.Target:
    fields = node.fields((*_FINDERS, "name", "has_text", "within", "nth"))
    if sum(key in fields for key in _FINDERS) != 1:
        raise node.error(f"a target needs exactly one of: {', '.join(_FINDERS)}")
    if "name" in fields and "role" not in fields:
        raise fields["name"].error("'name' goes with 'role'")
    target = pb.Target()
    for key, value in fields.items():
        if key == "within":
            target.within.CopyFrom(_target(value))
        elif key == "nth":
            target.nth = value.whole_number()
        else:
            setattr(target, key, value.choice(_ROLES) if key == "role" else value.text())
    return target
