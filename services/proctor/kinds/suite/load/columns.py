"""Decides the role of each column of a table, or of each key of a JSON object."""

import difflib
import re
from collections.abc import Sequence

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.kinds.suite.load.cases import EXPECT_NAMES, INPUT_NAMES, KEYS
from proctor.kinds.suite.load.expectations import CHECKS
from proctor.kinds.suite.load.templates import Templates

SINGLES = "tags", "pass_threshold", "max_latency", "max_cost"
# If a file has one of these, its `answer` is some agent's earlier reply, or one of the options.
_TRUTH_NAMES = "ground_truth", "ground_truths", "correct_answer", "golden_answer"
OTHER_ANSWER_NAMES = (
    *(*_TRUTH_NAMES, "answers", "answerkey", "answer_key", "reference"),
    *("correct", "answer_matching_behavior"),
)
TOOL_NAMES = "expected_tools", "expected_tool_calls"
_ID_NAMES = "id", "case_id", "test_id", "case", "name"
_PROMPTFOO_REMARKS = "__description", "__metric", "__metadata"
_ABOUT_THE_ANSWER = re.compile(
    rf"_({'|'.join(CHECKS)}|not|required|response|result|reply|text|completion|value)(?![a-z])"
)
_LONG_KEYS = [key for key in KEYS if len(key) > 3 and key not in ("notes", "vars")]


def has_question(names: Sequence[str], templates: Templates) -> bool:
    if templates.has_prompt:
        return not _missing_variables(templates.in_prompt, names)
    return bool(set(names) & set(INPUT_NAMES)) or (_is_promptfoo(names) and len(names) > 1)


def has_expected(names: Sequence[str]) -> bool:
    return any(name.startswith(("expect", "__expected")) or name in EXPECT_NAMES for name in names)


def roles(names: Sequence[str], location: str, templates: Templates, is_table: bool) -> list[str]:
    """Returns each column's role: a case's key, "answer", or an expectation such as "not regex".

    Any other column has the role "", and is a variable.
    """
    if not is_table:
        _reject_typos(names, location, templates)
    free = [name for name in names if name not in templates.variables]
    question = _question(names, location, templates, is_table)
    identifier = _identifier(names, templates, is_table)
    expected = _expected(names, templates, is_table)
    found = []
    for name in names:
        if name in (question, identifier):
            found.append("input" if name == question else "id")
        elif name in expected:
            found.append(
                "" if name in templates.in_expect else _kind_of_expectation(name, location)
            )
        elif name in free or name in ("choices", *SINGLES):
            found.append(_other_role(name, location, is_table))
        else:
            found.append("")
    for role in ("id", *SINGLES):
        if found.count(role) > 1:
            raise BadInput(f"{location}: there are two columns '{role}'")
    return found


def missing(name: str, names: Sequence[str], location: str, is_table: bool) -> BadInput:
    what, template = ("question", "prompt") if name == "input" else ("expected answer", "expect")
    return BadInput(
        f"{location}: the {_noun(is_table)} for the {what} is missing. "
        f"There are: {one_line(', '.join(filter(None, names)))}. "
        f"Call one '{name}', or use it in the '{template}' of a benchmark.yaml."
    )


def _noun(is_table: bool) -> str:
    return "column" if is_table else "key"


def _identifier(names: Sequence[str], templates: Templates, is_table: bool) -> str | None:
    """Returns the id column. A `name` that the prompt uses is data and may repeat, so is no id."""
    if "id" in names:
        return "id"
    free = (name for name in _ID_NAMES if name in names and name not in templates.variables)
    return next(free, None) if is_table else None


def _is_promptfoo(names: Sequence[str]) -> bool:
    return any(name.startswith("__expected") for name in names)


def _missing_variables(variables: set[str], names: Sequence[str]) -> list[str]:
    implied = {"choices", "input"} if set(names) & set(INPUT_NAMES) else {"choices"}
    return sorted(variables - set(names) - implied)


def _question(
    names: Sequence[str], location: str, templates: Templates, is_table: bool
) -> str | None:
    for name in _missing_variables(templates.variables, names) if is_table else []:
        raise BadInput(
            f"{location}: the column for {{{{{one_line(name)}}}}} is missing; "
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
                f"{location}: promptfoo would join the columns {', '.join(inputs) or '(none)'} "
                "in its prompt. Give that 'prompt' in a benchmark.yaml, with this file as its "
                "'cases'."
            )
    if not inputs:
        raise missing("input", names, location, is_table)
    if len(inputs) > 1:
        raise BadInput(f"{location}: {' and '.join(inputs)} could each be the input; keep one")
    return inputs[0]


def _expected(names: Sequence[str], templates: Templates, is_table: bool) -> list[str]:
    ours = [name for name in names if name.startswith("expect") and name not in TOOL_NAMES]
    answers = [name for name in names if name.rstrip("_0123456789") in EXPECT_NAMES]
    truths = [name for name in _TRUTH_NAMES if name in names][:1]
    # For compatibility, a table with an `answer` is scored on it unless the suite asks otherwise.
    keeps_its_answer = set(answers) & set(EXPECT_NAMES) - (set() if is_table else {"answer"})
    if keeps_its_answer and templates.in_expect.isdisjoint(truths):
        truths = []
    if not is_table and (answers or truths):
        # If there is an answer, a key such as `expected_sources` belongs to another tool.
        ours = [name for name in ours if name in answers or _ABOUT_THE_ANSWER.search(name)]
    if any("not" not in name.split("_") for name in ours):
        return ours
    if truths or answers:
        return ours + (truths or answers)
    if ours or _is_promptfoo(names) or templates.in_expect or "promptfoo" in names:
        return ours
    others = [name for name in (*OTHER_ANSWER_NAMES, *TOOL_NAMES) if name in names]
    return [name for name in others if name not in templates.variables][:1]


def _other_role(name: str, location: str, is_table: bool) -> str:
    if name.startswith("__"):
        if name.startswith("__expected"):
            return "promptfoo"
        if is_table and not name.startswith(_PROMPTFOO_REMARKS):
            raise BadInput(f"{location}: promptfoo's column '{name}' is not supported")
    elif name in ("choices", "not", *SINGLES) or (
        name in ("history", "vars", "promptfoo") and not is_table
    ):
        return name
    elif name in ("contains", "any", "equals", "regex", "judge", "history"):
        advice = "use YAML or JSON" if name == "history" else f"name it 'expected_{name}'"
        noun = _noun(is_table)
        raise BadInput(
            f"{location}: the {noun} '{name}' would be ignored; if it is meant, {advice}"
        )
    elif is_table and (
        near := difflib.get_close_matches(name, ("expected", *SINGLES[1:]), 1, cutoff=0.8)
    ):
        raise BadInput(
            f"{location}: the column '{one_line(name)}' would be ignored; is it '{near[0]}'?"
        )
    return ""


def _reject_typos(names: Sequence[str], location: str, templates: Templates) -> None:
    """Rejects a key that looks like a typo, a letter or two away from a known key.

    `question_id` and `actual_output` belong to other tools and are allowed. So is `expert`, in a
    case that already has its answer.
    """
    complete = [group for group in (INPUT_NAMES, EXPECT_NAMES) if set(group) & set(names)]
    lacking = set(_LONG_KEYS).difference(names, *complete)
    for name in names:
        is_known = name in (*KEYS, *OTHER_ANSWER_NAMES, "messages", *templates.variables)
        if is_known or name.startswith("expected_") or name[-1:].isdecimal():
            continue
        alike = [key for key in lacking if abs(len(key) - len(name)) < 2]
        near = difflib.get_close_matches(name, alike, 1, cutoff=0.8)
        if near := near or difflib.get_close_matches(name, ("expect", "expected"), 1, cutoff=0.9):
            raise BadInput(f"{location}: unknown key '{one_line(name)}'; did you mean '{near[0]}'?")


def _kind_of_expectation(name: str, location: str) -> str:
    if not name.startswith("expect"):
        return "answer"
    words = set(re.findall("final_number|[a-z]+", name))
    kinds = words.intersection(CHECKS) - {"contains", "choice"}
    if len(kinds) > 1:
        raise BadInput(f"{location}: the column '{name}' names two kinds of expectation")
    kind = min(kinds, default="contains")
    for setting in words.intersection(["not"]) or words.intersection(["required"]):
        return f"{setting} {kind}"
    if kinds or "contains" in words:
        return kind
    return "choice" if "choice" in words else "expect"
