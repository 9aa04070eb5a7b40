"""Reads whether an answer comes down on yes or on no."""

import re

from proctor.scorer import plain

_PAIRS = ("yes", "no"), ("true", "false"), ("valid", "invalid")
OPPOSITES = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_WORD = rf"\W{{0,4}}({'|'.join(OPPOSITES)})(?=[\"'}}]?(?:[.,!:;\n]| -|$))"
_ANNOUNCED = re.compile(rf"(?:\banswer(?: is\b|:)|\\boxed){_WORD}")
_OPENING = re.compile(_WORD)


def read(answer: str) -> str | None:
    """The word that it announces last, or else the one that it opens with."""
    text = plain.as_read(answer).casefold().strip()
    announced: list[str] = _ANNOUNCED.findall(text)
    opening = _OPENING.match(text)
    return announced[-1] if announced else opening[1] if opening else None
