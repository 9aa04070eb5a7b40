"""Loads what a case asks: its input, and the messages before it."""

from proctor.loader.nodes import Node, each
from proctor.v1.suite_pb2 import Question, Turn

_ROLES = "user", "assistant"
_SYSTEM_ROLES = "system", "developer"
_TEXT_PARTS = "text", "input_text", "output_text"


def load(given: Node | None, history: Node | None) -> Question:
    """The input is a text, or a list of messages that ends with the question."""
    turns = list(map(_turn, each(history)))
    if not (given and given.is_list and any(item.is_mapping for item in given.items())):
        return _question(turns, given.text(may_be_empty=True) if given else "")
    *earlier, last = map(_turn, given.items())
    if last.role == "assistant":
        raise given.error(f"{given.name} must end with the user's message, which is the question")
    return _question([*turns, *earlier], last.content)


def _question(turns: list[Turn], text: str) -> Question:
    return Question(
        input=text,
        history=[turn for turn in turns if turn.role in _ROLES],
        system="\n\n".join(turn.content for turn in turns if turn.role in _SYSTEM_ROLES),
    )


def _turn(node: Node) -> Turn:
    fields = node.fields(None)
    if fields.keys() >= {"role", "content"}:
        role = fields["role"].choice((*_ROLES, *_SYSTEM_ROLES))
        # OpenAI's evals give their examples as system messages with such names.
        name = fields["name"].text(may_be_empty=True) if "name" in fields else ""
        example = {f"example_{each}": each for each in _ROLES}.get(name)
        return Turn(role=example or role, content=_content(fields["content"]))
    fields = node.fields(("role", "content", "system", *_ROLES))
    if len(fields) != 1 or (role := min(fields)) in ("role", "content"):
        raise node.error("a turn is either 'user: TEXT' or 'assistant: TEXT'")
    return Turn(role=role, content=fields[role].text(may_be_empty=True))


def _content(node: Node) -> str:
    if not node.is_list:
        return node.text(may_be_empty=True)
    texts = []
    for part in node.items():
        fields = part.fields(None, required=["type"])
        if (kind := fields["type"].text()) not in _TEXT_PARTS or "text" not in fields:
            raise part.error(f"this message holds '{kind:.40}', and Proctor sends only text")
        texts.append(fields["text"].text(may_be_empty=True))
    return "\n".join(texts)
