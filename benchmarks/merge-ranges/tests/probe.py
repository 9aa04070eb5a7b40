"""Runs the program on each case, and prints what it observed as one line of JSON."""

import json
import os
import subprocess
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])
TIMED_OUT = 124
CASES = {
    "runs": ("1 2\n", None),
    "overlaps": ("10 12\n1 9\n2 3\n-5 -4\n20 30\n25 31\n", "-5 -4\n1 12\n20 31"),
    "empty": ("", ""),
    "bad_lines": ("\na b\n7\n9 1\n1 2 3\n1.5 2\n4 4\n", "4 4"),
}


def observe(given, expected):
    sources = sorted(
        SOURCE.rglob("*.py"), key=lambda path: ("test" in path.name, path.name != "merge.py")
    )
    # With -S, only the standard library can be imported.
    argv = [os.environ["RUN"], "--timeout", "20", "python3", "-S", sources[0].relative_to(SOURCE)]
    done = subprocess.run(argv, input=given.encode(), capture_output=True)
    if done.returncode == TIMED_OUT:
        return {"holds": False, "detail": f"for {given!r} it does not end"}
    said = done.stdout.decode(errors="replace").strip()
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"holds": False, "detail": f"it exits with status {done.returncode}: {cause}"}
    holds = expected is None or said.split("\n") == expected.split("\n")
    return {"holds": holds, "detail": f"for {given!r} it prints {said[:200]!r}"}


print(json.dumps({name: observe(*case) for name, case in CASES.items()}))
