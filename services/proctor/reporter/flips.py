"""Describes the cases that flipped, with what changed in their answers and their tool calls."""

import difflib
from collections.abc import Iterator, Sequence

from proctor.display import one_line, plural
from proctor.messages import outcome_name
from proctor.reporter.tables import shortened
from proctor.v1.comparison_pb2 import Comparison, Flip

_WORDS_AROUND = 4
_LEAST_LIKENESS = 0.5  # a diff of two answers that share less is harder to read than they are


def describe_flips(comparisons: Sequence[Comparison]) -> list[list[str]]:
    return [block for each in comparisons for block in _flips_of(each)]


def _flips_of(comparison: Comparison) -> Iterator[list[str]]:
    names = comparison.before_agent, comparison.after_agent
    before, after = names if names[0] != names[1] else ("Before", "After")
    for flip in comparison.flips:
        change = "passed, and now fails" if flip.regressed else "failed, and now passes"
        rechecks = ", ".join(map(outcome_name, flip.rechecks))
        yield [
            f"{names[1]}, {flip.case_id}: {change}",
            *([f"  Input: {shortened(flip.input)}"] if flip.input else []),
            f"  {before}: {shortened(flip.before_answer)}",
            f"  {after}: {shortened(flip.after_answer)}",
            *_answer_changes(flip),
            *_call_changes(flip),
            f"  The failure: {flip.reason}",
            *([f"  Rechecks: {rechecks}"] if rechecks else []),
        ]
    if more := comparison.regressed + comparison.improved - len(comparison.flips):
        yield [f"{names[1]}: {plural(more, 'more case')} flipped"]


def _answer_changes(flip: Flip) -> Iterator[str]:
    """Marks the words as `git diff --word-diff` does."""
    old, new = flip.before_answer.split(), flip.after_answer.split()
    matcher = difflib.SequenceMatcher(None, old, new)
    if old == new:
        yield from ["  The words are the same."] if old else []
    elif matcher.ratio() >= _LEAST_LIKENESS:
        hunks = []
        for group in matcher.get_grouped_opcodes(_WORDS_AROUND):
            words = []
            for change, start, end, new_start, new_end in group:
                removed, added = " ".join(old[start:end]), " ".join(new[new_start:new_end])
                marked = (removed and f"[-{removed}-]") + (added and f"{{+{added}+}}")
                words.append(removed if change == "equal" else marked)
            hunks.append(" ".join(words))
        yield f"  Changed words: {one_line(' ... '.join(hunks), 1000)}"


def _call_changes(flip: Flip) -> Iterator[str]:
    old, new = list(flip.before_tool_calls), list(flip.after_tool_calls)
    if not (flip.shows_tool_calls and (old or new)):
        return
    if old == new:
        yield "  The tool calls are the same."
        return
    yield "  Tool calls:"
    changes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for change, start, end, new_start, new_end in changes:
        yield from (f"    {'=' if change == 'equal' else '-'} {call}" for call in old[start:end])
        yield from (f"    + {call}" for call in new[new_start:new_end] if change != "equal")
