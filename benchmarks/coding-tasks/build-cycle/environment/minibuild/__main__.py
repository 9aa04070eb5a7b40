import sys
from pathlib import Path

from .errors import BuildError
from .parser import parse
from .planner import plan

if len(sys.argv) < 3:
    sys.exit("usage: python3 -m minibuild FILE TARGET...")
try:
    print(*plan(parse(Path(sys.argv[1]).read_text()), sys.argv[2:]))
except BuildError as error:
    sys.exit(str(error))
