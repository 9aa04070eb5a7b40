"""Infers a block's purpose from the text before it and from its own code."""

import re

from proctor.kinds.rubric.score.blocks import Block
from proctor.kinds.rubric.score.naming import Part

# Cues in the text before a block.
_ASIDE = re.compile(
    r"\b(usage|try|verify|check|console|output|instead|could|would|if you|strategy|it works)\b",
    re.I,
)
_OPTIONAL = re.compile(
    r"(?<!\ban )(?<!\bis )(?<!\bare )(?<!\bwith )\boptional|"
    r"\b(here(.s| is) an optional|this \w* ?is optional|alternativ|bonus|you could|going further)|"
    r"\bif you (prefer|later|ever\b|eventually|outgrow|(need|want) to scale)",
    re.I,
)
_TEMPORARY = re.compile(r"\b(temporar\w+|revert|undo)\b", re.I)
_TRYOUT = re.compile(
    r"^[\W\d]{0,20}test|\b(for|as|a|quick) test|"
    r"\bto (test|see|confirm|verify|try|watch|demonstrate|check (that|it))\b|"
    r"\b(simulate|trigger|force) (an?|the) (\w+ )?(500|error|fail)",
    re.I | re.M,
)
_TEST = re.compile(r"\btest(s|ing)?\b", re.I)
_CORRECTION = re.compile(r"\b(corrected|fix(ed)?|revised|updated|final|this \w* ?instead)\b", re.I)
_MISTAKE = re.compile(
    r"\b(oops|sorry|apolog\w+|typo|correct(ed|ion)|(my|made a) mistake|I forgot)\b", re.I
)
_NEXT_STEP = re.compile(
    r"^[^\w\n]*+(\d+[.)]|(step|next|then|add|finally|now|continu\w+|part)\b(?!,? it\b))",
    re.I | re.M,
)
_FUTURE = re.compile(r"\b(grows?|larger|bigger|later|future|eventually|might|could|would)\b", re.I)

# Cues in a block's code.
_IMPORT = re.compile(r"\brequire\(|^(import|from) ", re.M)
_REQUEST = re.compile(r"\b(fetch|axios(\.\w+)?|http\.(get|request))\(")
_LOCAL = re.compile(r"""localhost|127\.0\.0\.1|fetch\(['"`]/""")
_SERVES = re.compile(r"\b(app|router)\.(get|use)\(|express\(\)|\bstdin\b(?! ?=)|\binput\(|open\(0")
_TEST_CODE = re.compile(r"""['"](node:test|supertest)['"]|^(assert\b|import (unit|py)test)""", re.M)


def is_test(part: Part) -> bool:
    """Returns whether the part's code is a test or a client, and serves nothing itself."""
    text = part.block.text
    is_client = _REQUEST.search(text) and _LOCAL.search(text)
    return bool(is_client or _TEST_CODE.search(text)) and not _SERVES.search(text)


def is_optional(part: Part) -> bool:
    return bool(_OPTIONAL.search(part.block.lead))


def is_tryout(part: Part) -> bool:
    """Returns whether the part is introduced as temporary, or as a way to try something out."""
    lead = part.block.lead
    return bool(_TEMPORARY.search(lead) or (_TRYOUT.search(lead) and not corrects(part)))


def corrects(part: Part) -> bool:
    return bool(_CORRECTION.search(part.block.lead)) and not is_optional(part)


def admits_a_mistake(part: Part) -> bool:
    return bool(_MISTAKE.search(part.block.lead)) and not (is_optional(part) or is_tryout(part))


def imports(part: Part) -> bool:
    return bool(_IMPORT.search(part.block.text))


def is_continuation(part: Part, parts: list[Part]) -> bool:
    """Returns whether the part is introduced as a next step, or directly follows other code."""
    if part.block.intro.strip():
        return is_next_step(part)
    return any(each.number == part.number - 1 for each in parts)


def is_next_step(part: Part) -> bool:
    return bool(_NEXT_STEP.search(part.block.lead))


def is_remark(part: Part) -> bool:
    return bool(_ASIDE.search(part.block.lead))


def mentions_tests(part: Part) -> bool:
    return bool(_TEST.search(part.block.lead))


def is_plan(block: Block) -> bool:
    return bool(_FUTURE.search(block.intro))
