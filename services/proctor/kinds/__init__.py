"""The registry of benchmark kinds. Shared code asks a kind here, and imports none of its files."""

from proctor.display import one_line
from proctor.errors import NotReady
from proctor.kinds.base import Kind
from proctor.kinds.evolvability import Evolvability
from proctor.kinds.rubric import Rubric
from proctor.kinds.suite import Suite

KINDS: dict[str, Kind] = {kind.name: kind for kind in (Evolvability(), Suite(), Rubric())}
# The kind of a lone file of cases, and of a benchmark.yaml that has `cases` and no `kind`.
KIND_OF_CASE_FILES = Suite.name


def kind_named(name: str) -> Kind:
    if name not in KINDS:  # a later version may have stored it
        raise NotReady(f"this Proctor does not know the kind '{one_line(name)}'; upgrade it")
    return KINDS[name]
