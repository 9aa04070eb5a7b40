"""What the user supplied stays, and what an agent's tools make does not."""

import subprocess

import pytest

from proctor import changes
from proctor.changes import supplied
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from proctor_supervisor import archive, snapshot
from tests.support.folders import GREETER, PROMPTS, files, write

SOURCE = [
    *("package.json", "sample.log", "fixtures/access.log", "tests/data/coverage.xml"),
    *("build/__init__.py", "out/writer.js", "target/x86.c", "coverage/report.py"),
    *("vendor/lib/package.json", "vendor/lib/dist/lib.js", "tests/fixtures/node_modules/a.js"),
]
MADE = {
    "node_modules": "node_modules/a/index.js",
    "dist": "dist/index.js",
    ".venv": ".venv/pyvenv.cfg",
    "build/__pycache__": "build/__pycache__/a.pyc",
    "npm-debug.log": "npm-debug.log",
    "a/build": "a/build/static/js/main.3f2a9c1d.js",
    "a/coverage": "a/coverage/lcov.info",
    "a/target": "a/target/CACHEDIR.TAG",
    "a/out": "a/out/index.js",
    "a/app.log": "a/app.log",
}
PROJECT = dict.fromkeys([*SOURCE, *MADE.values(), "a/package.json"], "x\n") | {
    "a/.gitignore": "/out\n*.log\n"
}
CHALLENGE = PROMPTS | {
    "benchmark.yaml": """kind: evolvability
max_points: 10
tests:
  - name: has its files
    stage: feature
    command: cat fixtures/access.log build/__init__.py build/new.py && ! ls new.log && ! ls dist
""",
}
PROGRAM = {"m.py": "a = 1\n", "fixtures/access.log": "hi\n", "build/__init__.py": "X = 1\n"}
EXTEND = """set -e
echo more >> fixtures/access.log; cp build/__init__.py build/new.py
mkdir dist; seq 50 | tee new.log > dist/a.js
"""


def commit(folder, *paths):
    for command in ["init", "-q"], ["add", "-f", *paths]:
        subprocess.run(["git", *command], cwd=folder, check=True)


def test_source_stays_and_output_is_named(tmp_path):
    taken = supplied.from_folder(write(tmp_path, PROJECT))
    assert set(taken.files) == {*SOURCE, "a/package.json", "a/.gitignore"}
    assert taken.left_out == sorted(MADE)
    assert supplied.from_files(files(PROJECT)) == taken


def test_what_is_committed_stays_and_git_sees_no_settings(tmp_path):
    folder = write(tmp_path / "app", PROJECT | {"dist/new.js": "x\n"})
    committed = {"dist/index.js", "node_modules/a/index.js", "a/app.log"}
    commit(folder, *committed, "build/__pycache__")
    with (folder / ".git/config").open("a") as settings:
        settings.write(f"[core]\nfsmonitor = touch {tmp_path}/obeyed\n")
    taken = supplied.from_folder(folder)
    assert committed < set(taken.files)
    assert {".git", "dist/new.js", "build/__pycache__"} < set(taken.left_out)
    assert supplied.from_files(archive.read_folder(folder, lambda *_: ())) == taken
    assert not (tmp_path / "obeyed").exists()


def test_what_a_larger_repository_or_a_worktree_tracks_stays(tmp_path):
    main = write(tmp_path / "main", {"app/dist/a.js": "x\n", "app/dist/new.js": "x\n"})
    commit(main, "app/dist/a.js")
    git = "git", "-c", "user.name=a", "-c", "user.email=a@example.com"
    for command in ["commit", "-qm", "a"], ["worktree", "add", "-q", "../other"]:
        subprocess.run([*git, *command], cwd=main, check=True)
    for folder in main / "app", tmp_path / "other/app":
        assert set(supplied.from_folder(folder).files) == {"dist/a.js"}


def test_a_damaged_index_is_as_none():
    taken = supplied.from_files(files(PROGRAM | {".git/index": "DIRC nonsense"}))
    assert (taken.files, taken.left_out) == (files(PROGRAM), [".git"])


def test_edits_to_supplied_files_count_and_new_output_does_not():
    before = PROGRAM | {"dist/lib.js": "x\n", "out/.gitkeep": ""}
    edits = dict.fromkeys(["fixtures/access.log", "dist/lib.js", "build/more/new.py"], "new\n")
    made = "fixtures/new.log", "dist/new.js", "out/a.js", "build/lib/m.py", "build/bdist.linux/a"
    after = files(before | edits | dict.fromkeys(made, "new\n"))
    assert snapshot.program(after, keep=before) == files(before | edits)
    assert changes.measure(files(before), after)[0].lines_changed == 3


def test_a_fingerprint_outlives_a_build_and_other_source_is_told_apart():
    stored = files(PROGRAM)
    built = stored | files({"dist/a.js": "x", "out/a.js": "x", "node_modules/a": "", "a.log": "x"})
    copy = supplied.from_files(built).files
    assert changes.fingerprint(copy) == changes.fingerprint(stored)
    assert not changes.differs(stored, copy)
    assert changes.differs(stored, copy | files({"build/__init__.py": "X = 2\n"}))


@pytest.mark.parametrize("origin", ["upload", "reference"])
async def test_supplied_files_reach_extenders_and_tests(services, origin):
    program = PROGRAM | {"dist/old.js": "x\n"}
    benchmark, agent = CHALLENGE, await services.existing(program)
    if origin == "reference":
        benchmark = CHALLENGE | {f"references/r/program/{p}": text for p, text in program.items()}
        agent = {"reference": {"name": "r"}}
    spec = await services.spec([agent], [await services.script("e", EXTEND)], benchmark)
    run, (trial,) = await services.run(spec)
    assert (trial.attempts[0].outcome, trial.attempts[0].lines_changed) == (OUTCOME_PASSED, 2)
    assert [path.rpartition("/")[2] for path in run.spec.left_out] == ["dist"]


def test_the_command_keeps_what_is_committed_and_names_the_rest(proctor):
    tests = "kind: evolvability\ntests: [{name: t, stage: base, command: cat dist/a.js}]\n"
    write(proctor.folder / "b", GREETER | {"benchmark.yaml": tests})
    commit(write(proctor.folder / "app", {"dist/a.js": "x\n", "node_modules/a": ""}), "dist")
    done = proctor("test", "b", "app")
    for said in done.stderr, done.stdout:
        assert "output: app/.git, app/node_modules." in " ".join(said.split())
