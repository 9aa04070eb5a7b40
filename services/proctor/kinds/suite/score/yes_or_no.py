"""Reads which of two opposite words, such as yes and no, an answer gives."""

import re

from proctor.kinds.suite.score import plain

PAIRS = ("yes", "no"), ("true", "false"), ("valid", "invalid")
# Any word but "yes" must end its clause, since it may just begin a sentence, as in "no one knows".
_WORD_END = r"(?<=yes)\b(?! (?:and|or) )|(?=[\"'}]?[ \r]*(?:[.,!:;\n]|-(?!one)|$))"


def read(answer: str, pair: tuple[str, str]) -> str | None:
    """Returns the last word announced, else the opening word, else the only one of the two used."""
    text = plain.as_read(answer).casefold().strip()
    either = "|".join(pair)
    word = rf"\W{{0,4}}({either})(?:{_WORD_END})"
    announced: list[str] = re.findall(rf"(?:answer(?: is\b|\"?:)|\\boxed){word}", text)
    if announced:
        return announced[-1]
    if opening := re.match(word, text):
        return opening[1]
    if "yes" in pair:  # "no" is too common a word to mean anything elsewhere
        return None
    meant = {
        pair[pair.index(found) != bool(denial)]
        for denial, found in re.findall(rf"(not |n't )?\b({either})\b", text)
    }
    # Case files may give the answer to a yes-or-no question as true or false.
    if not meant and "true" in pair and (said := read(answer, PAIRS[0])):
        return pair[PAIRS[0].index(said)]
    return meant.pop() if len(meant) == 1 else None
