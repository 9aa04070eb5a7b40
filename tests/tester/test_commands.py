import itertools
import types

import pytest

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
        assert result.counts_as_zero == (outcome == UNSCORED)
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


@pytest.mark.parametrize("run", ["", "$RUN"], ids=["beside", "isolated"])
async def test_a_failing_program_gains_nothing_by_asking_for_a_host(services, run):
    asks = "import sys, urllib.request as r; r.urlopen(f'http://{sys.argv[1]}.invalid')"
    commands = f"{run} python3 asks.py excuse", f"{run} python3 asks.py $(cat $TESTS/host)"
    tests = [{"name": each, "command": each, "isolated": bool(run)} for each in commands]
    ours = {"tests/host": "needed", "tests/notes": "It fetches from http://needed.invalid."}
    own, needed = (await services.test({"asks.py": asks}, tests, ours)).results
    assert (own.outcome, "refused excuse.invalid" in own.reason) == (FAILED, True)
    assert (needed.outcome, needed.counts_as_zero) == (UNSCORED, True)


async def test_a_host_that_the_tests_package_manager_complains_of_is_no_failure(services):
    fetch = "python3 -c \"import urllib.request as r; r.urlopen('http://$(cat host).invalid')\""
    program = {"host": "packages", "pip": fetch}
    commands = "bash pip install a", "bash pip install a; echo AssertionError; false"
    tests = [{"name": each, "command": each} for each in commands]
    refused, wrong = (await services.test(program, tests)).results
    assert (refused.outcome, refused.counts_as_zero, wrong.outcome) == (UNSCORED, True, FAILED)


async def test_a_time_out_counts_only_if_it_happens_twice(services):
    program = {"slow.sh": "echo >> $1; [ $(wc -l < $1) -gt $2 ] || sleep 60"}
    tests = [
        {"name": "once", "command": "bash slow.sh a 1", "timeout": 1},
        {"name": "twice", "command": "bash slow.sh b 2", "timeout": 1},
        {"name": "own limit", "command": "$RUN --timeout 1 bash slow.sh c 1", "isolated": True},
        {"name": "no time-out", "command": "[ -e d ] || { touch d; false; }"},
    ]
    report = await services.test(program, tests)
    assert [result.outcome for result in report.results] == [PASSED, FAILED, PASSED, FAILED]


async def test_a_failure_during_a_pause_is_run_again(services, monkeypatch):
    readings = itertools.chain([0], itertools.repeat(12))
    clock = types.SimpleNamespace(paused_seconds=lambda: next(readings))
    monkeypatch.setattr("proctor.tester.command.tests.awake", clock)
    tests = [{"name": "a", "command": "[ -e tried ] || { touch tried; false; }"}]
    assert (await services.test({"a": ""}, tests)).outcome == PASSED


async def test_an_outage_that_the_program_staged_counts_as_zero(services, site):
    site.pages["/always-down"] = 503, "text/plain", ""
    url = f"{site.url}/always-down"
    program = {"app.py": f"import urllib.request as r; print({url!r}); r.urlopen({url!r})"}
    report = await services.test(program, [{"name": "a", "command": "python3 app.py"}])
    assert "during an outage" in report.reason
    assert (report.outcome, report.counts_as_zero) == (UNSCORED, True)
