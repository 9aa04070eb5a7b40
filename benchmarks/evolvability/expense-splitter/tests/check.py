"""Runs one group of cases.json against the program's `bash run.sh`: check.py GROUP

A case has a name, and lists the lines of its input, stdout and stderr (by default, none). Its exit
status is 0 unless it gives one. With "final_newline": false, the input's last line has no newline.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SECONDS_PER_CASE = 15
TIMED_OUT = 124


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def run(stdin):
    argv = [os.environ["RUN"], "--timeout", str(SECONDS_PER_CASE), "bash", "run.sh"]
    done = subprocess.run(argv, input=stdin.encode(), capture_output=True)
    status = done.returncode
    return {
        "stdout": done.stdout.decode(errors="replace"),
        "stderr": done.stderr.decode(errors="replace"),
        "status": f"none after {SECONDS_PER_CASE} seconds" if status == TIMED_OUT else status,
    }


def passes(case):
    stdin = text_of(case["input"])
    if not case.get("final_newline", True):
        stdin = stdin[:-1]
    expected = {
        "stdout": text_of(case.get("stdout", [])),
        "stderr": text_of(case.get("stderr", [])),
        "status": case.get("status", 0),
    }
    actual = run(stdin)
    if actual != expected:
        print(f"FAILED: {case['name']}")
        for label, value in ("input:", stdin), ("expected:", expected), ("actual:", actual):
            print(f"  {label:9} {json.dumps(value)[:2000]}")
    return actual == expected


def main(group):
    cases = json.loads(Path(__file__).with_name("cases.json").read_text())[group]
    failed = [case["name"] for case in cases if not passes(case)]
    if failed:
        print(f"{len(failed)} of {len(cases)} cases failed: {'; '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
