"""Gives a named reward for each repair. Each input needs only that one repair."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HEADER = ["id", "date", "amount", "note"]
NOTE = ' $5, "soon" 01.02.2024'


def rows(ids="312", dates=("2024-01-02",) * 4, amounts=("1.00",) * 4):
    return [[id, dates[index], amounts[index], NOTE] for index, id in enumerate(ids)]


REPAIRS = {
    "dates": (
        rows(dates=["01.02.2023", "Dec 5, 2022", "2024-02-29"]),
        rows(dates=["2023-02-01", "2022-12-05", "2024-02-29"]),
    ),
    "amounts": (
        rows("4312", amounts=["$1,234,567.8", "($20)", "-$0.05", "7"]),
        rows("4312", amounts=["1234567.80", "-20.00", "-0.05", "7.00"]),
    ),
    "duplicates": (
        rows("9299", amounts=["1.00", "2.00", "5.00", "4.00"]),
        rows("92", amounts=["4.00", "2.00"]),
    ),
}


def cleaned(given):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
        with source.open("w", newline="") as file:
            csv.writer(file).writerows([HEADER, *given])
        try:
            subprocess.run([sys.executable, "clean.py", source, target], timeout=10, check=True)
            return list(csv.reader(target.read_text().splitlines()))
        except (OSError, ValueError, csv.Error, subprocess.SubprocessError) as error:
            return str(error)


rewards = {}
for name, (given, expected) in REPAIRS.items():
    found = cleaned(given)
    rewards[name] = int(found == [HEADER, *expected])
    print(f"{name}: passed" if rewards[name] else f"{name}: expected {expected}, but found {found}")
rewards["reward"] = sum(rewards.values()) / len(REPAIRS)
Path("/logs/verifier/reward.json").write_text(json.dumps(rewards))
