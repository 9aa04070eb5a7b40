"""The model's tools. Their arguments become browser steps, which the loader validates."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

from proctor.display import suggestion
from proctor.errors import BadInput
from proctor.loader import json_nodes, scripts, yaml_nodes
from proctor.loader.nodes import Node
from proctor.tester.model.refs import Refs
from proctor.v1.benchmark_pb2 import BrowserStep, Target

_FILE = Path(__file__).with_name("tools.yaml")
_ENDINGS = "finish", "report"
_FACTS: dict[str, dict[str, object]] = {
    "visible": {"visible": True},
    "absent": {"count": 0},
    "checked": {"checked": True},
    "unchecked": {"checked": False},
    "enabled": {"enabled": True},
    "disabled": {"enabled": False},
}
_COMPARISONS = "count", "equals", "contains", "matches", "value", "color", "style"


def definitions(ending: str) -> dict[str, Any]:
    left_out = {*_ENDINGS, "definitions"} - {ending}
    if ending == "report":
        left_out |= {"expect", "judge_picture"}
    return {name: tool for name, tool in _all().items() if name not in left_out}


async def action(arguments: Any, refs: Refs) -> BrowserStep:
    given = _given(arguments)
    verb, value = str(given.get("action")), given.get("value", "")
    if verb not in (known := _all()["act"]["parameters"]["properties"]["action"]["enum"]):
        raise BadInput(f"there is no such action; {suggestion(verb, known)}")
    step: dict[str, Any]
    if verb == "reload":
        step = {verb: True}
    elif verb.endswith("_dialogs"):
        step = {
            "dialogs": verb.removesuffix("_dialogs"),
            "value": given.get("answers") or ([value] if value else []),
        }
    else:
        step = {verb: await _replayable_target(given.get("target"), refs)}
    if verb in ("fill", "type", "select", "upload", "press"):
        step["key" if verb == "press" else "value"] = value
    if verb in ("download", "upload"):
        step["file"] = given.get("file", "file")
    if verb == "drag":
        step["to"] = await _replayable_target(given.get("to"), refs)
    return scripts.load_step(as_node(step))


async def expectation(arguments: Any, refs: Refs) -> BrowserStep:
    given = _given(arguments)
    if (that := str(given.get("that"))) not in (known := [*_FACTS, *_COMPARISONS]):
        raise BadInput(f"`that` is wrong; {suggestion(that, known)}")
    if that in _FACTS and given.get("value", True) not in (True, "true"):
        raise BadInput(f"`{that}` takes no value")
    subject = await _replayable_target(given.get("target"), refs, for_reading=True)
    fact = _FACTS.get(that) or {that: given.get("value", "")}
    # If a short text is visible, record what it says, so that a replay checks that too.
    if that == "visible" and (text := await refs.own_text(given["target"].get("ref"))):
        fact = {"equals": text}
    is_new = "new" in given and "log" not in subject  # a log holds only what is new
    new = {"new": given["new"]} if is_new else {}
    return scripts.load_step(as_node({"expect": subject, **fact, **new}))


async def target(given: Any, refs: Refs) -> Target:
    return scripts.load_target(as_node(await _replayable_target(given, refs, for_reading=True)))


def as_node(arguments: Any) -> Node:
    if not isinstance(arguments, dict):
        raise BadInput("the arguments must be a JSON object")
    node: Node = json_nodes.parse(json.dumps([arguments]).encode(), "call").items()[0]
    return dataclasses.replace(node, name="the call")


def without_location(error: BadInput) -> str:
    return str(error).removeprefix("call:1: ")


async def _replayable_target(given: Any, refs: Refs, for_reading: bool = False) -> dict[str, Any]:
    """Replaces refs, which last for one page only, with targets that work in a replay."""
    if not isinstance(given, dict):
        raise BadInput('give a target, such as {"ref": "e5"}')
    found = _given(given)
    if "ref" in found:
        if "has_text" in found:
            raise BadInput("a ref is one element already; to check its text, expect `contains`")
        point = {"at": found["at"]} if "at" in found else {}
        return await refs.target(str(found["ref"]), for_reading) | point
    if "within" in found:
        found["within"] = await _replayable_target(found["within"], refs, for_reading)
    return found


def _given(arguments: Any) -> dict[str, Any]:
    """Drops empty arguments, since some models fill in every key."""
    as_node(arguments)
    return {key: value for key, value in arguments.items() if value not in (None, "", [], {})}


@functools.cache
def _all() -> dict[str, Any]:
    data: dict[str, Any] = yaml_nodes.parse(_FILE.read_bytes(), _FILE.name).data()
    return data
