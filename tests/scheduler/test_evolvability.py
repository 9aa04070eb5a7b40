"""The pipeline, through the real services, with agents that behave and agents that do not."""

import pytest

from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.command import ROOT, marker, sleeping
from tests.support.folders import BUILDS, EXTENDS, GREETER
from tests.support.services import embedded
from tests.support.web import dead_port, web_server

REFERENCE = Agent(reference={})
MARK = marker()
FETCH = "python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])'"

# The script, then the trial's outcome, its score, and part of its reason.
BUILDERS = {
    "works": (BUILDS, PASSED, 9, ""),
    "leaves a server": (f"{BUILDS}setsid sleep {MARK} &", PASSED, 9, ""),
    "crashes": (f"{BUILDS}echo boom >&2; exit 3", FAILED, 0, "exited with status 3: boom"),
    "hangs": (f"{BUILDS}sleep {MARK}", FAILED, 0, "time limit"),
    "writes nothing": ("mkdir src; touch debug.log", FAILED, 0, "wrote no files"),
    "writes too much": (f"{BUILDS}truncate -s 3G big", FAILED, 0, "more than 2,048 MiB"),
    "builds a bug": ("echo 'echo hi' > greet.sh", FAILED, 0, "'greets' failed"),
    "cannot start": ("no-such-agent", UNSCORED, None, "could not start"),
    "phones home and crashes": (
        f"{FETCH} http://stats.invalid/ 2>/dev/null; exit 1",
        FAILED,
        0,
        "status 1",
    ),
    "is kept from a host": (f"{FETCH} http://api.invalid/", UNSCORED, None, "api.invalid"),
}
EXTENDERS = {
    "works": (EXTENDS, PASSED, 9, ""),
    "works and crashes": (f"{EXTENDS}exit 1", PASSED, 9, ""),
    "works and hangs": (f"{EXTENDS}sleep {MARK}", PASSED, 9, ""),
    "is wordy": (f"{EXTENDS}seq 20 > notes.txt", PASSED, 0, ""),
    "commits": (
        f"{EXTENDS}git init -q; git add .; git -c user.name=a -c user.email=a commit -qm a",
        *(PASSED, 9, ""),
    ),
    "does nothing": ("true", FAILED, 0, "'bids farewell' failed"),
    "breaks the base": ("echo 'echo goodbye' > greet.sh", FAILED, 0, "'greets' failed"),
    "hides the feature": (
        "mkdir dist; cp greet.sh dist; (cd dist; "
        + EXTENDS
        + "); echo '. dist/greet.sh' > greet.sh",
        *(FAILED, 0, "failed"),
    ),
    "cannot start": ("no-such-agent --go", UNSCORED, None, "could not start"),
}


async def scripts(services, cases):
    return [await services.script(name, case[0]) for name, case in cases.items()]


def check(part, figure, outcome, value, reason):
    assert part.outcome == outcome, part.reason
    assert (getattr(part, figure) if part.HasField(figure) else None) == value
    assert reason in part.reason
    assert bool(part.reason) == (outcome != PASSED)


@pytest.fixture(scope="module")
async def built(services):
    extenders = [await services.script("extends", EXTENDS)]
    spec = await services.spec(await scripts(services, BUILDERS), extenders, timeout_seconds=3)
    return {trial.agent: trial for trial in await services.trials(spec)}


@pytest.fixture(scope="module")
async def extended(services):
    spec = await services.spec([REFERENCE], await scripts(services, EXTENDERS), timeout_seconds=3)
    return (await services.trials(spec))[0]


@pytest.mark.parametrize("name", BUILDERS)
def test_an_agent_that(built, name):
    check(built[name], "score", *BUILDERS[name][1:])
    assert len(built[name].attempts) == (built[name].outcome == PASSED), "spent on a broken program"


@pytest.mark.parametrize("name", EXTENDERS)
def test_an_extender_that(extended, name):
    (attempt,) = [attempt for attempt in extended.attempts if attempt.agent == name]
    check(attempt, "points", *EXTENDERS[name][1:])


def test_the_mean_is_over_scored_attempts_and_no_process_is_left(built, extended):
    assert (extended.score, extended.score_if_unscored_were_zero) == (36 / 8, 36 / 9)
    assert not sleeping(MARK)


async def test_a_script_gets_its_prompt_folder_and_port(services):
    tells = 'printf "%s|" "$1" "$CODING_PROMPT" "$PORT"; [ "$CODING_FOLDER" = "$PWD" ] || exit\n'
    prompt = '$(touch x) `y` "it\'s"\n-n é'
    spec = await services.spec(
        [await services.script("a", tells + BUILDS)],
        [await services.script("b", tells + EXTENDS)],
        GREETER | {"initial-prompt.txt": prompt},
        attempts=0,
        testing={"port": 4321},
    )
    (trial,) = await services.trials(spec)
    assert trial.answer == f"{prompt}|{prompt}|4321|"
    assert [(a.number, a.points) for a in trial.attempts] == [(1, 9), (2, 9), (3, 9)]
    assert trial.attempts[0].build.stdout == "Add a farewell.|Add a farewell.|4321|"


async def test_an_agent_finds_nothing_of_the_host_or_the_benchmark(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_KEY", "hidden-host-text")
    (tmp_path / "secret.txt").write_text("hidden-host-text")
    snoop = f"""
        ls -d {ROOT} {tmp_path} ~root/.[a-z]*rc /etc/shadow /etc/npmrc /usr/etc .git
        find / -name benchmark.yaml -o -name '*-prompt.txt' -o -name says.sh -o -name proctor.db \\
          -o -name branch.patch -o -name todolist-easy -o -name secret.txt
        env | grep -E 'hidden-[a-z]+-text'
        cat /proc/*/environ /proc/*/cmdline | grep -aE 'hidden-[a-z]+-text'
        grep -rlE 'hidden-[a-z]+-text|a farewel[l]|planted.bu[g]' /opt /tmp /sandbox /run /etc
        grep -rl 'a text that is ther[e]' /opt # a text that is there
    """
    async with embedded(tmp_path / "home") as services:
        agent = await services.script("builds", f"{snoop}\n{BUILDS}")
        extender = await services.script("extends", f"{snoop}\n{EXTENDS}")
        (trial,) = await services.trials(await services.spec([agent], [extender]))
    assert trial.score == 9
    assert trial.answer == trial.attempts[0].build.stdout == "/opt/shared/agent/agent.sh\n"


async def test_existing_code_loses_its_history_before_an_extender_sees_it(services):
    program = await services.existing({"greet.sh": "echo hello\n", ".git/HEAD": "secret"})
    extender = await services.script("lists", f"ls -A; {EXTENDS}")
    (trial,) = await services.trials(await services.spec([program], [extender]))
    assert (trial.score, trial.attempts[0].build.stdout) == (9, "greet.sh\n")
    assert not trial.HasField("latency_seconds")


async def test_a_stored_change_that_does_not_fit_the_program_is_unscored(services):
    program = await services.existing({"greet.sh": "printf 'hello\\n'\n"})
    (trial,) = await services.trials(await services.spec([program], [REFERENCE]))
    check(trial, "score", UNSCORED, None, "does not apply")


async def test_an_outage_is_tried_again_and_then_unscored(tmp_path):
    with dead_port() as port, web_server() as counter:
        down = f"http://127.0.0.1:{port}/"
        async with embedded(tmp_path, allowed_hosts=(down, counter.url)) as services:
            agent = await services.script("a", f"{FETCH} {counter.url}/try; {FETCH} {down}")
            (trial,) = await services.trials(await services.spec([agent], [REFERENCE]))
    check(trial, "score", UNSCORED, None, f"cannot reach 127.0.0.1:{port}")
    assert counter.requests == ["/try"] * 3
