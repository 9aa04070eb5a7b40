"""Finds expected text in an answer, as a person would read both."""

import re
import unicodedata

import regex

REGEX_SECONDS = 2
_PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
)
_PLAIN = _PLAIN_QUOTES | str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\ufe0f", "")
)
_EMPHASIS = re.compile(r"\*\*|__|`")  # Markdown's
# Where plain characters would make another number: a long dash is no minus, and 1 1/2 is not 11.
_BREAKS = re.compile(
    r"(?<=\D[\u2014\u2015])(?=\d)|"
    r"(?<=\d)(?=[\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u2079\u2150-\u215e])"
)
# A number is not found inside another: 30 is not in 130, 1.30, 1,030, .30, -30, 300 or 30.5.
_NUMBER_STARTS = r"(?<!\d)(?<!\d[.,])(?<!(?<![^\s(\[=$])[.-])"
_NUMBER_ENDS = r"(?!\d)(?!,\d)(?!\.0*[1-9])"
_DECIMAL_ENDS = r"0*(?!\d)(?!\.\d)"  # 4.5 is in 4.50


def contains(answer: str, wanted: str, match_case: bool = False) -> bool:
    wanted = _comparable(wanted, match_case)
    pattern = re.escape(wanted)
    if wanted[:1].isdecimal():
        pattern = _NUMBER_STARTS + pattern
    elif re.match(r"[-.]\d", wanted):
        pattern = rf"(?<!\d){pattern}"
    if wanted[-1:].isdecimal():
        pattern += _DECIMAL_ENDS if re.search(r"(?<![\d.])\d+\.\d+$", wanted) else _NUMBER_ENDS
    text = _comparable(answer, match_case)
    return any(re.search(pattern, form) for form in (text, _EMPHASIS.sub("", text)))


def equals(answer: str, wanted: str, match_case: bool = False) -> bool:
    return _comparable(answer, match_case) == _comparable(wanted, match_case)


def matches(answer: str, pattern: str) -> bool:
    """Raises TimeoutError. It lets other threads run meanwhile."""
    plain_pattern = unicodedata.normalize("NFC", pattern).translate(_PLAIN_QUOTES)
    forms = dict.fromkeys([(pattern, answer), (plain_pattern, _plain(answer))])
    return any(regex.search(*form, timeout=REGEX_SECONDS, concurrent=True) for form in forms)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", _BREAKS.sub(" ", text).translate(_PLAIN)).translate(_PLAIN)


def _comparable(text: str, match_case: bool) -> str:
    plain = _plain(text) if match_case else _plain(_plain(text).casefold())
    return " ".join(plain.split())
