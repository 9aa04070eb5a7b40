"""The server refuses over gRPC what the loader refuses in a file, in the same words."""

import json

import pytest

from proctor.errors import BadInput
from proctor.loader import agents
from proctor.v1.agent_pb2 import Agent
from tests.support.folders import write
from tests.support.provider import MINI

URL = "http://127.0.0.1:9/"
HELLO = [{"input": "hi", "expect": "hello"}]
UNPRICED = MINI | {"options_json": '{"model": "unpriced"}'}


def web(**more):
    return {"http": {"url": URL, **more}}


async def refusal(services, sent=(), **more):
    with pytest.raises(BadInput) as refused:
        await services.client.plan_run(await services.suite(HELLO, sent, **more))
    return str(refused.value)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"agent": "openai:m", "options": {"model": "unpriced"}}, {"model": UNPRICED}),
        ({"agent": URL, "headers": {"a b": "c"}}, web(headers={"a b": "c"})),
        ({"agent": URL, "headers": {"a": "b\nc"}}, web(headers={"a": "b\nc"})),
        ({"agent": URL, "request": "{{input}}"}, web(request_json='"{{input}}"')),
        ({"agent": URL, "request": {"q": "hi"}}, web(request_json='{"q": "hi"}')),
        ({"agent": URL, "request": ["{{inptu}}"]}, web(request_json='["{{inptu}}"]')),
        ({"agent": "a.sh", "variables": {"A=B": ""}}, {"script": {"variables": {"A=B": ""}}}),
        ({"agent": "a.sh", "allowed_hosts": ["a b"]}, {"script": {"allowed_hosts": ["a b"]}}),
        ({"agent": "a.sh", "model": "m"}, {"script": {"model": {"name": "m"}}}),
        (
            {"agent": "codex", "variables": {"1": ""}},
            {"bundled": {"name": "codex", "more": {"variables": {"1": ""}}}},
        ),
    ],
)
async def test_an_agent(services, tmp_path, written, sent):
    write(tmp_path, {"a.yaml": json.dumps(written), "a.sh": "true"})
    with pytest.raises(BadInput) as in_file:
        agents.load(str(tmp_path / "a.yaml"), lambda _: "")
    assert str(in_file.value).endswith(f"a.yaml:1: {await refusal(services, [Agent(**sent)])}")


@pytest.mark.parametrize("text", ["true\r\n", "\ufefftrue", "#!/usr/bin/python3\n"])
async def test_a_script(services, tmp_path, text):
    (tmp_path / "a.sh").write_bytes(text.encode())
    with pytest.raises(BadInput) as in_file:
        agents.load(str(tmp_path / "a.sh"), lambda _: "")
    assert str(in_file.value).endswith(await refusal(services, [await services.script("a", text)]))


@pytest.mark.parametrize("role", [{"judge": UNPRICED}, {"testing": {"tester": UNPRICED}}])
async def test_no_option_swaps_the_model_of_a_judge_or_a_tester(services, role):
    cause = await refusal(services, [Agent(model=MINI)], budget_usd=1, **role)
    assert cause == "Proctor sets 'model' itself; remove it from the options"
