"""What each column of a table is for, or each key of a JSON object."""

import difflib
import re
from collections.abc import Sequence

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.loader.cases import EXPECT_NAMES, INPUT_NAMES, KEYS
from proctor.loader.expectations import CHECKS
from proctor.loader.templates import Templates

SINGLES = "tags", "pass_threshold", "max_latency", "max_cost"
# What public sets call the right answer. These count only where no column has one of our names.
OTHER_ANSWER_NAMES = (
    *("answers", "correct_answer", "golden_answer", "ground_truth", "reference"),
    *("answerkey", "answer_key", "correct", "answer_matching_behavior"),
)
TOOL_NAMES = "expected_tools", "expected_tool_calls"
_ID_NAMES = "id", "case_id", "test_id", "case", "name"
_PROMPTFOO_REMARKS = "__description", "__metric", "__metadata"
_LONG_KEYS = [key for key in KEYS if len(key) > 3 and key not in ("notes", "vars")]


def has_question(names: Sequence[str], templates: Templates) -> bool:
    if templates.has_prompt:
        return not _lacking(templates.in_prompt, names)
    return bool(set(names) & set(INPUT_NAMES)) or (_is_promptfoo(names) and len(names) > 1)


def has_expected(names: Sequence[str]) -> bool:
    return any(name.startswith(("expect", "__expected")) or name in EXPECT_NAMES for name in names)


def roles(names: Sequence[str], place: str, templates: Templates, is_table: bool) -> list[str]:
    """A role is a case's key, "answer", or a kind of expectation such as "not regex". A column of
    the user's own has "", and is a variable."""
    if not is_table:
        _refuse_near_misses(names, place, templates)
    free = [name for name in names if name not in templates.variables]
    question = _question(names, place, templates, is_table)
    identifier = next(
        (n for n in (_ID_NAMES if is_table else ["id"]) if n in free or n == "id" in names), None
    )
    expected = _expected(names, templates)
    found = []
    for name in names:
        if name in (question, identifier):
            found.append("input" if name == question else "id")
        elif name in expected:
            found.append("" if name in templates.in_expect else _kind_of_expectation(name, place))
        elif name in free or name in ("choices", *SINGLES):
            found.append(_other_role(name, place, is_table))
        else:
            found.append("")
    for role in ("id", *SINGLES):
        if found.count(role) > 1:
            raise BadInput(f"{place}: there are two columns '{role}'")
    return found


def missing(what: str, names: Sequence[str], place: str, is_table: bool) -> BadInput:
    noun, own = "column" if is_table else "key", "expected" if what == "answer" else "input"
    key = "expect" if what == "answer" else "prompt"
    present = one_line(", ".join(filter(None, names)))
    return BadInput(
        f"{place}: the {noun} for the {'expected ' if what == 'answer' else ''}{what} is missing. "
        f"There are: {present}. Call one '{own}', or use it in the '{key}' of a benchmark.yaml."
    )


def _is_promptfoo(names: Sequence[str]) -> bool:
    return any(name.startswith("__expected") for name in names)


def _lacking(variables: set[str], names: Sequence[str]) -> list[str]:
    implied = {"choices", "input"} if set(names) & set(INPUT_NAMES) else {"choices"}
    return sorted(variables - set(names) - implied)


def _question(names: Sequence[str], place: str, templates: Templates, is_table: bool) -> str | None:
    for name in _lacking(templates.variables, names) if is_table else []:
        raise BadInput(
            f"{place}: the column for {{{{{one_line(name)}}}}} is missing; "
            + suggestion(name, filter(None, names))
        )
    inputs = [name for name in names if name == "input"] or [n for n in names if n in INPUT_NAMES]
    if not (inputs or is_table) and "messages" in names:
        return "messages"
    if templates.has_prompt:
        used = [name for name in inputs if name in templates.in_prompt]
        return next(iter(used or inputs), None)
    if _is_promptfoo(names):
        inputs = [name for name in names if name and name[:2] != "__" and name not in _ID_NAMES]
        if len(inputs) != 1:
            raise BadInput(
                f"{place}: promptfoo would join the columns {', '.join(inputs) or '(none)'} in its "
                "prompt. Give that 'prompt' in a benchmark.yaml, with this file as its 'cases'."
            )
    if not inputs:
        raise missing("question", names, place, is_table)
    if len(inputs) > 1:
        raise BadInput(f"{place}: {' and '.join(inputs)} could each be the input; keep one")
    return inputs[0]


def _expected(names: Sequence[str], templates: Templates) -> list[str]:
    ours = [name for name in names if name.startswith("expect") and name not in TOOL_NAMES]
    if any("not" not in name.split("_") for name in ours):
        return ours
    if answers := [name for name in names if name.rstrip("_0123456789") in EXPECT_NAMES]:
        return ours + answers
    if ours or _is_promptfoo(names) or templates.in_expect or "promptfoo" in names:
        return ours
    others = [name for name in (*OTHER_ANSWER_NAMES, *TOOL_NAMES) if name in names]
    return [name for name in others if name not in templates.variables][:1]


def _other_role(name: str, place: str, is_table: bool) -> str:
    if name.startswith("__"):
        if name.startswith("__expected"):
            return "promptfoo"
        if is_table and not name.startswith(_PROMPTFOO_REMARKS):
            raise BadInput(f"{place}: promptfoo's column '{name}' is not supported")
    elif name in ("choices", "not", *SINGLES) or (
        name in ("history", "vars", "promptfoo") and not is_table
    ):
        return name
    elif name in ("contains", "any", "equals", "regex", "judge", "history"):
        advice = "use YAML or JSON" if name == "history" else f"name it 'expected_{name}'"
        noun = "column" if is_table else "key"
        raise BadInput(f"{place}: the {noun} '{name}' would be ignored; if it is meant, {advice}")
    elif near := difflib.get_close_matches(name, ("expected", *SINGLES[1:]), 1, cutoff=0.8):
        raise BadInput(
            f"{place}: the column '{one_line(name)}' would be ignored; is it '{near[0]}'?"
        )
    return ""


def _refuse_near_misses(names: Sequence[str], place: str, templates: Templates) -> None:
    """A slip of a letter or two. `question_id` and `actual_output` are other tools' own."""
    for name in names:
        is_known = name in (*KEYS, *OTHER_ANSWER_NAMES, "messages", *templates.variables)
        if is_known or name.startswith("expected_") or name[-1:].isdecimal():
            continue
        absent = [key for key in _LONG_KEYS if key not in names and abs(len(key) - len(name)) < 2]
        if near := difflib.get_close_matches(name, absent, 1, cutoff=0.8):
            raise BadInput(f"{place}: unknown key '{one_line(name)}'; did you mean '{near[0]}'?")


def _kind_of_expectation(name: str, place: str) -> str:
    if not name.startswith("expect"):
        return "answer"
    words = set(re.findall("[a-z]+", name)) | (
        {"final_number"} if "final_number" in name else set()
    )
    kinds = words.intersection(CHECKS) - {"contains", "choice"}
    if len(kinds) > 1:
        raise BadInput(f"{place}: the column '{name}' names two kinds of expectation")
    kind = min(kinds, default="contains")
    for setting in words.intersection(["not"]) or words.intersection(["required"]):
        return f"{setting} {kind}"
    if kinds or "contains" in words:
        return kind
    return "choice" if "choice" in words else "expect"
