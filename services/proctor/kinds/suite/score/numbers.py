"""Finds the numbers in plain text, including their signs and fractions."""

import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import regex

_NUMBER = regex.compile(
    r"""
    (?P<minus>
        # After a word or a number, a dash is a hyphen or a range.
        (?<![\p{LC}\d)\]}%\u00b0-] | \d["'] | \d[ ]?[\p{Sc}\p{Lo}]{1,3} | \p{LC}\.) -
        (?P<opening> (?:
            [(\[{] | \\boxed\{ | \\(?:left)?\(
          | (?:[a-z]{0,3}\p{Sc}|usd|eur|gbp|chf|jpy|inr|rs\.?|kr)[ ]?
        ){0,3} )
      | \b negative[ ] | (?<=\bis[ ]|:[ ]|^) minus[ ]
    )?
    (?:
        # Dates, times, years and pairs such as 401/403 have slashes too.
        (?<!\d[:/]) (?:(?P<whole>\d{1,9})\ (?=\d/|1\d/[1-9]\d))?
        (?:
            (?P<above>\d\d?) \)?/\(? (?!(?:19|20)(?!00)\d\d\b) (?P<below>\d{1,9})
          | (?!(?:19|20)(?!00)\d\d\b) (?P<above>\d{3,9}) \)?/\(? (?P<below>10{2,8}|\d\d?)
          | (?P<above>\d\d?) \ /\  (?P<below>100|\d\d?)
        )
        (?![.,:/]?\d)
      | (?P<digits> \d++ (?:[.,]\d++)*+ | (?<![\p{LC}\d.)\]]) \.\d++ )
      | (?P<formula> \\[dt]?frac (?: \{ (?:[^{}]{1,99}+|\{[^{}]{0,99}\}){0,9} \} ){2} )
    )
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
# Digits with a leading zero are a code, not a number. Groups have three digits, or two as in India.
_DECIMAL = re.compile(
    r"(?!0[\d,])(\d{0,99}|\d{1,3}(,\d{3}){1,30}|\d\d?(,\d\d){1,9},\d{3})(\.\d{1,99})?"
)
_SPACED_GROUPS = re.compile(r"(?<![\d.,:/-])(?<!\d )[1-9]\d{0,2}(?: \d{3}){1,9}(?! ?\d)")
_LIST_ITEM = re.compile("[^,]+")


class Number(NamedTuple):
    start: int
    end: int
    spelling: str  # normalized, so it is the same however the number was written
    value: Fraction | None  # None for a code, a version or a formula


def find(text: str) -> Iterator[Number]:
    for found in _NUMBER.finditer(text):
        if found["formula"]:
            yield Number(*found.span(), found[0], None)
            continue
        sign, opening, digits = "-" if found["minus"] else "", found["opening"], found["digits"]
        if digits and digits.count(",") > 1 and not _DECIMAL.fullmatch(digits):
            yield from _listed(found)
            continue
        spelling, value = _decimal(digits) if digits else _fraction(found)
        if digits and text[found.start() - 1 : found.start()] in ("v", "V"):
            spelling, value = digits, None
        signed = -value if sign and value else value
        yield Number(*found.span(), f"{opening or ''}{sign}{spelling}", signed)


def respelled(text: str) -> str:
    """Normalizes the spelling of each number, so that 45,000.0 and 45000 become the same text."""
    text, parts, end = with_groups_joined(text), [], 0
    for number in find(text):
        parts += [text[end : number.start], number.spelling]
        end = number.end
    return "".join([*parts, text[end:]])


def with_groups_joined(text: str) -> str:
    """Turns 45 000, as many countries write it, into 45000."""
    return _SPACED_GROUPS.sub(lambda found: found[0].replace(" ", ""), text)


def _decimal(digits: str) -> tuple[str, Fraction | None]:
    if not _DECIMAL.fullmatch(digits):
        return digits, None
    number = Decimal(digits.replace(",", ""))
    spelling = f"{number:f}"
    return spelling.rstrip("0").rstrip(".") if "." in spelling else spelling, Fraction(number)


def _fraction(found: regex.Match[str]) -> tuple[str, Fraction | None]:
    whole, above, below = found["whole"], found["above"], found["below"]
    value = int(whole or 0) + Fraction(int(above), int(below)) if int(below) else None
    return f"{whole or ''} {above}/{below}".lstrip(), value


def _listed(found: regex.Match[str]) -> Iterator[Number]:
    """Yields the numbers of a comma-separated list, such as 1,2,3."""
    for item in _LIST_ITEM.finditer(found.string, found.start("digits"), found.end()):
        spelling, value = _decimal(item[0])
        if found["minus"] and item.start() == found.start("digits"):
            yield Number(found.start(), item.end(), f"-{spelling}", value and -value)
        else:
            yield Number(*item.span(), spelling, value)
