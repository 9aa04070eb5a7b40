"""A run's labels: their limits, how they are written, and those that git provides."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from proctor.display import one_line, printable
from proctor.errors import BadInput

COMMIT, BRANCH, DIRTY = "commit", "branch", "dirty"
_MAX_LABELS, _MAX_VALUE = 50, 256
# CI systems check out a commit with no branch, and name the branch in one of these.
_BRANCH_VARIABLES = "GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BRANCH_NAME"
_COMMIT_VARIABLES = "GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"


def check_labels(labels: Mapping[str, str], field: str) -> None:
    if len(labels) > _MAX_LABELS:
        raise BadInput(f"a run can have at most {_MAX_LABELS} labels", field=field)
    for key, value in labels.items():
        if not re.fullmatch(r"[\w./-]{1,64}", key):
            raise BadInput(
                f"'{one_line(key, 80)}' cannot be a label's key; use up to 64 letters, digits "
                "and _.-/",
                field=field,
            )
        if len(value) > _MAX_VALUE or printable(value) != value or "\n" in value:
            raise BadInput(
                f"the label '{key}' must be one line of at most {_MAX_VALUE} characters",
                field=field,
            )


def parse_labels(pairs: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        key, sign, value = (part.strip() for part in pair.partition("="))
        if not sign:
            raise BadInput(f"write a label as KEY=VALUE, not '{one_line(pair)}'")
        if labels.setdefault(key, value) != value:
            raise BadInput(f"the label '{one_line(key)}' is given twice")
    check_labels(labels, "labels")
    return labels


def with_git_labels(given: Mapping[str, str]) -> dict[str, str]:
    """Adds the state of the current folder's repository, unless `given` names a commit itself."""
    if COMMIT in given or not (commit := _commit()):
        return dict(given)
    branch = _git("branch", "--show-current") or _first_set(_BRANCH_VARIABLES)
    # A digest, since two different edits of one commit must not be pooled on a leaderboard.
    edits = _git("diff-index", "--patch", "--full-index", "HEAD", "--")
    found = {
        COMMIT: one_line(commit, _MAX_VALUE),
        BRANCH: one_line(branch, _MAX_VALUE),
        DIRTY: edits and hashlib.sha256(edits.encode()).hexdigest()[:12],
    }
    return {key: value for key, value in found.items() if value} | dict(given)


def version_name(labels: Mapping[str, str]) -> str:
    """Names the code that a run evaluated, as in `3f9a1c2`. A `+` marks uncommitted changes."""
    commit = labels.get(COMMIT, "")
    short = commit[:7] if re.fullmatch("[0-9a-f]{40,}", commit) else commit
    return f"{short}+" if short and labels.get(DIRTY) else short


def other_labels(labels: Mapping[str, str]) -> list[str]:
    """Returns, as KEY=VALUE, the labels that do not describe the repository."""
    return [f"{k}={labels[k]}" for k in sorted(labels) if k not in (COMMIT, BRANCH, DIRTY)]


def _commit() -> str:
    if commit := _git("rev-parse", "--verify", "HEAD"):
        return commit
    # A CI job's image may have no git, or git may refuse a checkout that another user owns.
    with contextlib.suppress(OSError):
        if any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
            return _first_set(_COMMIT_VARIABLES)
    return ""


def _first_set(variables: Iterable[str]) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _git(*arguments: str) -> str:
    """Returns nothing if git is missing or slow, or if this is not a repository."""
    command = "git", "--no-optional-locks", *arguments
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
