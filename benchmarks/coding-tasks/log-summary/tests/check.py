"""Checks the step that is named on the command line, and the steps before it."""

import subprocess
import sys
import tempfile
from pathlib import Path

LOG = """\
GET /b 503 30
GET /a?x=1 200 10
POST /a?x=2 201 50

GET /c 200 1
GET /c 299 2
GET /c 100 900
GET /d 200 4
GET /d 200 5
GET /bad 600 1000
GET /bad ok 1000
GET /bad 200 -1
GET /bad 200 1.5
GET /bad 200 1000 extra
"""
COUNT = [(LOG, [], "1xx 1\n2xx 6\n5xx 1"), ("", [], ""), ("GET / 404 0", [], "4xx 1")]
SLOWEST = [
    (LOG, ["--slowest", "1"], "/a 30.0"),
    (LOG, ["--slowest", "9"], "/a 30.0\n/b 30.0\n/d 4.5\n/c 2.0"),
    ("", ["--slowest", "2"], ""),
]

for log, options, expected in {"count": COUNT, "slowest": COUNT + SLOWEST}[sys.argv[1]]:
    with tempfile.NamedTemporaryFile("w") as file:
        Path(file.name).write_text(log)
        command = [sys.executable, "summary.py", file.name, *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=5)
    if done.returncode or done.stdout.strip() != expected:
        sys.exit(f"with {options}, expected {expected!r}, but found {done.stdout + done.stderr!r}")
print("All checks passed.")
