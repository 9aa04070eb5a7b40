from proctor_supervisor import snapshot
from proctor_supervisor.archive import Kind
from tests.support.folders import files, write

SOURCE = [
    *("package.json", ".gitignore", ".env", "src/build/steps.js", "src/coverage/map.js"),
    *("src/logs/view.js", "src/yarn.lock", "app/package.json", "app/src/dist/index.js"),
]
LOCKFILES = ["package-lock.json", "app/yarn.lock"]
LEFT_OUT = [
    *("node_modules/a/index.js", "app/node_modules/b.js", ".git/HEAD", "app/.git/config"),
    *("dist/bundle.js", "app/build/main.js", "app/coverage/lcov.info", "logs/server.log"),
    *(".claude/settings.json", ".aider.chat.history.md", "env/pyvenv.cfg", "env/lib/six.py"),
    "src/__pycache__/a.pyc",
]
WORKSPACE = dict.fromkeys(SOURCE + LOCKFILES + LEFT_OUT, "x\n")


def test_only_source_and_lockfiles_travel():
    kept = snapshot.program(files(WORKSPACE))
    assert {path for path in kept if kept[path].kind is Kind.FILE} == {*SOURCE, *LOCKFILES}


def test_a_folder_that_held_only_logs_is_still_there():
    assert snapshot.program(files(WORKSPACE))["logs"].kind is Kind.EMPTY_FOLDER


def test_only_source_counts():
    assert set(snapshot.counted(files(WORKSPACE))) == set(SOURCE)


def test_the_disk_and_an_archive_give_the_same_snapshot(tmp_path):
    assert snapshot.take(write(tmp_path, WORKSPACE)) == snapshot.program(files(WORKSPACE))
