"""Each model is tried before any agent is paid for."""

import pytest

from proctor import host
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.preflight_pb2 import ROLE_AGENT, ROLE_JUDGE, ROLE_TESTER, ModelCheck
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT, RUN_STATE_COMPLETED, RUN_STATE_MISCONFIGURED
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED
from tests.support.folders import write
from tests.support.provider import CALL, MINI, Refuse, Say, verdict
from tests.support.provider.catalogue import DEEPSEEK, HOUSE
from tests.support.provider.script import SPEND_LIMIT
from tests.support.provider.server import capable
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.web import dead_port

JUDGED = [{"input": "Hi", "expect": {"judge": "Greets"}}]
AGENT = Agent(model=MINI)


@pytest.fixture(autouse=True)
def _judging(provider):
    provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say()


async def test_it_is_one_call_for_each_model_and_role_and_is_spend_but_no_trial(
    provider, with_models
):
    provider.on_preflight = capable
    twin = Agent(name="twin", model=MINI, system_prompt="Be brief.")
    spec = await with_models.suite(JUDGED, [AGENT, twin], judge=MINI)
    run, trials = await with_models.run(spec)
    assert [(each.role, each.outcome, each.reason) for each in run.preflight] == [
        (ROLE_AGENT, OUTCOME_PASSED, ""),
        (ROLE_JUDGE, OUTCOME_PASSED, ""),
    ]
    assert max(each.time for each in provider.preflights) < provider.requests[0].time
    assert [trial.cost_usd for trial in trials] == pytest.approx([CALL, CALL])
    assert run.spent_usd == pytest.approx((2 + len(provider.requests)) * CALL)
    assert (await with_models.client.get_run(run.id)).preflight == run.preflight
    assert "before the run cost $0.0024" in await with_models.client.report(run.id, "text")


async def test_it_counts_against_the_budget(provider, with_models):
    provider.on_preflight = capable
    spec = await with_models.suite(JUDGED, [AGENT], judge=MINI, budget_usd=CALL)
    run, _ = await with_models.run(spec)
    assert (run.state, provider.requests) == (RUN_STATE_BUDGET_SPENT, [])


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        ({"provider": "anthropic", "name": "claude-sonnet-4-5"}, "Check the model's name"),
        (MINI | {"options_json": '{"temprature": 0}'}, "temprature"),
    ],
)
async def test_a_wrong_judge_stops_the_run_before_any_agent(provider, with_models, judge, cause):
    provider.on_preflight = capable
    run, trials = await with_models.run(await with_models.suite(JUDGED, [AGENT], judge=judge))
    assert (run.state, trials, provider.requests) == (RUN_STATE_MISCONFIGURED, [], [])
    assert run.reason.startswith(f"the judge {judge['provider']}:{judge['name']} cannot be used")
    assert (cause in run.reason, run.spent_usd) == (True, pytest.approx(CALL))

    provider.preflights = []
    again = await with_models.client.retry_run(RetryRunRequest(run_id=run.id, judge=MINI))
    again, _ = await with_models.finish(again)
    assert [each.is_judging for each in provider.preflights] == [True]
    assert (again.state, again.spent_usd) == (RUN_STATE_COMPLETED, pytest.approx(3 * CALL))


async def test_an_outage_stops_nothing_and_only_a_retry_checks_again(provider, with_models):
    provider.on_preflight = lambda _: Refuse(503, "Busy")
    run, (trial,) = await with_models.run(await with_models.suite(JUDGED, [AGENT], judge=MINI))
    assert {each.outcome for each in run.preflight} == {OUTCOME_UNSCORED}
    assert trial.outcome == OUTCOME_PASSED

    provider.on_preflight, provider.preflights = None, []
    await with_models.finish(await with_models.client.rescore_run(RescoreRunRequest(run_id=run.id)))
    assert provider.preflights == []
    await with_models.finish(await with_models.client.retry_run(RetryRunRequest(run_id=run.id)))
    assert sorted(each.is_judging for each in provider.preflights) == [False, True]


async def test_a_retry_learns_the_wire_format_that_an_outage_hid(provider, with_models):
    provider.on_preflight = lambda _: Refuse(503, "Busy")
    wrong_api = Refuse(400, "This model is only supported in v1/responses.")
    provider.replies = [Say()]
    provider.otherwise = lambda request: wrong_api if "chat" in request.path else Say()
    cases = [{"input": text, "expect": "hello"} for text in ("One", "Two")]
    run, trials = await with_models.run(await with_models.suite(cases, [AGENT], concurrency=1))
    assert (run.state, len(trials)) == (RUN_STATE_MISCONFIGURED, 1)

    provider.on_preflight = lambda _: Refuse(401, "Wrong key")
    run, _ = await with_models.finish(
        await with_models.client.retry_run(RetryRunRequest(run_id=run.id))
    )
    assert "Wrong key" in run.reason

    provider.on_preflight = provider.otherwise
    again = await with_models.client.retry_run(RetryRunRequest(run_id=run.id))
    _, trials = await with_models.finish(again)
    assert [trial.outcome for trial in trials] == [OUTCOME_PASSED] * 2


async def test_an_agent_may_ask_for_json(provider, with_models):
    model = MINI | {"options_json": '{"response_format": {"type": "json_object"}}'}
    agent = Agent(model=model, system_prompt="Answer in JSON.")
    (trial,) = await with_models.trials(await with_models.suite(JUDGED, [agent], judge=MINI))
    assert trial.outcome == OUTCOME_PASSED


async def test_usage_that_cannot_be_read_keeps_no_budget(provider, with_models):
    provider.on_preflight = lambda _: Say(usage={"tokens": 5})
    provider.otherwise = lambda _: Say(verdict("yes").text, usage={"tokens": 5})
    spec = await with_models.suite(JUDGED, [AGENT], judge=MINI | {"name": "gpt-6-luna"})
    run, _ = await with_models.run(spec)
    report = await with_models.client.report(run.id, "text")
    assert "The cost of gpt-5.4-mini, gpt-6-luna is unknown" in report
    spec.budget_usd = 1
    run, trials = await with_models.run(spec)
    assert (trials, "a budget could not be kept" in run.reason) == ([], True)


async def test_a_server_that_is_not_there_stops_the_run(provider, tmp_path, monkeypatch):
    with dead_port() as port:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{port}")
        async with embedded(tmp_path, SUITE_SERVICES) as services:
            judge = {"provider": "ollama", "name": HOUSE}
            run, _ = await services.run(await services.suite(JUDGED, [AGENT], judge=judge))
    assert (run.state, provider.requests) == (RUN_STATE_MISCONFIGURED, [])
    assert "Check OLLAMA_HOST" in run.reason


async def test_a_judge_that_gives_no_verdict_is_warned_of(provider, with_models):
    provider.on_preflight = lambda _: Say("Hmm")
    run, _ = await with_models.run(await with_models.suite(JUDGED, [AGENT], judge=MINI))
    assert run.state == RUN_STATE_COMPLETED
    assert "no verdict on a simple question" in await with_models.client.report(run.id, "text")


async def test_a_tester_whose_server_hangs_up_on_a_picture_is_only_warned_of(provider):
    def model(request):
        if "image_url" in str(request.body):
            raise ConnectionError
        return capable(request)

    provider.on_preflight = model
    asked = ModelCheck(role=ROLE_TESTER, model={"provider": "openai", "name": HOUSE})
    check = await host.check_model(Settings(), asked)
    assert (check.outcome, "it refuses pictures" in check.reason) == (OUTCOME_PASSED, True)


@pytest.mark.slow
def test_a_wrong_tester_or_extender_stops_the_run_before_the_agent(proctor, provider):
    write(proctor.folder, {"agent.sh": "echo started > index.html"})
    models = "--tester", "openai-chat:gpt-6.1-sol", "--extender", "codex:gpt-5"
    done = proctor("run", "todolist-easy", "agent.sh", *models, status=2)
    assert "the coding agent's model openai:gpt-5 cannot be used" in done.stderr
    assert "the tester openai-chat:gpt-6.1-sol cannot be used" in done.stderr
    assert "working" not in done.stderr
    assert proctor.json("report", "latest")["trials"] == []


def test_doctor_makes_the_same_calls(proctor, provider):
    def checked(*options, status):
        found = proctor.json("doctor", *options, status=status)["checks"]
        return [(each["ok"], each["detail"]) for each in found if each["name"] == "model"]

    def model(request):
        if request.body["model"] == "claude-haiku-5-5":
            return SPEND_LIMIT
        return Say("OK") if request.body["model"] == HOUSE else capable(request)

    provider.on_preflight = model
    agents = "claude-code", "codex", f"mini-swe-agent:{HOUSE}"
    options = [word for agent in agents for word in ("--agent", agent)]
    options += "--judge", "anthropic:claude-haiku-5-5", "--tester", f"openai:{DEEPSEEK}"
    claude, codex, mini, judge, tester = checked(*options, status=1)
    assert claude == (
        True,
        "the coding agent's model anthropic:claude-sonnet-5-5 answered, for $0.0030",
    )
    assert [ok for ok, _ in (codex, mini, judge, tester)] == [True, False, False, False]
    assert "was asked to call a tool and did not" in mini[1]
    assert "specified API usage limits" in judge[1]
    assert "it refuses pictures" in tester[1]
    assert provider.requests == []
