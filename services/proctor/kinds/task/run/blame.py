"""Decides what a doubtful verification is worth, and whose fault it is if it is worth nothing.

An agent can break its verifier, or make a download seem to fail. So nothing in its sandbox proves
that the fault lies elsewhere. A control does: the same verifier in a fresh sandbox, after the
task's solution if there is one.
"""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from proctor.display import one_line
from proctor.kinds.task.run.verifier import Verification


@dataclass
class NoVerdict(Exception):
    """The trial is UNSCORED. By default it is left out of the means. The fields are TaskRun's."""

    reason: str
    counts_as_zero: bool = False
    is_final: bool = False
    retryable: bool = False
    lacks_reward: bool = False
    failed_downloads: Collection[str] = ()

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Control:
    verification: Verification
    is_solved: bool  # the task has a solution, and that ran without an error


def is_doubtful(found: Verification) -> bool:
    return not found.is_forged and (found.is_contested or found.fell_short_in_trouble)


def describe(found: Verification, failures: set[str]) -> str:
    if not failures:
        return found.problem or "the verifier ran out of memory"
    return one_line(f"a download of the verifier failed ({', '.join(sorted(failures))})", 600)


async def settle(
    found: Verification, control: Control, verify_again: Callable[[], Awaitable[Verification]]
) -> Verification:
    """Returns the verification that counts, or raises NoVerdict."""
    other = control.verification
    if not (found.is_full or other.is_full):
        _check_control(found, control)
    if not found.is_full and _own_failures(found, other):
        found = await verify_again()  # the fault may have passed
    if found.is_contested and not other.wrote_json:
        if not (control.is_solved and other.is_full):
            raise NoVerdict("the agent may have written reward.json itself", counts_as_zero=True)
        found.is_forged = True
    failures = _own_failures(found, other)
    if found.is_full or found.is_forged or not (failures or found.problem):
        return found
    if failures & found.unreachable & other.hosts:  # no agent can sway the gateway's connections
        raise NoVerdict(describe(found, failures))
    is_proven = other.is_full or not (failures or other.problem)
    proof = ". It works in a fresh sandbox" if is_proven else ""
    raise NoVerdict(describe(found, failures) + proof, counts_as_zero=True, is_final=is_proven)


def _check_control(found: Verification, control: Control) -> None:
    """Raises NoVerdict if the control has the same trouble."""
    other, shared = control.verification, found.failures & control.verification.failures
    if shared or (control.is_solved and found.failures and other.failures):
        raise NoVerdict(
            f"{describe(found, shared or found.failures)}, and so does one in a fresh sandbox",
            failed_downloads=() if control.is_solved else sorted(shared),
        )
    is_alike = (found.problem and other.problem) or (found.out_of_memory and other.out_of_memory)
    if control.is_solved and is_alike:
        reason = f"{describe(found, set())}. The same happens after the task's solution"
        raise NoVerdict(reason, lacks_reward=True)


def _own_failures(found: Verification, control: Verification) -> set[str]:
    """Leaves out the failures that do the verifier no harm, and the hosts that it does not need."""
    hosts = found.failed_hosts & control.hosts if control.is_full else found.failed_hosts
    return (hosts | found.failure_messages) - control.failures
