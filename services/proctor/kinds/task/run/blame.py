"""Decides what a doubtful verification is worth, and whose fault it is if it is worth nothing.

An agent can break its verifier, or make a download seem to fail. So nothing in its sandbox proves
that the fault lies elsewhere. A control does: the same verifier in a fresh sandbox, after the
task's solution if there is one.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from proctor.display import one_line
from proctor.kinds.task.run.verifier import Verification


class NoVerdict(Exception):
    """The trial is UNSCORED. By default it is left out of the means."""

    def __init__(
        self,
        reason: str,
        *,
        counts_as_zero: bool = False,
        is_final: bool = False,
        retryable: bool = False,
    ) -> None:
        super().__init__(reason)
        self.counts_as_zero, self.is_final, self.retryable = counts_as_zero, is_final, retryable


@dataclass(frozen=True)
class Control:
    verification: Verification
    is_solved: bool  # otherwise the task was left untouched


def is_doubtful(found: Verification) -> bool:
    return not (found.is_full or found.is_forged) and bool(found.problem or found.failures)


def describe(found: Verification, failures: set[str] | None = None) -> str:
    if not (failures := found.failures if failures is None else failures):
        return found.problem
    return one_line(f"a download of the verifier failed ({', '.join(sorted(failures))})", 600)


async def settle(
    found: Verification, control: Control, verify_again: Callable[[], Awaitable[Verification]]
) -> Verification:
    """Returns the verification that counts, or raises NoVerdict."""
    other = control.verification
    if not other.is_full and (shared := found.failures & other.failures):
        raise NoVerdict(f"{describe(found, shared)}, and so it does in a fresh sandbox")
    if found.problem and other.problem and control.is_solved:
        raise NoVerdict(f"{found.problem}. It gives the task's solution no reward either")
    if _own_failures(found, other):
        found = await verify_again()  # the fault may have passed
    if not is_doubtful(found):
        return found
    failures = _own_failures(found, other)
    if failures & found.unreachable:  # only the gateway decides that, and no agent can sway it
        raise NoVerdict(describe(found, failures))
    if failures or found.problem:
        proof = "" if other.problem else ". It works in a fresh sandbox"
        reason = f"{describe(found, failures)}{proof}"
        raise NoVerdict(reason, counts_as_zero=True, is_final=bool(proof))
    return found


def _own_failures(found: Verification, control: Verification) -> set[str]:
    """Leaves out the hosts that the verifier does not need, and failures that do it no harm."""
    return ((found.failed_hosts & control.hosts) | found.failure_messages) - control.failures
