"""Reads the `__expected` cells of promptfoo's CSV: `[not-]type[(threshold)][:value]`."""

import re

import regex

from proctor.display import one_line
from proctor.loader.nodes import Node
from proctor.v1.suite_pb2 import Expectation, Texts

_CELL = re.compile(
    r"(?P<not>not-)?(?P<type>[a-z][a-z0-9-]*)(\((?P<limit>[^()]*)\))?(:(?P<value>.*))?", re.S
)
_TEXT_TYPES = re.compile(r"(?P<i>i)?contains(-(?P<of>any|all))?")
_LIST_ITEM = re.compile(r'\s*+"(?P<quoted>(?:[^"\\]|\\.|"")*+)"\s*+(?=,|$)|[^,]+', re.S)
_OTHER_TYPES = "equals", "starts-with", "regex", "llm-rubric", "grade", "latency", "cost"
# Unsupported assertion types. If not rejected, they would be compared with the answer as text.
_UNSUPPORTED = re.compile(
    r"javascript|python|ruby|fn|eval|file|package|webhook|similar|factuality|classifier|moderation|"
    r"guardrails|levenshtein|bleu|gleu|meteor|pi|human|perplexity(-score)?|rouge-.|g-eval|"
    r"(answer|conversation)-relevance|finish-reason|select-best|max-score|word-count|skill-used|"
    r"(is|contains|context|model-graded|trace|tool-call)-.+|search-rubric|trajectory|promptfoo"
)


def load(cell: Node) -> Expectation:
    text = cell.text().strip()
    found = _CELL.fullmatch(text)
    kind = found["type"] if found else ""
    if not found or not (kind in _OTHER_TYPES or _TEXT_TYPES.fullmatch(kind)):
        if _UNSUPPORTED.fullmatch(kind):
            raise cell.error(
                f"promptfoo's '{kind}' is not supported: it runs code, or Proctor lacks it"
            )
        return Expectation(equals=text, match_case=True, weight=1)
    value, negated = (found["value"] or "").strip(), bool(found["not"])
    if kind in ("latency", "cost"):
        if negated:
            raise cell.error(f"promptfoo's 'not-{kind}' is not supported")
        limit = cell.with_text(found["limit"] or "", f"the limit in {kind}(LIMIT)").number(
            least=0, most=1e12
        )
        if kind == "cost":
            return Expectation(max_cost_usd=limit)
        return Expectation(max_latency_seconds=limit / 1000)
    if not value.strip(", ") or (
        kind.endswith(("-any", "-all")) and not "".join(_listed(value)).strip()
    ):
        raise cell.error(f"'{one_line(text)}' needs a value, as in '{kind}:TEXT'")
    if value.startswith(("file://", "package:")) or "{{" in value:
        raise cell.error(
            f"'{one_line(text)}' refers to a file or a variable, which is not supported"
        )
    expectation = _assertion(kind, value, cell)
    expectation.negated, expectation.weight = negated, 0 if negated else 1
    return expectation


def _assertion(kind: str, value: str, cell: Node) -> Expectation:
    if textual := _TEXT_TYPES.fullmatch(kind):
        parts = _listed(value) if textual["of"] else [value]
        texts = Texts(any=filter(str.strip, parts), all=textual["of"] == "all")
        return Expectation(contains=texts, match_case=not textual["i"])
    if kind == "equals":
        return Expectation(equals=value, match_case=True)
    if kind == "starts-with":
        return Expectation(regex=f"^{regex.escape(value, literal_spaces=True)}")
    if kind == "regex":
        return Expectation(regex=cell.with_text(value, "the pattern").pattern())
    return Expectation(judge=value)


def _listed(value: str) -> list[str]:
    """Splits at commas outside quotes. In quotes, a quote is doubled or follows a backslash."""
    return [
        item[0].strip()
        if item["quoted"] is None
        else re.sub(r'\\(["\\])|"(")', r"\1\2", item["quoted"])
        for item in _LIST_ITEM.finditer(value)
    ]
