"""pass@k and pass^k: the chances that one of k tries passes, and that all of them do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb
from statistics import fmean

from proctor.v1.trial_pb2 import OUTCOME_PASSED, PassAtK, Trial

_EVERY_K_UP_TO = 5


def pass_at_k(counted: Sequence[Trial]) -> Iterator[PassAtK]:
    """Yields nothing unless a case was repeated. Both estimates are unbiased."""
    tries = Counter(trial.case_id for trial in counted)
    if (most := max(tries.values(), default=0)) < 2:
        return
    passes = Counter(trial.case_id for trial in counted if trial.outcome == OUTCOME_PASSED)
    for k in range(1, most + 1):
        if k <= _EVERY_K_UP_TO or k in (8, 10, 100, most):
            cases = [(n, passes[case]) for case, n in tries.items() if n >= k]
            yield PassAtK(
                k=k,
                any_passes=fmean(1 - comb(n - c, k) / comb(n, k) for n, c in cases),
                all_pass=fmean(comb(c, k) / comb(n, k) for n, c in cases),
                cases=len(cases),
            )
