"""The registry of benchmark kinds. Shared code looks kinds up here, and never imports one."""

from proctor.display import one_line
from proctor.errors import NotReady
from proctor.kinds.base import Kind
from proctor.kinds.evolvability import Evolvability
from proctor.kinds.rubric import Rubric
from proctor.kinds.suite import Suite
from proctor.kinds.task import Tasks

KINDS: dict[str, Kind] = {kind.name: kind for kind in (Evolvability(), Suite(), Rubric(), Tasks())}
# The kind assumed for a standalone case file, and for a benchmark.yaml with `cases` but no `kind`.
KIND_OF_CASE_FILES = Suite.name


def kind_named(name: str) -> Kind:
    if name not in KINDS:  # a newer version of Proctor may have stored the run
        raise NotReady(f"this Proctor does not know the kind '{one_line(name)}'; upgrade it")
    return KINDS[name]
