"""Warns when a suite's results suggest that its cases or the answers were misread."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from proctor.display import one_line, plural
from proctor.v1.trial_pb2 import (
    DOUBT_OTHER_RESULT,
    DOUBT_UNREADABLE,
    OUTCOME_FAILED,
    Doubt,
    ExpectationResult,
    Trial,
)

_Key = str | int
_DOUBTS = {
    DOUBT_OTHER_RESULT: "what was expected is in the answer, but its result may be another. That "
    "counts as met; to check the result alone, use 'final_number', 'choice' or 'equals'.",
    DOUBT_UNREADABLE: "no single final number or choice could be read from the answer. "
    "Check those answers, and consider asking for a last line such as 'Answer: ...'.",
}


def misreadings(trials: Sequence[Trial]) -> Iterator[str]:
    doubts: Counter[tuple[str, Doubt.ValueType]] = Counter()
    unanswered: Counter[str] = Counter()
    cases: set[int] = set()
    suspects: set[_Key] = set()  # what fails for every case also fails for the first
    first = None
    for trial in (trial for trial in trials if trial.expectations):
        cases.add(trial.case_number)
        if first in (None, trial.case_number):
            first = trial.case_number
            suspects.update(key for key, _ in _keyed(trial))
        for doubt in {result.doubt for result in trial.expectations} & _DOUBTS.keys():
            doubts[trial.agent, doubt] += 1
        if trial.reasoning and not trial.answer:
            unanswered[trial.agent] += 1
    if len(cases) > 1:
        yield from _never_met_warnings(trials, suspects, len(cases))
    for (agent, doubt), count in sorted(doubts.items()):
        yield f"In {plural(count, 'trial')} of {agent}, {_DOUBTS[doubt]}"
    for agent, count in sorted(unanswered.items()):
        yield f"In {plural(count, 'trial')} of {agent}, there was reasoning but no answer after it."


def _keyed(trial: Trial) -> Iterator[tuple[_Key, ExpectationResult]]:
    """Expectations are matched across cases by their description, and also by their position.

    One column of a table gives each case an expectation in the same position.
    """
    for position, result in enumerate(trial.expectations, start=1):
        yield from ((result.description, result), (position, result))


def _never_met_warnings(trials: Sequence[Trial], suspects: set[_Key], cases: int) -> Iterator[str]:
    """Warns of an expectation that fails for every case."""
    descriptions: dict[_Key, str] = {}
    failed_in: dict[_Key, set[int]] = defaultdict(set)
    for trial in trials:
        for key, result in _keyed(trial):
            if result.outcome != OUTCOME_FAILED:
                suspects.discard(key)
            elif key in suspects:
                descriptions.setdefault(key, result.description)
                failed_in[key].add(trial.case_number)
        if not suspects:
            return
    never_met = {
        key: words
        for key, words in descriptions.items()
        if key in suspects and len(failed_in[key]) == cases
    }
    for key, words in never_met.items():
        if isinstance(key, str):
            which = f"One expectation fails for every case: {one_line(words, 100)}"
        elif words not in never_met:
            which = f"Expectation {key} fails for every case, as in: {one_line(words, 100)}"
        else:
            continue
        yield f"{which}. Check that it was read as you meant it."
