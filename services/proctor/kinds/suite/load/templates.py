"""A suite's `prompt` and `expect`, which each case fills with its variables."""

import dataclasses
import functools
import json
import re
import unicodedata

import regex

from proctor.display import one_line, suggestion
from proctor.loader.nodes import Fields, Node, Raw, each

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


@functools.lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Normalizes the name of a column, a key or a variable: "Best Answer" becomes best_answer."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    words = "_".join(re.findall(r"[^\W_]+", plain))
    return f"__{words}" if plain.strip().startswith("__") else words


class Templates:
    def __init__(self, suite: Fields) -> None:
        self._prompt, self._expect = suite.get("prompt"), suite.get("expect")
        self.in_prompt = _variables(self._prompt.raw) if self._prompt else set()
        self.in_expect = _variables(self._expect.raw) if self._expect else set()
        self.variables = self.in_prompt | self.in_expect
        self.has_prompt = self._prompt is not None
        self.has_expect = self._expect is not None and not self._expect.is_empty
        if self._prompt and ("{%" in self._prompt.text() or not self.in_prompt):
            raise self._prompt.error(
                "'prompt' must be text with variables, such as {{question}}, and no {% logic %}"
            )

    def prompt(self, variables: Fields, case: Node) -> str:
        assert self._prompt
        self._check(self.in_prompt, variables, case)
        return _filled_text(self._prompt.text(), variables).rstrip("\n")

    def expect(self, variables: Fields, case: Node) -> Node | None:
        """Fills in the suite's `expect`. Errors point to the case, which supplies the values."""
        if not (self._expect and self.in_expect):
            return self._expect
        self._check(self.in_expect, variables, case)
        items = [_filled(item.raw, variables, case.line) for item in each(self._expect)]
        return Node(Raw.sequence(items, case.line), case.file, "the suite's 'expect'")

    def _check(self, needed: set[str], variables: Fields, case: Node) -> None:
        for name in sorted(needed - variables.keys()):
            raise case.error(
                f"the suite uses {{{{{one_line(name)}}}}}, which this case does not have; "
                + suggestion(name, variables)
            )


def _variables(raw: Raw) -> set[str]:
    if raw.id == "scalar":
        return set(map(normalize_name, _PLACEHOLDER.findall(raw.value)))
    parts = raw.value if raw.id == "sequence" else [value for _, value in raw.value]
    return set().union(*map(_variables, parts))


def _filled(raw: Raw, variables: Fields, line: int, is_pattern: bool = False) -> Raw:
    if raw.id == "sequence":
        return Raw.sequence([_filled(item, variables, line) for item in raw.value], line)
    if raw.id == "mapping":
        pairs = [(k, _filled(v, variables, line, k.value == "regex")) for k, v in raw.value]
        return Raw("mapping", pairs, line)
    if whole := _PLACEHOLDER.fullmatch(raw.value):
        return variables[normalize_name(whole[1])].raw  # the value may be a list
    if not _PLACEHOLDER.search(raw.value):
        return dataclasses.replace(raw, line=line)  # it keeps its type, as a tool's argument needs
    return Raw.scalar(_filled_text(raw.value, variables, is_pattern), line)


def _filled_text(template: str, variables: Fields, is_pattern: bool = False) -> str:
    def value(placeholder: re.Match[str]) -> str:
        text = _as_text(variables[normalize_name(placeholder[1])])
        return regex.escape(text, literal_spaces=True) if is_pattern else text

    return _PLACEHOLDER.sub(value, template)


def _as_text(node: Node) -> str:
    if node.is_list:
        return "\n".join(map(_as_text, node.items()))
    if node.is_mapping:
        return json.dumps(node.data(), ensure_ascii=False)
    return node.text(may_be_empty=True)
