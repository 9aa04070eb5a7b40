"""Scripted turns, sessions and the simulated user."""

import asyncio
import json

import pytest
from aiohttp import web

from proctor.errors import BadInput
from proctor.v1.agent_pb2 import Agent
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from tests.support.provider import CALL, MINI, Refuse, Say, user_says, verdict
from tests.support.suites import FAILED, PASSED, UNSCORED, python, run, spec_of, web_agent

TWO_TURNS = {"turns": ["one", "two"], "expect": "two"}
GOAL = {"user": {"goal": "Get a refund.", "max_turns": 3}, "expect": "refund"}


@pytest.fixture
async def service():
    """It says all that its session has heard. `service.faults` go wrong once each, at "two"."""
    heard, seen, faults = {}, [], []

    async def handle(request):
        body = await request.json()
        seen.append((request.path, dict(request.headers), body))
        session = request.headers["X-Proctor-Session"]
        if body["input"] == "two" and faults:
            if (fault := faults.pop()) == "drop":
                heard.clear()
                request.transport.close()
            return web.Response(status=500 if fault == "drop" else fault, text="Bad\nday")
        heard.setdefault(session, []).append(body["input"])
        reply = {"output": " ".join(heard[session]), "thread": f"t/{session}", "cost_usd": 1}
        response = web.json_response(reply)
        response.set_cookie("visit", session)
        return response

    async with web_agent(handle) as agent:
        agent.seen, agent.faults = seen, faults
        yield agent


async def test_each_trial_has_its_own_session(with_models, service):
    trials = await run(with_models, [TWO_TURNS] * 2, service(), repeats=2)
    assert {trial.answer for trial in trials} == {"one two"}
    assert len({trial.trajectory.session_id for trial in trials}) == 4
    for _, headers, body in service.seen:
        is_second = body["input"] == "two"
        assert body.keys() == ({"input", "history"} if is_second else {"input"})
        assert headers.get("Cookie") == (
            f"visit={headers['X-Proctor-Session']}" if is_second else None
        )
    turns = trials[0].trajectory.turns
    assert trials[0].latency_seconds == pytest.approx(sum(turn.latency_seconds for turn in turns))
    assert (trials[0].cost_usd, trials[0].turn_count) == (2, 2)


@pytest.mark.parametrize("path", ["", "thread"])
async def test_the_session_id_is_ours_or_the_servers(with_models, service, path):
    agent = service(
        "/at-{{session_id}}",
        request_json=json.dumps({"input": "{{input}}", "id": "{{session_id}}"}),
        headers={"X-Id": "{{session_id}}"},
        session_path=path,
    )
    (trial,) = await run(with_models, [TWO_TURNS], agent)
    ours = service.seen[0][1]["X-Proctor-Session"]
    ids = [None, f"t/{ours}"] if path else [ours, ours]
    assert [body.get("id") for *_, body in service.seen] == ids
    assert [(url, headers["X-Id"]) for url, headers, _ in service.seen] == [
        (f"/at-{each or ''}", each or "") for each in ids
    ]
    assert trial.trajectory.session_id == ids[1]


async def test_a_missing_session_id_stops_the_run(with_models, service):
    ended, _ = await with_models.run(
        await spec_of(with_models, [TWO_TURNS], [service(session_path="absent")])
    )
    assert "no session id at 'absent'" in ended.reason


async def test_a_conversation_that_a_crash_cuts_starts_again_in_a_new_session(with_models, service):
    service.faults.append("drop")
    (trial,) = await run(with_models, [TWO_TURNS], service())
    asked = [
        (h["X-Proctor-Session"], b["input"]) for _, h, b in service.seen if b["input"] != "Hello"
    ]
    assert [text for _, text in asked] == ["one", "two", "one", "two"]
    assert asked[0][0] == asked[1][0] != asked[2][0] == asked[3][0]
    assert (trial.outcome, trial.answer) == (PASSED, "one two")
    assert (trial.cost_usd, trial.abandoned_cost_usd) == (2, 1)


async def test_a_rate_limit_repeats_only_the_turn_and_an_error_fails_the_case(with_models, service):
    service.faults.append(429)
    (trial,) = await run(with_models, [TWO_TURNS], service())
    assert (trial.answer, len(service.seen)) == ("one two", 3)
    for status in 500, 422:
        service.faults.append(status)
        (trial,) = await run(with_models, [TWO_TURNS], service())
        assert (trial.outcome, trial.trajectory.turns[0].answer) == (FAILED, "one")
        assert trial.reason.startswith(f"in turn 2, the agent answered {status}")


async def test_an_expectation_is_about_its_turn_or_about_all(with_models):
    async def handle(request):
        return web.Response(text=f"<think>never</think>{(await request.json())['input']}")

    expected = {
        "met": [
            *("early", {"regex": "^late$"}, {"equals": "late"}),
            *({"not": "never"}, {"max_latency": 60}),
        ],
        "not met": [{"not": "early"}, {"equals": "early"}, "never"],
    }
    turns = [{"input": "early", "expect": ["early", "late"]}, "late"]
    case = {"turns": turns, "expect": [*expected["met"], *expected["not met"]]}
    async with web_agent(handle) as agent:
        (trial,) = await run(with_models, [case], agent())
    outcomes = [PASSED, FAILED, *[PASSED] * 5, *[FAILED] * 3]
    assert [each.outcome for each in trial.expectations] == outcomes
    assert trial.expectations[1].description == 'in turn 1, contains "late"'


async def test_functions_scripts_and_models_get_the_earlier_turns(provider, with_models):
    script = await with_models.script(
        "s", 'echo "$1" >> log; echo $SESSION_ID $(cat log "$CONVERSATION")'
    )
    agents = [python("remembers"), script, Agent(model=MINI)]
    function, script, model = await with_models.trials(
        await spec_of(with_models, [TWO_TURNS], agents)
    )
    assert function.answer == f"{function.trajectory.session_id} ['one', 'one'] two"
    assert script.answer.startswith(f"{script.trajectory.session_id} one two [")
    assert script.answer.endswith('{"role": "user", "content": "two"}]')
    assert [turn["content"] for turn in provider.requests[-1].turns] == ["one", "Hello", "two"]
    assert [step.spend.cost_usd for step in model.trajectory.steps] == pytest.approx([0, CALL] * 2)


async def test_a_simulated_user_talks_until_it_is_done_and_is_paid_apart(
    provider, with_models, service
):
    provider.replies = [user_says("A refund"), user_says("Yes, do it", done=True)]
    spec = await spec_of(with_models, [GOAL], [service()], user=MINI, budget_usd=20)
    ended, (trial,) = await with_models.run(spec)
    assert (trial.outcome, trial.input, trial.answer) == (
        PASSED,
        "Get a refund.",
        "A refund Yes, do it",
    )
    assert (trial.cost_usd, trial.user_spend.cost_usd) == (2, pytest.approx(2 * CALL))
    assert ended.spent_usd == pytest.approx(2 + 2 * CALL)
    assert '{"assistant": "A refund"}' in provider.requests[1].prompt
    assert "Get a refund." not in str(service.seen)
    assert "simulated user" in await with_models.client.report(ended.id)

    again = await with_models.client.rescore_run(RescoreRunRequest(run_id=ended.id))
    ended, (trial,) = await with_models.finish(again)
    assert (trial.outcome, ended.spent_usd, len(provider.requests)) == (PASSED, 0, 2)


async def test_a_retry_with_another_user_says_who_played_it_before(provider, with_models, service):
    provider.otherwise = lambda _: user_says("A refund", done=True)
    first, _ = await with_models.run(await spec_of(with_models, [GOAL], [service()], user=MINI))
    latest = first
    for _ in range(2):
        request = RetryRunRequest(run_id=latest.id, user={"provider": "openai", "name": "gpt-5.5"})
        latest, _ = await with_models.finish(await with_models.client.retry_run(request))
        assert latest.warnings == [
            f"The results that are reused from run {first.id} had openai:gpt-5.4-mini as the "
            "simulated user."
        ]


async def test_a_retry_that_names_the_first_user_has_no_earlier_one(provider, with_models, service):
    first, _ = await with_models.run(await spec_of(with_models, [TWO_TURNS], [service()]))
    request = RetryRunRequest(run_id=first.id, user=MINI)
    again, _ = await with_models.finish(await with_models.client.retry_run(request))
    assert again.warnings == first.warnings


async def test_a_simulated_user_goes_on_after_a_script_up_to_its_limit(
    provider, with_models, service
):
    provider.otherwise = lambda _: user_says("refund")
    (trial,) = await run(with_models, [GOAL | {"input": "Hi"}], service(), user=MINI)
    assert (trial.answer, len(provider.requests)) == ("Hi refund refund", 2)


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([user_says("refund"), *[Refuse(529)] * 5], "in turn 2, the simulated user could not be"),
        ([Say("I want a refund")] * 2, "gave no message in 2 tries"),
        ([user_says("", done=True)], "ended the conversation before it began"),
    ],
)
async def test_the_faults_of_a_simulated_user_are_unscored(
    provider, with_models, service, replies, cause
):
    provider.replies = replies
    (trial,) = await run(with_models, [GOAL], service(), user=MINI)
    assert (trial.outcome, trial.counts_as_zero, cause in trial.reason) == (UNSCORED, False, True)


async def test_a_simulated_user_needs_a_model(with_models):
    with pytest.raises(BadInput, match="name a model with --user"):
        await run(with_models, [GOAL], python("remembers"))


async def test_the_judge_sees_one_turn_or_all_of_them(provider, with_models, service):
    provider.otherwise = lambda _: verdict("yes")
    turns = [{"input": "one", "expect": {"judge": "First"}}, "two"]
    await run(with_models, [{"turns": turns, "expect": {"judge": "All"}}], service(), judge=MINI)
    all_turns, first = sorted((each.prompt for each in provider.requests), key=len, reverse=True)
    assert ("criterion: First" in first, "two" in first) == (True, False)
    assert '{"assistant": "one"}\n{"user": "two"}\n{"assistant": "one two"}' in all_turns


async def test_a_number_that_the_server_chose_as_the_id_goes_back_as_a_number(with_models):
    async def handle(request):
        return web.json_response({"output": repr((await request.json()).get("id")), "id": 7})

    request = json.dumps({"input": "{{input}}", "id": "{{session_id}}"})
    async with web_agent(handle) as agent:
        (trial,) = await run(
            with_models, [TWO_TURNS], agent(request_json=request, session_path="id")
        )
        assert trial.answer == "7"
        await run(with_models, [TWO_TURNS], agent(request_json='{"q": "{{input}}"}'))
    notes = (await with_models.client.result("latest")).notes
    assert "may not have known the earlier turns" in " ".join(notes)


async def test_another_cases_crash_restarts_a_conversation_and_all_its_turns_are_paid(with_models):
    inputs, has_begun, has_crashed = [], asyncio.Event(), asyncio.Event()

    async def handle(request):
        inputs.append(text := (await request.json())["input"])
        if text == "crash" and not has_begun.is_set():
            await has_begun.wait()
        if inputs.count("crash") == 1 and text == "crash":
            return web.Response(status=502)
        if text == "Hello":  # the control question, so the crash has been noticed
            has_crashed.set()
        if text == "two":
            has_begun.set()
            await has_crashed.wait()
        return web.json_response({"output": text, "cost_usd": 1})

    async with web_agent(handle) as agent:
        trial, _ = await run(
            with_models, [TWO_TURNS, {"input": "crash", "expect": "crash"}], agent()
        )
    assert (inputs.count("one"), trial.cost_usd, trial.abandoned_cost_usd) == (2, 2, 2)
