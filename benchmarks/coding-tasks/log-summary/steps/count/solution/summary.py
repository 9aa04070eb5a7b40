import re
import sys
from collections import Counter
from pathlib import Path

REQUEST = re.compile(r"^\S+ +\S+ +([1-5])\d\d +\d+$", re.MULTILINE)

for digit, count in sorted(Counter(REQUEST.findall(Path(sys.argv[1]).read_text())).items()):
    print(f"{digit}xx {count}")
