"""Whatever the cases and however a file is damaged."""

import csv
import io
import json

import hypothesis
import pytest
from hypothesis import strategies as st

from proctor import loader
from proctor.errors import BadInput
from proctor.kinds import KINDS
from proctor.loader.folder import Folder
from proctor_supervisor.archive import Entry
from tests.support.command import ROOT
from tests.support.folders import files

LETTERS = st.sampled_from(
    [*"ab01 ,;|\t\n\"'#:-=&*{}[]\\é猫😀", "null", "yes", "1e3", "007", "0x1F"]
)
TEXTS = st.lists(LETTERS, min_size=1, max_size=8).map("".join).map(str.strip).filter(bool)
NOISE = st.sampled_from([*b"\0\t\n\r \"'[]{}:,-&*!|>#%@?9a\xff\xc3"])


def load(name, text):
    return loader.load(Folder("a", "a", files({"benchmark.yaml": f"cases: {name}", name: text})))


@hypothesis.given(
    st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_cases_come_back_as_they_were_written_in_every_format(pairs, delimiter):
    cases, table = [{"input": given, "expected": wanted} for given, wanted in pairs], io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("input", "expected"), *pairs])
    for name, text in {
        "a.csv": table.getvalue(),
        "a.json": json.dumps(cases),
        "a.jsonl": "\n".join(map(json.dumps, cases)),
        "a.yaml": json.dumps(cases, ensure_ascii=False, indent=2),
    }.items():
        found = load(name, text).suite.cases
        assert [(c.question.input, *c.expectations[0].contains.any) for c in found] == pairs, name


@pytest.mark.parametrize("kind", KINDS)
@hypothesis.given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), NOISE), max_size=4))
@hypothesis.settings(max_examples=60)
def test_a_damaged_benchmark_loads_or_is_refused_by_its_files_name(kind, edits):
    folder = loader.read(ROOT / f"services/proctor/kinds/{kind}/starter")
    text = bytearray(folder.files["benchmark.yaml"].data)
    for at, length, byte in edits:
        text[at % len(text) : at % len(text) + length] = [byte]
    folder.files["benchmark.yaml"] = Entry(bytes(text))
    try:
        assert loader.load(folder).WhichOneof("kind") == kind
    except BadInput as error:
        assert str(error).startswith(folder.origin)  # noqa: PT017
