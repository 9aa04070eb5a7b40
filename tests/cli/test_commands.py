import json
from pathlib import Path

import pytest

from tests.support.apps import page
from tests.support.folders import BUILDS, EXTENDS, GREETER, PROMPTS, write
from tests.support.web import dead_port


@pytest.fixture(autouse=True)
def examples(tmp_path):
    write(tmp_path / "greeter", GREETER)
    write(tmp_path / "broken", GREETER | {"benchmark.yaml": "kind: evolvability\ntests: [\n- a"})
    write(tmp_path / "code", {"greet.sh": "echo hello\n"})
    write(tmp_path, {"build.sh": BUILDS, "extend.sh": EXTENDS, "windows.sh": "true\r\n"})


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run todolist --agent reference", "did you mean 'todolist-easy'?"),
        ("run broken --agent reference", "broken/benchmark.yaml:3: not valid YAML"),
        ("run code --agent reference", "it has no benchmark.yaml"),
        ("run greeter absent.sh", "cannot read the script absent.sh: No such file"),
        ("run greeter windows.sh", "windows.sh:1: bash cannot read Windows line endings"),
        ("run greeter code", "use `proctor existing`"),
        ("run greeter", "such as --agent reference:plain"),
        ("run greeter build.sh", "_API_KEY is not set"),
        ("run greeter --agent reference:plane", "did you mean 'plain'?"),
        ("run greeter --agent reference --sandbox docker", "choose from: container, kubernetes"),
        ("run greeter --agent reference --repeat 0", "--repeat"),
        ("run greeter --agent reference --concurrency 99999999999", "--concurrency"),
        ("run greeter --agent reference --detach", "--detach needs a server"),
        ("run greeter --agent reference --server localhost:1 --sandbox none", "its own settings"),
        ("existing greeter absent", "absent does not exist"),
        ("diff code build.sh", "build.sh is not a folder"),
        ("run ~no-such-user/b ~no-such-user/a.sh", "there is no benchmark"),
        ("watch \udcff", "there is no run"),
        ("report abc", "there is no run 'abc'"),
        ("runs --server nonsense", "--server takes HOST:PORT"),
        ("serve runer", "did you mean 'runner'?"),
        ("serve scorer --listen 127.0.0.1:0", "give its address with --scheduler"),
        ("serve --listen 0.0.0.0:0", "--allow-unauthenticated"),
    ],
)
def test_bad_input_is_refused_before_any_work(proctor, command, cause):
    done = proctor(*command.split(), status=2)
    assert cause in done.stderr
    assert "Run " not in done.stderr
    assert done.stdout == ""


def test_a_run_from_start_to_report(proctor):
    done = proctor("run", "greeter", "build.sh", "--extender", "extend.sh", "--repeat", 2, "--json")
    result = json.loads(done.stdout)
    run_id = result["run"]["id"]
    assert result["run"]["state"] == "RUN_STATE_COMPLETED"
    counts = {"agent": "build.sh", "trials": 2, "passed": 2, "failed": 0, "unscored": 0}
    assert result["summaries"][0].items() >= (counts | {"mean_score": 9}).items()
    attempt = {"agent": "extend.sh", "outcome": "OUTCOME_PASSED", "lines_changed": 1, "points": 9}
    assert result["trials"][0]["attempts"][2].items() >= attempt.items()
    assert "PASSED build.sh #2 + extend.sh #3: 1 line changed, 9 points" in done.stderr
    assert ">build.sh scores 9 of 10." in Path(done.stderr.split()[-1]).read_text()

    assert proctor.json("report", run_id[:5]) == proctor.json("watch", "latest") == result
    assert f"{run_id}  " in proctor("runs").stdout
    assert "is completed, with 2 of 2" in proctor("cancel", run_id).stdout
    proctor("report", "latest", "-o", "out/report.xml")
    assert 'tests="6" failures="0"' in (proctor.folder / "out/report.xml").read_text()


@pytest.mark.slow
def test_exit_statuses_of_a_run(proctor):
    run = "run", "greeter", "--agent", "reference"
    proctor(*run, "--fail-under", 9)
    assert "scores 9, under 9.5" in proctor(*run, "--fail-under", 9.5, status=1).stderr
    write(proctor.folder, {"absent.sh": "no-such-agent"})
    unscored = *run, "--extender", "absent.sh", "--extender", "extend.sh", "--attempts", 1
    proctor(*unscored, "--fail-under", 9, status=3)
    proctor(*unscored, "--fail-under", 10, status=1)


def test_existing_code_that_is_a_reference_gets_its_stored_changes(proctor):
    done = proctor("existing", "greeter", "code", "--sandbox", "none")
    assert "code scores 9 of 10." in done.stdout
    assert "The attempts by reference:plain were stored changes." in done.stdout
    assert "no isolation" in done.stdout


def test_test_runs_a_stage_and_scores_nothing(proctor):
    assert "1 of 1 test passed" in proctor("test", "greeter", "code", "--stage", "base").stdout
    (trial,) = proctor.json("test", "greeter/benchmark.yaml", "code", status=1)["trials"]
    outcomes = [result["outcome"] for result in trial["tests"]["results"]]
    assert outcomes == ["OUTCOME_PASSED", "OUTCOME_FAILED"]
    assert "score" not in trial


@pytest.mark.slow
def test_test_saves_the_evidence_and_uses_the_port(proctor):
    script = [{"expect": {"text": "4321"}}, {"expect": {"text": "Absent"}}]
    tests = [{"name": "../finds it", "stage": "base", "exact": True, "script": script}]
    manifest = json.dumps({"kind": "evolvability", "tests": tests})
    write(proctor.folder / "web", PROMPTS | {"benchmark.yaml": manifest})
    write(proctor.folder / "app", page("<script>document.write(`<p>${location.port}`)</script>"))
    done = proctor(
        "test", "web", "app", "-p", 4321, "-t", 1, "--playwright-out-dir", "out", status=1
    )
    assert 'expected "Absent" to be visible' in done.stdout
    saved = {path.name for path in (proctor.folder / "out/01-finds-it").iterdir()}
    assert saved == {"screenshot.png", "console.txt", "trace.zip", "script.yaml", "reproduce.sh"}


def test_diff(proctor):
    write(proctor.folder / "after", {"greet.sh": "echo  hello\necho bye\n", "dist/a.js": "x\n"})
    change = proctor.json("diff", "code", "after")
    assert (change["lines_changed"], [file["path"] for file in change["files"]]) == (
        1,
        ["greet.sh"],
    )
    assert proctor.json("diff", "code", "code").items() >= {"lines_changed": 0, "files": []}.items()
    assert (
        proctor("diff", "code", "after").stdout == "greet.sh  1  +1 -0\n1 line changed (2 tokens)\n"
    )


def test_list(proctor):
    listed = {each["name"]: each for each in proctor.json("list")["benchmarks"]}
    assert listed["todolist-easy"]["references"] == ["tangled", "tidy", "with-bugs"]


def test_a_server_that_is_not_there(proctor):
    with dead_port() as port:
        done = proctor("runs", status=3, PROCTOR_SERVER=f"127.0.0.1:{port}")
    assert f"cannot reach the server at 127.0.0.1:{port}" in done.stderr


def test_doctor_names_what_is_missing(proctor):
    checks = proctor.json("doctor", status=1, PROCTOR_CHROMIUM="no-such-browser")["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["chromium"]
    assert "no-such-browser" in checks[-1]["detail"]
