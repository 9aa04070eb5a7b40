"""The line count reads a bounded part of a workspace at once, and its counts stay right."""

import io
import random
import tracemalloc
import zipfile

import pytest
from PIL import Image

from proctor import changes
from proctor.changes import comparing, text
from proctor.scratch import spool_files
from proctor_supervisor.archive import Kind
from tests.support.folders import files

ROWS = [f"row {number} of a long table\n" for number in range(5000)]
TABLE = "".join(ROWS)
CODE = "".join(f"def f{n}(x):\n    if x > {n}:\n        return g(x, {n})\n" for n in range(50))


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(text, "MAX_READ_BYTES", 100_000)
    for name in ("_MAX_INPUT_WEIGHT", "_MAX_DIFF_WEIGHT", "_MAX_RENAME_BYTES"):
        monkeypatch.setattr(comparing, name, 100_000)


def measure(before, after):
    return changes.measure(files(before), files(after))


@pytest.mark.parametrize("seed", range(12))
def test_an_edit_in_a_file_over_the_limit_counts_as_in_any_other(seed, request):
    chance, rows = random.Random(seed), ROWS.copy()
    at = chance.choice([0, len(rows), chance.randrange(len(rows))])
    rows[at : at + chance.randrange(3)] = [f"new row {n}\n" for n in range(chance.randrange(1, 4))]
    sides = {"table.txt": TABLE}, {chance.choice(["table.txt", "moved.txt"]): "".join(rows)}
    if "moved.txt" in sides[1]:
        sides[1]["moved.txt"], sides[1]["new.txt"] = TABLE, "".join(rows[at : at + 1])
    expected, _ = measure(*sides)
    request.getfixturevalue("small_limits")
    assert measure(*sides)[0] == expected


@pytest.mark.usefixtures("small_limits")
def test_a_narrowed_diff_has_the_files_own_line_numbers():
    _, diff = measure({"table.txt": TABLE}, {"table.txt": TABLE.replace("row 4000 ", "line 4000 ")})
    assert "@@ -4001 +4001 @@\n-row 4000 of a long table\n+line 4000 of" in diff


@pytest.mark.usefixtures("small_limits")
def test_what_is_too_large_to_compare_is_counted_all_the_same():
    before = {"gone.txt": TABLE.upper(), "main.py": "a = 1\n"}
    after = {"main.py": "a = 2\n", "new.txt": TABLE, "packed.js": "f();" * 100_000}
    change, diff = measure(before, after | {"yarn.lock": "f();" * 100_000})
    assert {file.path: (file.lines_changed, file.lines_charged) for file in change.files} == {
        "gone.txt": (5000, 5000),
        "main.py": (1, 1),
        "new.txt": (5000, 5000),
        "packed.js": (1, 10_000),
        "yarn.lock": (0, 10_000),
    }
    assert "+a = 2\n" in diff
    assert diff.count("too large to compare") == 3


@pytest.mark.usefixtures("small_limits")
def test_code_is_found_at_the_end_of_a_large_binary_file():
    film = b"\0\0\0\x18ftypmp42" + bytes(350_000)
    assert measure({}, {"film.mp4": film})[0].lines_charged == 0
    assert measure({}, {"film.mp4": film + CODE.encode()})[0].lines_charged >= 150


def test_no_large_file_is_read_whole():
    def program(last_line):
        return spool_files(
            (path, Kind.FILE, [start, *[line * 1024] * 48, last_line])
            for path, start, line in [
                ("table.csv", b"", b"x" * 1023 + b"\n"),
                ("yarn.lock", b"", b"y" * 1023 + b"\n"),
                ("data.db", b"SQLite format 3\0", bytes(1024)),
            ]
        )

    before, after = program(b""), program(b"one more\n")
    tracemalloc.start()
    try:
        change, _ = changes.measure(before, after)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert change.lines_charged == 1
    assert peak < 30 << 20


@pytest.mark.parametrize("form", ["JPEG", "GIF", "PNG", "zip"])
def test_a_large_picture_is_free_like_a_small_one(form, request):
    picture, packed = io.BytesIO(), io.BytesIO()
    noise = Image.frombytes("RGB", (500, 500), random.Random(1).randbytes(750_000))
    noise.save(picture, "PNG" if form == "zip" else form, quality=100)
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("hero.png", picture.getvalue())
    data = (packed if form == "zip" else picture).getvalue()
    request.getfixturevalue("small_limits")
    assert len(data) > text.MAX_READ_BYTES
    assert measure({}, {"hero": data})[0].lines_charged == 0
    if form != "zip":
        assert measure({}, {"hero": data + CODE.encode()})[0].lines_charged >= 150


def test_two_new_words_in_a_long_list_are_two_lines():
    words = [f"word{n:06}\n" for n in range(370_000)]
    longer = [words[0], "early\n", *words[1:-1], "late\n", words[-1]]
    change, _ = measure({"words.txt": "".join(words)}, {"words.txt": "".join(longer)})
    assert (change.lines_changed, change.lines_charged) == (2, 2)
