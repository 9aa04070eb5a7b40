"""Loads the cases that are conversations: scripted `turns`, and a simulated `user`."""

from proctor.loader.nodes import Fields, Node
from proctor.v1.suite_pb2 import SimulatedUser

KEYS = "turns", "user"
MAX_TURNS = 50
_DEFAULT_MAX_TURNS = 10


def is_conversation(fields: Fields, has_question: bool) -> bool:
    """Other tools' JSON uses both keys for other things, in cases that have a question already."""
    turns, user = fields.get("turns"), fields.get("user")
    has_goal = bool(user and user.is_mapping and "goal" in user.fields(None))
    if has_question:
        return has_goal and "expect" in fields
    return has_goal or bool(turns and turns.is_list)


def turns(node: Node) -> list[Fields]:
    """Returns each turn's keys. A turn may be just the user's message."""
    if not 1 <= len(node.items()) <= MAX_TURNS:
        raise node.error(f"'turns' must have from 1 to {MAX_TURNS} turns")
    return [
        item.fields(("input", "expect"), required=["input"]) if item.is_mapping else {"input": item}
        for item in node.items()
    ]


def user(node: Node, scripted_turns: int) -> SimulatedUser:
    fields = node.fields(("goal", "max_turns"), required=["goal"])
    if "max_turns" in fields:
        most = fields["max_turns"].whole_number(scripted_turns + 1, MAX_TURNS)
    else:
        most = min(scripted_turns + _DEFAULT_MAX_TURNS, MAX_TURNS)
    return SimulatedUser(
        goal=fields["goal"].text().strip(), max_turns=most, opens=not scripted_turns
    )
