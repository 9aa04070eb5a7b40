"""Separates a model's inline reasoning from its answer."""

import re

# How each family of models opens and closes its reasoning.
_TAGS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_ANY_TAG = "|".join(map(re.escape, [*_TAGS, *_TAGS.values()]))
_FLAGS = re.IGNORECASE | re.ASCII
_TAG = re.compile(_ANY_TAG, _FLAGS)
# A tag inside code or quotes is only a mention, and does not mark reasoning.
_TAG_OR_MENTION = re.compile(
    rf"""(?sm:^[ \t]*```.*?```)|`[^`\n]*`|(["'])(?:{_ANY_TAG})\1|(?P<tag>{_ANY_TAG})""", _FLAGS
)
_LEADS_UP = re.compile(r"\b(an?|the|with|at|by|of|in|before|after|and|uses?|tags?) $")
_GOES_ON = re.compile(r" [a-z]|[.,]")


def split(text: str) -> tuple[str, str]:
    """Returns the reasoning and the answer. A text without reasoning is the answer, unchanged."""
    if not _TAG.search(text):
        return "", text
    thoughts: list[str] = []
    answer: list[str] = []
    start = position = 0
    while found := _TAG_OR_MENTION.search(text, position):
        position = found.end()
        if not found["tag"]:
            continue
        before = text[start : found.start()]
        is_mention = _is_within_a_sentence(before, text[position : position + 2])
        if not (closing := _TAGS.get(found["tag"].lower())):
            if is_mention:
                continue
            # A chat template often writes the opening tag, so the reply has only the closing one.
            thoughts += [*answer, before]
            answer = []
        elif closed := _closing_tag(closing, text, position):
            answer.append(before)
            thoughts.append(text[position : closed.start()])
            position = closed.end()
        elif is_mention:
            break
        else:
            answer.append(before)
            thoughts.append(text[position:])
            position = len(text)
        start = position
    if not thoughts:
        return "", text
    reasoning = "\n\n".join(filter(None, map(str.strip, thoughts)))
    return reasoning, "".join([*answer, text[start:]]).strip().removesuffix("<|return|>")


def _closing_tag(tag: str, text: str, position: int) -> re.Match[str] | None:
    return re.compile(re.escape(tag), _FLAGS).search(text, position)


def _is_within_a_sentence(before: str, after: str) -> bool:
    """Whether the tag is only mentioned, as in "it starts with a <think> tag"."""
    return bool(_LEADS_UP.search(before[-10:]) and _GOES_ON.match(after))
