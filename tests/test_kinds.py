"""What CONTRIBUTING.md says that a benchmark kind consists of."""

from pathlib import Path

import pytest

from proctor import loader
from proctor.cli.authoring import Kind
from proctor.messages import KINDS, for_kind
from proctor.reporter.views import View

PACKAGE = Path(loader.__file__).parents[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_has_all_its_parts(kind):
    starter = loader.load(loader.read(PACKAGE / "cli/starters" / Kind(kind)))
    assert starter.WhichOneof("kind") == kind
    assert for_kind("scheduler", kind).PIPELINE.concurrency > 0
    assert {name for name in vars(View) if name[0] != "_"} <= vars(
        for_kind("reporter", kind)
    ).keys()
    assert (PACKAGE / f"reporter/templates/{kind}.html").exists()
