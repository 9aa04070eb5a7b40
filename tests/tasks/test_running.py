"""Tasks with no Dockerfile, in the default sandbox."""

import pytest

from proctor.errors import BadInput, NotReady
from proctor.v1.agent_pb2 import Agent
from proctor.v1.scheduler_pb2 import RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.support.provider import KEY, Refuse, Say
from tests.support.services import SUITE_SERVICES, embedded, served
from tests.support.tasks import (
    CHECK,
    REFERENCE,
    REWARD,
    SOLVES,
    rewarding,
    spec_for,
    task,
    task_set,
    trials_of,
    verdict,
    with_steps,
)

pytestmark = pytest.mark.slow


def writing(rewards):
    return f"echo '{rewards}' > /logs/verifier/reward.json"


async def test_the_verifier_decides_however_the_agent_ended(services):
    files = task("[agent]\ntimeout_sec = 1")
    agents = SOLVES, f"{SOLVES}exit 3", f"{SOLVES}sleep 60", "sleep 60", REFERENCE
    trials = await trials_of(services, files, *agents)
    assert list(map(verdict, trials)) == [1, 1, 1, 0, 1]
    assert trials[3].reason.startswith("the verifier gave reward 0 (the agent was stopped at its")
    assert (trials[0].cost_usd, trials[0].HasField("cost_usd")) == (0, True)


async def test_the_agent_has_the_environment_and_neither_tests_nor_solution(services):
    config = """
        [environment]
        workdir = "/srv/shop"
        setup = "git init -q && git status && echo $COLOUR > colour"
        env = {COLOUR = "${NOT_LENT:-green}"}
        healthcheck = {command = "test -e colour"}
        [verifier]
        env = {ONLY = "verifier"}
    """
    test = rewarding('[ "$ONLY $COLOUR" = "verifier green" ] && [ -d .git ] && [ -e node_modules ]')
    looks = "touch node_modules; echo $PWD $1 $ONLY $(cat colour data)"
    looks += "; find /tests /solution /logs -type f"
    (trial,) = await trials_of(services, task(config, test, environment__data="given"), looks)
    assert (
        trial.task.steps[0].agent.stdout
        == "/srv/shop Write hello to the file greeting. green given\n"
    )
    assert verdict(trial) == 1


async def test_the_agents_server_still_runs_and_logs(services):
    serves = f"{SOLVES}python3 -m http.server 8123 --bind 127.0.0.1 &"
    asks = "curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:8123/greeting"
    test = rewarding(f'[ "$({asks})$({asks})" = hellohello ]')
    assert list(map(verdict, await trials_of(services, task(test=test), serves))) == [1]


@pytest.mark.parametrize(
    ("config", "rewards", "chosen", "score"),
    [
        ("", '{"reward": 0.25, "lines": 300}', "", 0.25),
        ("", '{"speed": 0.5, "correct": 1}', "", 0.75),
        ("", '{"reward": 0.25, "correct": 1}', "correct", 1),
        ("min_reward = {correct = 0}", '{"verbosity": 0.5, "correct": 1}', "", 1),
        ("", '{"correct": 1, "milliseconds": 300}', "", "left out"),
        ("", '{"correct": 1}', "corect", "left out"),
        ("", "1", "correct", 1),
    ],
)
async def test_named_rewards(services, config, rewards, chosen, score):
    files = with_steps(f'[[steps]]\nname = "only"\n{config}', only=(writing(rewards), "true"))
    (trial,) = await trials_of(services, files, REFERENCE, reward=chosen)
    assert verdict(trial) == score, trial.reason
    assert (trial.outcome == OUTCOME_PASSED) == (score == 1)


STEPS = """
    [[steps]]
    name = "one"
    min_reward = 0.5
    [[steps]]
    name = "two"
    healthcheck = {command = "test -e greeting", retries = 1}
    [[steps]]
    name = "three"
"""
IN_THREE_STEPS = with_steps(
    STEPS,
    one=(f"cat one > {REWARD} || echo 0 > {REWARD}", f"echo 1 > one; {SOLVES}"),
    two=(rewarding("[ -e two ] && [ -e prepared ] && [ -e /tests/shared ]"), "touch two"),
    three=(rewarding("[ -e three ]"), "touch three"),
) | {"steps/two/workdir/setup.sh": "touch prepared", "tests/shared": ""}


async def test_steps_share_a_sandbox_and_hide_each_others_tests(services):
    looks = "find /tests /logs/verifier -type f"
    agents = {
        "all": f"{looks}; {SOLVES}echo 1 > $1",
        "two": f"{SOLVES}[ $1 = three ] || echo 1 > $1",
        "stops": "echo 0.25 > one",
        "breaks": "echo 1 > one",
        "reference": REFERENCE,
    }
    every, two, stops, breaks, reference = await services.trials(
        await spec_for(services, IN_THREE_STEPS, agents)
    )
    assert [step.agent.stdout for step in every.task.steps] == ["", "", ""]
    assert (every.score, reference.score, two.score) == (1, 1, pytest.approx(2 / 3))
    assert two.reason == "in step three, the verifier gave reward 0"
    assert (stops.score, stops.outcome) == (0.25, OUTCOME_FAILED)
    assert stops.reason.endswith("it stopped after 1 of 3 steps")
    # Harbor would give it 1, the mean of the only step that was verified.
    assert breaks.score == pytest.approx(1 / 3)
    assert "though it succeeds after the task's solution" in breaks.reason


async def test_only_the_last_step_may_count(services):
    files = IN_THREE_STEPS | {"task.toml": f'multi_step_reward_strategy = "final"\n{STEPS}'}
    last = f"{SOLVES}echo 0.5 > one; touch three"
    assert list(map(verdict, await trials_of(services, files, last, "echo 1 > one"))) == [1, 0]


async def test_a_separate_verifier_gets_only_the_artifacts(services):
    config = """
        artifacts = ["/app/greeting", {source = "out", exclude = ["*.tmp"]}]
        [verifier]
        environment_mode = "separate"
        collect = [{command = "echo saved > /logs/artifacts/state"}]
    """
    test = rewarding(first="find . /logs/artifacts ! -type d | sort") + "# hello\n"
    tidy = (
        f"{SOLVES}mkdir out; touch out/a out/b.tmp other; ln -s a out/in; ln -s ../../tests out/up"
    )
    files = task(config, test, tests__expected="hello\n")
    honest, links = await trials_of(services, files, tidy, "ln -s /tests/expected greeting")
    assert (verdict(honest), verdict(links)) == (1, 0)
    seen = honest.task.steps[0].verifier_output.split()
    assert sorted(seen) == ["./greeting", "./out/a", "./out/in", "/logs/artifacts/state"]
    kept = await services.client.artifacts.get_files(honest.task.steps[0].files_digest)
    assert kept["app/greeting"].data == b"hello\n"


async def test_each_phase_has_its_own_network(services, site):
    site.pages["/phase"] = 200, "text/plain", "reached"
    fetch = f"curl -s {site.url}/phase"
    config = f"""
        environment = {{setup = "{fetch} > setup"}}
        agent = {{network_mode = "no-network"}}
        verifier = {{network_mode = "allowlist", allowed_hosts = ["127.0.0.0/8"]}}
    """
    files = task(config, rewarding(f'[ "$({fetch}) $(cat setup)" = "reached reached" ]'))
    (trial,) = await trials_of(services, files, fetch)
    assert "reached" not in trial.task.steps[0].agent.stdout.split()
    assert verdict(trial) == 1


def calling_a_model(key):
    body = '{"model": "gpt-6-luna", "messages": [{"role": "user", "content": "Hi"}]}'
    options = f"""-H "Authorization: Bearer {key}" -d '{body}'"""
    return f"curl -sf $OPENAI_BASE_URL/chat/completions {options}"


async def test_a_budget_stops_the_agent_and_a_retry_goes_on(provider, with_models):
    call = calling_a_model("$OPENAI_API_KEY")
    provider.otherwise = lambda _: Say(usage={"prompt_tokens": 1000, "completion_tokens": 0})
    money = {"prices": {"gpt-6-luna": {"input": 1000, "output": 0}}, "budget_usd": 1.5}
    agent = f"set -e; {call}; {call}; {call}; {SOLVES}"
    run, (trial,) = await with_models.run(await spec_for(with_models, task(), [agent], **money))
    assert (verdict(trial), run.spent_usd) == ("left out", 2)
    again = await with_models.client.retry_run(RetryRunRequest(run_id=run.id, budget_usd=9))
    run, (trial,) = await with_models.finish(again)
    assert (verdict(trial), trial.cost_usd, run.spent_usd) == (1, 3, 3)


async def test_a_verifiers_model_calls_are_metered_and_have_no_key(provider, with_models):
    call = calling_a_model("$JUDGE")
    test = rewarding(f"{call} | grep -q Hello && {CHECK}", first="env")
    files = task('[verifier.env]\nJUDGE = "${OPENAI_API_KEY}"', test)
    run, (trial,) = await with_models.run(await spec_for(with_models, files, [SOLVES]))
    assert (verdict(trial), trial.cost_usd) == (1, 0)
    assert run.spent_usd == trial.tests.spend.cost_usd > 0
    assert KEY not in trial.task.steps[0].verifier_output

    provider.otherwise = lambda _: Refuse(503)
    assert list(map(verdict, await trials_of(with_models, files, SOLVES))) == ["left out"]


async def test_a_task_gets_only_the_variables_that_the_operator_lends(tmp_path, monkeypatch):
    monkeypatch.setenv("LENT", "lent-secret-12345")
    monkeypatch.setenv("KEPT", "kept")
    test = rewarding('[ "$A $B" = "lent-secret-12345 default" ]', first="echo $A")
    async with embedded(tmp_path, SUITE_SERVICES, task_variables=("LENT",)) as services:
        files = task('environment.env = {A = "${LENT}", B = "${KEPT:-default}"}', test)
        (trial,) = await trials_of(services, files, "echo $A")
        assert (verdict(trial), "lent-secret" in str(trial)) == (1, False)
        lends = 'environment.env = {A = "${LENT}"}\n'
        check = 'environment.healthcheck = {command = "echo $A >&2; false", retries = 1}'
        for files in task(lends, solution="echo $A >&2; false"), task(lends + check):
            (trial,) = await trials_of(services, files, Agent(reference={}))
            assert ("[hidden]" in str(trial), "lent-secret" in str(trial)) == (True, False), trial
        with pytest.raises(NotReady, match="needs the variable KEPT"):
            await trials_of(services, task('environment.env = {A = "${KEPT}"}'), SOLVES)


@pytest.mark.parametrize("choice", [{"tasks": ["easy"]}, {"skipped_tasks": ["hard"]}])
async def test_a_leaderboard_pools_no_run_of_some_tasks_with_a_whole_one(tmp_path, choice):
    files = task_set(
        easy=task(), hard=task(test=rewarding("false")), gpu=task("environment.gpus = 1")
    )
    async with embedded(tmp_path, SUITE_SERVICES) as services:

        async def ranked_after(**chosen):
            await trials_of(services, files, SOLVES, skip_unsupported=True, **chosen)
            board = (await services.client.leaderboard("greeter")).leaderboard
            return [(each.mean_score, each.trials) for each in board.standings], board.notes

        scores, notes = await ranked_after(**choice)
        assert scores == [(1, 1)]
        assert "Only some of the tasks of greeter were run." in notes
        assert (await ranked_after())[0] == [(0.5, 2)]
        scores, notes = await ranked_after(**choice)
        assert scores == [(0.5, 2)]
        assert "Left out: 2 runs of some tags or tasks only." in notes


async def test_a_server_needs_its_operators_leave(tmp_path):
    closed = '[environment]\nnetwork_mode = "no-network"\n'
    refused = {
        "PROCTOR_ALLOW_PUBLIC_NETWORK": task(),
        "PROCTOR_ALLOW_IMAGES": task(closed, environment__Dockerfile="FROM debian"),
        "PROCTOR_SANDBOX_MEMORY_MIB": task(f"{closed}memory_mb = 100000"),
        "needs a.test": task(
            f'{closed}[verifier]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.test"]'
        ),
    }
    async with served(tmp_path) as connect:
        for message, files in refused.items():
            with pytest.raises(NotReady, match=message):
                await trials_of(connect(), files, SOLVES)
        assert list(map(verdict, await trials_of(connect(), task(closed), SOLVES))) == [1]


async def test_what_cannot_run_is_refused_before_the_run(services):
    model = Agent(model={"provider": "openai", "name": "gpt-6-luna"})
    with pytest.raises(BadInput, match="A task takes a coding agent"):
        await trials_of(services, task(), model)
    with pytest.raises(BadInput, match="there is no solution for greeter"):
        await trials_of(services, task(solution=""), REFERENCE)
    with pytest.raises(NotReady, match="no container engine answers: no-such-engine is not"):
        await trials_of(services, task(environment__Dockerfile="FROM debian"), SOLVES)
