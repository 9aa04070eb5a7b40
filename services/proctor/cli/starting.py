"""The files that `proctor init` writes."""

import textwrap
from pathlib import Path

from proctor.display import printable
from proctor.loader.encoding import decode
from proctor.loader.folder import MANIFEST
from proctor_supervisor import archive

_STARTERS = Path(__file__).with_name("starters")
_PROMPTS = "initial-prompt.txt", "update-prompt.txt"
_FROM_PROMPTS = """\
kind: evolvability
max_points: 300

# Each check starts as a whole prompt, which a model carries out with --tester. Split them up, one
# behaviour to a test and with example values: a small check gets a surer verdict.
tests:
  - name: does what the initial prompt asks
    stage: base
    check: |
      Try each behaviour that this task asks of the app. Ignore what it says of code and scoring.

{0}
  - name: does what the update prompt asks
    stage: feature
    check: |
      Try each behaviour that this task adds to the app. Ignore what it says of code and scoring.

{1}
"""


def files(kind: str, folder: Path) -> dict[str, bytes]:
    prompts = [folder / name for name in _PROMPTS]
    if kind == "evolvability" and all(map(Path.is_file, prompts)):
        texts = (printable(decode(path.read_bytes(), str(path))) for path in prompts)
        blocks = (textwrap.indent(text.strip(), " " * 6) for text in texts)
        return {MANIFEST: _FROM_PROMPTS.format(*blocks).encode()}
    found = archive.read_folder(_STARTERS / kind, lambda *_: ())
    return {name: entry.data for name, entry in found.items()}
