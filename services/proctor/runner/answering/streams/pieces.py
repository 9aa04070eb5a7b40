"""Joins the pieces of a streamed answer."""

import itertools
from typing import Any, NamedTuple

from proctor.display import one_line, storable
from proctor.runner.answering.replies import Unreadable
from proctor.v1.trajectory_pb2 import TrajectoryStep

_WHOLE_ANSWER_KEYS = ".output", ".answer", ".response"
_LONGEST_TOKEN = 12  # two longer pieces are not equal by chance


class Piece(NamedTuple):
    value: Any
    seconds: float
    step: TrajectoryStep
    source: str  # the event's name and the key, as in `token.text`


class Pieces:
    def __init__(self) -> None:
        self._pieces: list[Piece] = []

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def add(self, piece: Piece) -> None:
        self._pieces.append(piece)

    def finish(self) -> tuple[Any, float | None]:
        """Fills in the steps' texts. Returns the answer, and when its first text arrived."""
        if not self._pieces:
            return "", None
        *earlier, last = self._pieces
        first_seconds = self._pieces[0].seconds
        if not earlier and not isinstance(last.value, str):
            return last.value, first_seconds
        sources = list(dict.fromkeys(piece.source for piece in earlier))
        if sources[1:] or not all(isinstance(piece.value, str) for piece in earlier):
            raise Unreadable(f"its text is in several places: {_named(sources)}")
        if not earlier or (last.source == sources[0] and isinstance(last.value, str)):
            whole = "".join(piece.value for piece in earlier)
            is_repeat = last.value == whole and (len(whole) > _LONGEST_TOKEN or _are_words(earlier))
            return _fill_steps(earlier if is_repeat else self._pieces), first_seconds
        text = _fill_steps(earlier)
        if last.source.endswith(_WHOLE_ANSWER_KEYS):
            return last.value, first_seconds
        if "".join(text.split()).endswith("".join(str(last.value).split())):
            return text, first_seconds
        raise Unreadable(f"its text is in several places: {_named([*sources, last.source])}")


def _fill_steps(pieces: list[Piece]) -> str:
    """The user reads all the texts between the tool calls, so the answer has them all."""
    texts = []
    for _, group in itertools.groupby(pieces, lambda piece: id(piece.step)):
        own = list(group)
        texts.append(storable(_joined([piece.value for piece in own])))
        own[0].step.text = texts[-1]
    return "\n\n".join(texts)


def _joined(texts: list[str]) -> str:
    """Some streams send all the text so far, and not only what is new."""
    grows = all(later.startswith(earlier) for earlier, later in itertools.pairwise(texts))
    # Digits and marks may grow by chance, as in "1" and "10".
    has_grown = texts[-1] != texts[0] and _has_letters(texts[-1]) and len("".join(texts[:-1])) > 1
    if grows and (has_grown or len(texts[0]) > _LONGEST_TOKEN):
        return texts[-1]
    # A character outside the basic plane may be split between two JSON strings.
    return "".join(texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _are_words(pieces: list[Piece]) -> bool:
    texts = {piece.value for piece in pieces}
    return len(texts) > 1 and any(map(_has_letters, texts))


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _named(sources: list[str]) -> str:
    return one_line(" and ".join(f"'{source.strip('.')}'" for source in sources))
