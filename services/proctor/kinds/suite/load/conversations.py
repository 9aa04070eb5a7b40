"""Loads the cases that are conversations: scripted `turns`, and a simulated `user`."""

from proctor.loader.nodes import Fields, Node
from proctor.v1.suite_pb2 import SimulatedUser

KEYS = "turns", "user"
MAX_TURNS = 50
_DEFAULT_MAX_TURNS = 10


def is_conversation(fields: Fields) -> bool:
    """Other tools' files use both keys for other things, such as a user's name."""
    turns, user = fields.get("turns"), fields.get("user")
    if user and user.is_mapping and "goal" in user.fields(None):
        return True
    items = turns.items() if turns and turns.is_list else []
    return any(item.is_mapping and "input" in item.fields(None) for item in items)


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
