"""Warns when a suite's results suggest that its cases or the answers were misread."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from proctor.display import one_line, plural
from proctor.v1.trial_pb2 import (
    DOUBT_OTHER_RESULT,
    DOUBT_UNREADABLE,
    OUTCOME_FAILED,
    ExpectationResult,
    Trial,
)

_DOUBTS = {
    DOUBT_OTHER_RESULT: "what was expected is in the answer, but its result may be another. That "
    "counts as met; to check the result alone, use 'final_number', 'choice' or 'equals'.",
    DOUBT_UNREADABLE: "no single final number or choice could be read from the answer. "
    "Check those answers, and consider asking for a last line such as 'Answer: ...'.",
}


def misreadings(trials: Sequence[Trial]) -> Iterator[str]:
    answered = [trial for trial in trials if trial.expectations]
    yield from _never_met_warnings(answered)
    doubts = Counter(
        (trial.agent, doubt)
        for trial in answered
        for doubt in {result.doubt for result in trial.expectations} & _DOUBTS.keys()
    )
    for (agent, doubt), count in sorted(doubts.items()):
        yield f"In {plural(count, 'trial')} of {agent}, {_DOUBTS[doubt]}"
    unanswered = Counter(t.agent for t in answered if t.reasoning and not t.answer)
    for agent, count in sorted(unanswered.items()):
        yield f"In {plural(count, 'trial')} of {agent}, there was reasoning but no answer after it."


def _never_met_warnings(trials: Sequence[Trial]) -> Iterator[str]:
    """Warns of an expectation that fails for every case.

    Expectations are matched across cases by their description, and also by their position, since
    one column of a table gives each case an expectation in the same position.
    """
    cases = len({trial.case_number for trial in trials})
    if cases < 2:
        return
    groups: dict[str | int, list[tuple[int, ExpectationResult]]] = defaultdict(list)
    for trial in trials:
        for position, result in enumerate(trial.expectations, start=1):
            for key in result.description, position:
                groups[key].append((trial.case_number, result))
    never_met = {
        key: group[0][1].description
        for key, group in groups.items()
        if all(result.outcome == OUTCOME_FAILED for _, result in group)
        and len({case for case, _ in group}) == cases
    }
    for key, words in never_met.items():
        if isinstance(key, str):
            which = f"One expectation fails for every case: {one_line(words, 100)}"
        elif words not in never_met:
            which = f"Expectation {key} fails for every case, as in: {one_line(words, 100)}"
        else:
            continue
        yield f"{which}. Check that it was read as you meant it."
