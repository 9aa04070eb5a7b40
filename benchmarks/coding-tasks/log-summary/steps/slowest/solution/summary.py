import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

REQUEST = re.compile(r"^\S+ +(\S+) +([1-5])\d\d +(\d+)$", re.MULTILINE)

parser = argparse.ArgumentParser()
parser.add_argument("file", type=Path)
parser.add_argument("--slowest", type=int)
arguments = parser.parse_args()
requests = REQUEST.findall(arguments.file.read_text())

if arguments.slowest is None:
    for digit, count in sorted(Counter(digit for _, digit, _ in requests).items()):
        print(f"{digit}xx {count}")
else:
    times = defaultdict(list)
    for path, _, milliseconds in requests:
        times[path.partition("?")[0]].append(int(milliseconds))
    for path in sorted(times, key=lambda path: (-median(times[path]), path))[: arguments.slowest]:
        print(f"{path} {median(times[path]):.1f}")
