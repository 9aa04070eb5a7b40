import asyncio
import threading

import pytest

from proctor.v1.trajectory_pb2 import Trajectory
from tests.support.provider import KEY, Say
from tests.support.tasks import SOLVES, rewarding, spec_for, task, with_steps

SECRET = "s3cret-" + "0123456789" * 4
# Calls the model until it asks for no tool. Each tool returns what $RESULT holds.
LOOP = r"""
python3 -SE - <<'END'
import http.client, json, os
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
messages = [{"role": "system", "content": "Be brief."}]
messages.append({"role": "user", "content": os.environ.get("CODING_PROMPT", "Hi")})
while True:
    body = {"model": "gpt-5.4-mini", "messages": messages, "tools": tools}
    link.request("POST", "/v1/chat/completions", json.dumps(body), key)
    messages.append(reply := json.load(link.getresponse())["choices"][0]["message"])
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        result = os.environ.get("RESULT", "a file")
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
END
"""
AGENT = LOOP + SOLVES


def looks(turns=1, calls=1, text="I will look."):
    def reply(request):
        if request.turn >= turns:
            return Say("Done.")
        return Say(text, calls=[("look", {"at": "."})] * calls)

    return reply


async def watch(services, spec):
    """Returns the run's live steps, and its only trial."""
    run = await services.client.create_run(spec)
    events = [event async for event in services.client.watch(run.id)]
    (trial,) = [trial async for trial in services.client.trials(run.id)]
    return [each.agent_stepped.live for each in events if each.HasField("agent_stepped")], trial


async def stored_steps(services, trial):
    data = await services.client.artifacts.get(trial.build.trajectory_digest)
    return Trajectory.FromString(data).steps


async def test_a_builders_step_arrives_while_it_works_and_again_with_its_result(
    provider, with_models
):
    seen = threading.Event()

    def reply(request):
        if request.turn:  # the agent cannot end until the test has seen its first reply
            seen.wait(30)
        return looks()(request)

    provider.otherwise, client = reply, with_models.client
    spec = await with_models.spec(
        [await with_models.script("builder", f"{LOOP}exit 1")], attempts=0
    )
    run, events = await client.create_run(spec), []
    async with asyncio.timeout(20):
        async for event in client.watch(run.id):
            if event.HasField("agent_stepped"):
                events.append(event.agent_stepped)
            if event.agent_stepped.live.step.tool_calls:
                seen.set()
            if (finished := event.step_finished).step.endswith("/agent"):
                break
    assert {(each.trial, each.step, each.title) for each in events} == {
        (finished.trial, finished.step, "builder")
    }
    assert [each.live.position for each in events] == [1, 2, 2, 3]
    prompt, asked, answered, last = (each.live.step for each in events)
    assert (prompt.role, asked.text, last.text) == ("user", "I will look.", "Done.")
    assert not asked.tool_calls[0].HasField("result")
    assert answered.tool_calls[0].result == "a file"


async def test_a_tasks_steps_have_the_positions_of_its_stored_trajectory(provider, with_models):
    provider.otherwise = looks()
    config = '[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n'
    files = with_steps(config, one=(rewarding(), SOLVES), two=(rewarding(), SOLVES))
    live, trial = await watch(with_models, await spec_for(with_models, files, [AGENT]))
    assert trial.score == 1
    assert [each.position for each in live] == [1, 2, 2, 3, 5, 6, 6, 7]
    stored = dict(enumerate(await stored_steps(with_models, trial)))
    assert [stored.pop(position).role for position in (0, 4)] == ["system", "system"]
    assert {each.position: each.step for each in live} == stored


async def test_secrets_are_hidden_before_a_text_is_cut(provider, with_models):
    provider.otherwise = looks(text=f"{SECRET} {KEY}")
    agent = await with_models.script("agent", AGENT)
    agent.script.variables.update(MY_TOKEN=SECRET, RESULT=f"{'x' * 980}{SECRET}{'y' * 5000}")
    live, _ = await watch(with_models, await spec_for(with_models, task(), [agent]))
    assert "s3cret" not in str(live)
    assert live[2].step.text == "[hidden] [the key]"
    result = live[2].step.tool_calls[0].result
    assert "x[hidden]y" in result
    assert len(result) < 2100


@pytest.mark.parametrize(("calls", "is_whole"), [(20, True), (80, False)])
async def test_a_large_step_is_made_to_fit(provider, with_models, calls, is_whole):
    provider.otherwise = looks(calls=calls)
    agent = await with_models.script("agent", AGENT)
    agent.script.variables["RESULT"] = "語" * 3000
    live, trial = await watch(with_models, await spec_for(with_models, task(), [agent]))
    assert max(each.step.ByteSize() for each in live) <= 16_000
    assert (len(live[2].step.tool_calls) == calls) == is_whole
    stored = (await stored_steps(with_models, trial))[2]
    assert [call.result for call in stored.tool_calls] == ["語" * 3000] * calls


async def test_a_looping_agent_sends_only_so_many(provider, with_models, monkeypatch):
    monkeypatch.setattr("proctor.runner.live._MAX_SENT", 5)
    provider.otherwise = looks(turns=8)
    live, trial = await watch(with_models, await spec_for(with_models, task(), [AGENT]))
    assert (len(live), trial.score) == (5, 1)
    assert len(await stored_steps(with_models, trial)) == 11


async def test_a_suites_script_agent_sends_none(provider, with_models):
    provider.otherwise = looks()
    agent = await with_models.script("agent", f"{LOOP}echo yes")
    spec = await with_models.suite([{"input": "Well?", "expect": "yes"}], [agent])
    live, trial = await watch(with_models, spec)
    assert (live, trial.score) == ([], 1)
