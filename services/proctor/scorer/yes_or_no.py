"""Reads whether an answer comes down on yes or on no."""

import re

from proctor.scorer import plain

_PAIRS = ("yes", "no"), ("true", "false"), ("valid", "invalid")
OPPOSITES = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
# Other words than yes may just begin a sentence, as in "no one knows".
_WORD_END = r"(?<=yes)\b(?! (?:and|or) )|(?=[\"'}]?[ \r]*(?:[.,!:;\n]|-(?!one)|$))"
_WORD = rf"\W{{0,4}}({'|'.join(OPPOSITES)})(?:{_WORD_END})"
_ANNOUNCED = re.compile(rf"(?:answer(?: is\b|\"?:)|\\boxed){_WORD}")
_OPENING = re.compile(_WORD)
_MENTION = re.compile(r"(not |n't )?\b(true|false|valid|invalid)\b")


def read(answer: str) -> str | None:
    """The word that it announces last, or else the one that it opens with. An answer that only
    ever denies a word, as in "that is not true", gives the opposite."""
    text = plain.as_read(answer).casefold().strip()
    announced: list[str] = _ANNOUNCED.findall(text)
    if announced:
        return announced[-1]
    if opening := _OPENING.match(text):
        return opening[1]
    mentions = {(bool(denial), word) for denial, word in _MENTION.findall(text)}
    denied, word = mentions.pop() if len(mentions) == 1 else (False, "")
    return OPPOSITES[word] if denied else None
