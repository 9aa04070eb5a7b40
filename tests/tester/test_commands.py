from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED


async def test_verdicts(services):
    commands = {
        "test -f app.txt": (PASSED, ""),
        "echo expected 2, got 3; exit 1": (FAILED, "exited with status 1: expected 2, got 3"),
        "sleep 60": (FAILED, "time limit"),
        "./app": (FAILED, "No such file"),
        "A=1 no-such-runner -q": (UNSCORED, "the sandbox lacks"),
        "cd . && bash $TESTS/run.sh": (UNSCORED, "the sandbox lacks no-such-runner"),
        "python3 -c 'import urllib.request as r; r.urlopen(\"http://tools.invalid\")'": (
            UNSCORED,
            "PROCTOR_ALLOWED_HOSTS",
        ),
        "bash app.txt": (FAILED, "command not found"),
    }
    tests = [{"name": command, "command": command, "timeout": 4} for command in commands]
    report = await services.test({"app.txt": "typo"}, tests, {"tests/run.sh": "no-such-runner"})
    for result, (outcome, reason) in zip(report.results, commands.values(), strict=True):
        assert result.outcome == outcome
        assert reason in result.reason
    assert report.outcome == FAILED


async def test_a_package_one_folder_down_is_tested_there(services):
    program = {"README.md": "", "app/package.json": "{}"}
    report = await services.test(program, [{"name": "a", "command": "test -f package-lock.json"}])
    assert report.outcome == PASSED


async def test_tests_arrive_after_the_install_and_cannot_be_changed(services):
    tests = [
        {"name": "unseen", "command": "test -f seen && ! grep check seen && cat $TESTS/check.sh"},
        {"name": "tampers", "command": "chmod -R u+w $TESTS; echo true > $TESTS/check.sh; true"},
        {"name": "holds", "command": "bash $TESTS/check.sh"},
    ]
    report = await services.test(
        {"app.txt": ""},
        tests,
        {"tests/check.sh": "exit 1"},
        app={"install": "find /opt/shared > seen"},
    )
    assert [result.outcome for result in report.results] == [PASSED, PASSED, FAILED]
