"""What holds for the line count of any program."""

import hypothesis
from hypothesis import strategies as st

from proctor import changes
from tests.support.folders import files

LINES = st.lists(st.sampled_from(["a();", "b(1, 2);", "}", "{", "// c", "x = 1;"]), min_size=1)
PROGRAMS = st.dictionaries(st.sampled_from(["a.js", "b.js", "src/c.js"]), LINES, min_size=1)
QUICK = hypothesis.settings(max_examples=25)


def count(before, after, ending="\n"):
    old = files({name: "".join(f"{line}\n" for line in lines) for name, lines in before.items()})
    new = files({name: "".join(line + ending for line in lines) for name, lines in after.items()})
    return changes.measure(old, new)[0].lines_changed


@QUICK
@hypothesis.given(PROGRAMS)
def test_moving_files_and_changing_line_endings_is_free(program):
    assert count(program, program, ending="\r\n") == 0
    assert count(program, {f"moved/{name}": lines for name, lines in program.items()}) == 0


@QUICK
@hypothesis.given(PROGRAMS, st.lists(st.integers(0, 99), max_size=9))
def test_each_new_line_counts_once_and_so_does_its_removal(program, places):
    longer = {name: list(lines) for name, lines in program.items()}
    for number, place in enumerate(places):
        lines = longer[sorted(longer)[place % len(longer)]]
        lines.insert(place % (len(lines) + 1), f"added({number});")
    assert count(program, longer) == count(longer, program) == len(places)
