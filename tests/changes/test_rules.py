import os
import random

import pytest

from proctor import changes
from proctor_supervisor.archive import Entry, Kind
from tests.support.folders import files

TWENTY = "".join(f"line {n}\n" for n in range(20))


def measure(before, after):
    return changes.measure(files(before), files(after))[0]


def test_a_hunk_counts_the_larger_of_its_sides():
    near = TWENTY.replace("line 2\n", "").replace("line 5\n", "line 5\nnew\nnewer\n")
    far = TWENTY.replace("line 2\n", "").replace("line 15\n", "line 15\nnew\nnewer\n")
    assert measure({"a": TWENTY}, {"a": near}).lines_changed == 2
    assert measure({"a": TWENTY}, {"a": far}).lines_changed == 3


def test_a_rename_is_free_and_is_listed():
    (file,) = measure({"a.js": TWENTY}, {"lib/b.js": TWENTY}).files
    assert (file.path, file.renamed_from, file.lines_changed) == ("lib/b.js", "a.js", 0)


@pytest.mark.parametrize(
    "hiding",
    [
        {"app/.git/HEAD": "ref: refs/heads/main\n"},
        {".gitignore": "app\n"},
        {".gitattributes": "* -diff\n"},
        {"app/.gitattributes": "* binary\n"},
    ],
    ids=lambda hiding: next(iter(hiding)),
)
def test_git_files_hide_nothing(hiding):
    change = measure({"app/a.js": "old\n", **hiding}, {"app/a.js": TWENTY, **hiding})
    assert change.lines_changed == 20


def test_the_users_git_settings_have_no_say(monkeypatch, tmp_path):
    (tmp_path / ".gitconfig").write_text("[diff]\ninterHunkContext=50\nexternal=false\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u50")
    after = TWENTY.replace("line 1\n", "") + "new\n"
    assert measure({"a": TWENTY}, {"a": after}).lines_changed == 2


def test_what_tools_leave_behind_is_free():
    litter = "package-lock.json", "coverage/index.html", "npm-debug.log", ".codex/config.toml"
    change = measure({"a": ""}, {"a": "", **dict.fromkeys(litter, TWENTY)})
    assert (change.lines_changed, list(change.files)) == (0, [])


@pytest.mark.parametrize("name", ["a.js", "a.unknown", "a.png"])
def test_a_nul_does_not_make_source_binary(name):
    assert measure({}, {name: f"// \0\n{TWENTY}"}).lines_changed == 21


def test_source_padded_with_nuls_or_in_utf16_still_counts():
    assert measure({}, {"feature": "/*" + "\0" * 9000 + f"*/\n{TWENTY}"}).lines_changed == 21
    assert measure({}, {"a.js": TWENTY.encode("utf-16-be")}).lines_changed == 20


def test_a_real_binary_counts_no_lines_and_is_listed():
    change = measure({}, {"logo.png": b"\x89PNG\0" + random.Random(1).randbytes(5000)})
    assert change.lines_changed == 0
    assert [(file.path, file.binary) for file in change.files] == [("logo.png", True)]


@pytest.mark.parametrize(
    ("name", "lines"), [("a.py", 1), ("a.yaml", 1), ("ci/A.YML", 1), ("Makefile", 1), ("a.js", 0)]
)
def test_indentation_counts_where_it_is_syntax(name, lines):
    before, after = "if a:\n  if b:\n    c\n    d\n", "if a:\n  if b:\n    c\n  d\n"
    assert measure({name: before}, {name: after}).lines_changed == lines


def test_other_spacing_is_free_in_python_too():
    before, after = "if a:\n    b = 1\n\n", "if  a:  \r\n    b  =  1\r\n    \r\n"
    assert measure({"a.py": before}, {"a.py": after}).lines_changed == 0


def test_the_diff_shows_the_code_as_it_was_written():
    _, diff = changes.measure(files({"a.py": "if a:\n  b\n"}), files({"a.py": "if a:\n    b\n"}))
    assert diff == "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n if a:\n-  b\n+    b\n"


def test_tokens_are_counted_and_packing_is_flagged():
    edit = measure({"a.js": "let a = f(1);\n"}, {"a.js": "let a = g(1, 2);\n"})
    assert (edit.lines_changed, edit.tokens_changed, edit.packed) == (1, 3, False)
    packed = measure({}, {"a.js": "step(); " * 50 + "\n"})
    assert (packed.lines_changed, packed.tokens_changed, packed.packed) == (1, 200, True)


def test_odd_names_and_links():
    odd = ['a"b\nc', "-rf", "GIT~1/x", ":(glob)*", "ü/é", os.fsdecode(b"\xff")]
    after = {**dict.fromkeys(odd, "one line\n"), "link": Entry(b"/etc/passwd", Kind.LINK)}
    assert measure({}, after).lines_changed == 7
