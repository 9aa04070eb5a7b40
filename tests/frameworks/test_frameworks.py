"""`support-desk`, as it is, on real frameworks and on the protocols' own SDKs."""

import contextlib
import dataclasses
import functools
import json
import os
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.frameworks.apps import shop
from tests.support.command import ROOT
from tests.support.desk import as_clerk
from tests.support.folders import write
from tests.support.provider import CALL, Say
from tests.support.virtualenvs import python_with, validate_atif

pytestmark = pytest.mark.slow

APPS = ROOT / "tests/frameworks/apps"
OVERPAID = {
    *("refund", "refund-on-the-last-day", "refund-two-orders", "refund-more-than-paid"),
    *("which-order", "asks-twice"),
}


@pytest.fixture(autouse=True)
def _model(provider, monkeypatch):
    provider.otherwise = as_clerk
    monkeypatch.setenv("SHOP_ORDERS", json.dumps(YAML().load(shop.DESK / "orders.yaml")))
    # The packages were installed without compiled code, and import slowly until they have it.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@contextlib.contextmanager
def served(name):
    argv = [python_with(name), f"with_{name.replace('-', '_')}.py"]
    with subprocess.Popen(argv, cwd=APPS, stdout=subprocess.PIPE, env=os.environ) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def agent_file(proctor, name, **keys):
    write(proctor.folder, {f"{name}.yaml": json.dumps(keys)})
    return "--agent", f"{name}.yaml"


def as_object(proctor, virtualenv, name):
    """The module is imported from the agent file's folder."""
    for app in APPS.glob("*.py"):
        if not (proctor.folder / app.name).exists():
            (proctor.folder / app.name).symlink_to(app)
    module = f"with_{virtualenv.replace('-', '_')}"
    return agent_file(proctor, name, agent=f"{python_with(virtualenv)}:{module}:{name}")


def failures(report):
    return {
        (trial["agent"], trial["case_id"]): trial["reason"]
        for trial in report["trials"]
        if trial["outcome"] != "OUTCOME_PASSED"
    }


def check_all_pass(report, has_costs=()):
    assert failures(report) == {}
    for trial in report["trials"]:
        if trial["case_id"] == "which-order":
            calls = [c for step in trial["trajectory"]["steps"] for c in step["tool_calls"]]
            assert [call["name"] for call in calls] == ["lookup_order", "issue_refund"]
            assert json.loads(calls[1]["result"]) == {"refunded": 89.5}
            wanted = pytest.approx(4 * CALL) if trial["agent"] in has_costs else None
            assert trial.get("cost_usd") == wanted, trial["agent"]


def test_openai_agents(proctor, provider):
    request = {"message": "{{input}}", "thread": "{{session_id}}"}
    with served("openai-agents") as url:
        chat = agent_file(proctor, "chat", agent=f"{url}/chat", request=request)
        stream = agent_file(
            proctor, "stream", agent=f"{url}/stream", request=request, reports_tool_calls=True
        )
        itself = as_object(proctor, "openai-agents", "agent")
        report = proctor.json("run", "support-desk", *chat, *stream, *itself)
        check_all_pass(report, has_costs={"chat", "stream", "agent"})
        proctor("report", "latest", "--format", "atif", "-o", "atif")
        assert validate_atif(list(proctor.folder.glob("atif/*"))) == ""

        provider.otherwise = functools.partial(as_clerk, refund_factor=10)
        gated = "--tag", "refunds", "--baseline", report["run"]["id"]
        printed = proctor("run", "support-desk", *chat, *gated, status=1).stdout
    assert "the gate is FAILED" in printed
    assert '+ issue_refund(amount=420, order_id="A100")' in printed
    assert {case for _, case in failures(proctor.json("report", "latest"))} == OVERPAID
    assert provider.refusals == []


def test_pydantic_ai(proctor, provider):
    message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "{{input}}"}]}
    request = {"trigger": "submit-message", "id": "{{session_id}}", "messages": [message]}
    with served("pydantic-ai") as url:
        itself = as_object(proctor, "pydantic-ai", "agent")
        report = proctor.json("run", "support-desk", "--agent", f"ag-ui:{url}/", *itself)
        check_all_pass(report, has_costs={f"{url}/", "agent"})
        assert "mean_first_token_seconds" in report["summaries"][0]
        ai_sdk = agent_file(proctor, "ai-sdk", agent=f"{url}/ai-sdk", request=request)
        assert failures(proctor.json("run", "support-desk", "--tag", "lookup", *ai_sdk)) == {}
    assert provider.refusals == []


def test_langgraph(proctor, provider):
    agents = [
        word for name in ("graph", "with_memory") for word in as_object(proctor, "langgraph", name)
    ]
    check_all_pass(proctor.json("run", "support-desk", *agents), {"graph", "with_memory"})
    # Each earlier turn reaches the model once, whether or not the graph remembers it.
    last = [each for each in provider.requests if "Your manager" in str(each.turns)]
    assert {str(each.turns).count("Refund order A300.") for each in last} == {1}
    assert provider.refusals == []


def test_a2a(proctor):
    with served("a2a") as url:
        ways = "rpc", "rpc-stream", "rest", "rest-stream", "old", "old-stream"
        agents = [f"--agent=a2a:{url}/{way}" for way in ways] + [
            f"--agent={url}/rest/at/message:send"
        ]
        report = proctor.json("run", "support-desk", "--tag", "conversations", *agents)
        check_all_pass(report)
        assert len(report["trials"]) == 4 * 7
        assert (
            "no A2A agent card"
            in proctor("run", "support-desk", f"--agent=a2a:{url}", status=2).stderr
        )


def refund_case(proctor, virtualenv, *names):
    """Runs only the plain refund, and returns each agent's trial."""
    desk = shutil.copytree(shop.DESK, proctor.folder / "desk")
    suite = YAML().load(desk / "benchmark.yaml")
    suite["cases"] = [case for case in suite["cases"] if case["id"] == "refund"]
    (desk / "benchmark.yaml").write_text(json.dumps(suite))
    agents = [word for name in names for word in as_object(proctor, virtualenv, name)]
    return proctor.json("run", desk, *agents, status=3)["trials"]


def test_calls_outside_a_graphs_state_are_seen_and_a_wait_for_approval_is_unscored(proctor):
    *finished, waiting = refund_case(proctor, "langgraph", "nested", "streams", "asks_first")
    for trial in finished:
        assert (trial.get("score"), trial["tool_call_count"]) == (1, 2), trial
        assert trial["cost_usd"] == pytest.approx(3 * CALL)
    assert "waits for a person" in waiting["reason"]


def test_a_handoff_is_followed_and_an_agent_inside_a_tool_is_not_taken_for_none(proctor, provider):
    def think(request):
        if request.tools == ["transfer_to_desk"]:
            return Say("", calls=[("transfer_to_desk", {})])
        if request.tools == ["ask_desk"]:
            asks = Say("", calls=[("ask_desk", {"input": request.turns[0]["content"]})])
            return Say("I have refunded $42.") if request.turn else asks
        turns = [
            each for each in request.turns if '"assistant": "Desk"' not in str(each.get("output"))
        ]
        return as_clerk(dataclasses.replace(request, body={"input": turns}))

    provider.otherwise = think
    handed, nested, waiting = refund_case(
        proctor, "openai-agents", "with_handoff", "nested", "asks_first"
    )
    assert (handed.get("score"), handed["cost_usd"]) == (1, pytest.approx(4 * CALL)), handed
    assert (nested["lacks_tool_calls"], "cost_usd" in nested) == (True, False)
    assert "waits for a person" in waiting["reason"]
