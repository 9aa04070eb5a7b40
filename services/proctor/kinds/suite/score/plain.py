"""Removes the typography and markup that a human reader would ignore."""

import re
import unicodedata

PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
)
_PLAIN = PLAIN_QUOTES | str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2044\u2215", "/")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\ufe0f", "")
)
# A space goes where normalizing would change a number: a long dash is not a minus sign, and a 1
# followed by the character for 1/2 is not 11/2.
_LONG_DASHES = "\u2014\u2015"
_RAISED = "\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u2079\u2150-\u215e"
_BREAKS = re.compile(rf"(?<=\D[{_LONG_DASHES}])(?=[$\u20ac\u00a3(]?\d)|(?<=\d)(?=[{_RAISED}])")
_MAY_BREAK = re.compile(f"[{_LONG_DASHES}{_RAISED}]")  # far quicker to look for
# These are applied in order. The lookarounds leave 2**3, 2*3*4 and snake_case_names alone. They
# make a search slow, so each pattern is tried only on a text that has one of its characters.
_MARKUP = [
    (characters, re.compile(pattern), replacement)
    for characters, pattern, replacement in (
        ("`~<", r"(?<!`)``?(?!`)|~~|</?(?:b|i|u|em|strong|mark|code)>", ""),
        ("*_", r"(?<![\d*_])(?:\*{2,}+|_{2,}+)|(?<![*_])(?:\*{2,}+|_{2,}+)(?!\d)", ""),
        ("*", r"(?<![\d)])\*(?=\S)([^*\n]+)(?<=\S)\*(?!\d)", r"\1"),
        ("_", r"(?<!\w)_(?=\S)((?:[^_\n]|(?<=\w)_(?=\w))++)(?<=\S)_(?!\w)", r"\1"),
        # LaTeX, as models write numbers in it.
        ("\\", r"\\(?:text(?:bf|it)?|math(?:bf|rm))\{([^{}]*)\}", r"\1"),
        ("\\{", r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})", ","),
        ("\\", r"(?<=\d)(?=\\[dt]?frac)", " "),
        ("\\", r"\\[dt]?frac(?:\{(-?\d+)\}\{(\d+)\}|(\d)(\d))", r"\1\3/\2\4"),
        ("\\", r"\\([$%])", r"\1"),
    )
]
MARKUP_CHARACTERS = frozenset("".join(characters for characters, _, _ in _MARKUP))
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def typography(text: str) -> str:
    """Normalizes each letter, digit, quote and dash to a single form."""
    if text.isascii():
        return text
    text = _BREAKS.sub(" ", text) if _MAY_BREAK.search(text) else text
    return _plain(unicodedata.normalize("NFKC", _plain(text)))


def _plain(text: str) -> str:
    """`translate` is slow, and most texts have only a few characters that it could change."""
    return _NOT_ASCII.sub(lambda found: found[0].translate(_PLAIN), text)


def without_markup(text: str) -> str:
    for characters, pattern, replacement in _MARKUP:
        if any(each in text for each in characters):
            text = pattern.sub(replacement, text)
    return text


def as_read(text: str) -> str:
    return typography(without_markup(text))
