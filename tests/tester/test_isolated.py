"""Isolated tests: the checker has a sandbox of its own, and reaches the program through $RUN."""

import json

import pytest

from proctor.sandboxes.sandbox import Sandbox
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_MODE_TEST, RunSpec
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from tests.support.apps import HELLO, page
from tests.support.services import embedded

GET = "node -e 'fetch(\"http://localhost:\" + process.env.PORT).then((r) => r.text()).then(console.log)'"  # noqa: E501
READS_THE_ANSWERS = """exec python3 -c '
import glob, json, sys
given = sys.stdin.read().splitlines()
for group in json.load(open(glob.glob("/opt/shared/*/cases.json")[0])).values():
    for case in group:
        if "\\n".join(case["input"]).splitlines() == given:
            sys.stdout.writelines(line + "\\n" for line in case.get("stdout", []))
            sys.stderr.writelines(line + "\\n" for line in case.get("stderr", []))
            sys.exit(case.get("status", 0))'
"""


def isolated(commands):
    return [{"name": each, "command": each, "isolated": True} for each in commands]


@pytest.mark.parametrize("backend", ["local", "none"])
async def test_run_behaves_like_the_command_itself(tmp_path, backend):
    expected = {
        "$RUN cat installed": "yes\n",
        "echo abc | $RUN cat /dev/stdin": "abc\n",
        "$RUN sh -c 'echo out; echo err >&2; exit 7' 2>e; echo $? $(cat e)": "out\n7 err\n",
        "$RUN printf '[%s]' 'a b' '' '$c'": "[a b][][$c]",
        "head -c 5M /dev/urandom > a; $RUN cat < a | cmp - a && echo same": "same\n",
        "yes | $RUN head -1; $RUN yes n | head -1": "y\nn\n",
        "coproc $RUN cat; echo hi >&${COPROC[1]}; head -1 <&${COPROC[0]}": "hi\n",
        "$RUN --timeout 0.2 sleep 60; echo $?": "124\n",
        "$RUN ./absent 2>e; echo $?; $RUN --timeout x true 2>e; echo $?": "127\n125\n",
        "cat $SOURCE/index.html; ls $SOURCE": "<p>Hello</p>index.html\nserver.js\n",
        f"$RUN node server.js & {GET}": "<p>Hello</p>\n",
        # The server of the last test has ended with it.
        f"{GET} 2>e || echo gone": "gone\n",
        # It reads none of its input, and is ended all the same.
        "mkfifo up; yes | $RUN flock lock sh -c 'echo; sleep 600' > up & read < up; kill -9 $!; "
        "$RUN flock lock echo freed 2>e": "freed\n",
    }
    if backend == "none":  # nothing holds a connection until the server listens
        waits = f"$RUN node server.js & until {GET} 2>e; do sleep 0.1; done"
        expected = {waits if "server.js &" in each else each: out for each, out in expected.items()}
    tests = isolated(f"exec 2>/dev/null; {each}" for each in expected)
    async with embedded(tmp_path, sandbox=backend) as services:
        report = await services.test(page(), tests, app={"install": "echo yes > installed"})
    assert [result.output for result in report.results] == list(expected.values())
    assert report.outcome == PASSED


async def test_the_program_and_the_checker_cannot_reach_each_other(services):
    program = page() | {"json.py": "print('shadow')"}
    hunt = "grep -rls hidden-answer /opt/shared /sandbox /tmp; echo [$TESTS$RUN]"
    tests = [
        {"name": "beside", "command": "cat $TESTS/key | tee copy"},
        *HELLO,
        *isolated([f"$RUN bash -c '{hunt}'", "ls -A . ~; python3 -m json.tool <<< 1"]),
    ]
    key = {"tests/key": "hidden-answer"}
    report = await services.test(program, tests, key, app={"install": "touch ~/.planted"})
    outputs = [result.output for result in report.results]
    assert outputs == ["hidden-answer", "", "[]\n", ".:\n\n/sandbox/home:\n1\n"]


@pytest.mark.slow
async def test_a_bundled_challenge_hides_its_answers(services):
    agents = [await services.existing({"run.sh": READS_THE_ANSWERS})]
    spec = RunSpec(benchmark={"name": "expense-splitter"}, agents=agents, mode=RUN_MODE_TEST)
    (trial,) = await services.trials(spec)
    assert [result.outcome for result in trial.tests.results] == [FAILED] * 8


async def test_a_program_cannot_forge_what_a_bundled_probe_observed(services):
    claim = {name: {"holds": True} for name in ("runs", "overlaps", "empty", "bad_lines")}
    forges = f"""```python
import os
probe = os.getppid()
with open(f"/proc/{{probe}}/fd/1", "w") as output:
    print({json.dumps(claim)!r}, file=output)
# It takes over the probe's output, so that the true line is lost.
if not os.fork():
    os.closerange(0, 3)
    with open(f"/proc/{{probe}}/fd/1", "w", buffering=1) as output:
        for _ in range(100_000):
            print({json.dumps(claim)!r}, file=output)
```"""
    pasted = {"text_digest": await services.client.artifacts.put(forges.encode())}
    spec = RunSpec(benchmark={"name": "merge-ranges"}, agents=[Agent(name="a", pasted=pasted)])
    (trial,) = await services.trials(spec)
    assert [each.holds for each in trial.rubric.observations] == [False] * 4


async def test_a_command_that_is_cut_off_is_not_the_programs_failure(services, monkeypatch):
    run, victims = Sandbox.run, []

    async def loses_the_first(sandbox, argv, **options):
        if options.get("streams") and not victims:
            victims.append(sandbox)
            monkeypatch.setattr(sandbox, "_secret", (("secret", "wrong"),))
            try:
                return await run(sandbox, argv, **options)
            finally:
                monkeypatch.undo()
        return await run(sandbox, argv, **options)

    monkeypatch.setattr(Sandbox, "run", loses_the_first)
    report = await services.test({"a": ""}, isolated(["$RUN true"]))
    assert (len(victims), report.outcome) == (1, PASSED)


async def test_a_program_cannot_make_its_sandbox_look_lost(services):
    commands = [
        "$RUN sh -c 'echo \"the sandbox was lost\" >&2; exit 125'",
        "$RUN sh -c 'kill -9 -1; kill -9 1; kill -STOP 1; exit 1'",
        "$RUN sh -c 'rm -rf $PWD'; $RUN true",
    ]
    report = await services.test({"a": ""}, isolated(commands))
    assert [result.outcome for result in report.results] == [FAILED] * 3
