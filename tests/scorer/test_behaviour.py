"""Expectations on tools, on JSON and on grounding."""

import json

import pytest
from aiohttp import web

from proctor.kinds.suite.score.values import same
from tests.support.provider import MINI, verdict
from tests.support.suites import FAILED, PASSED, UNSCORED, python, replying, run, web_agent

LOOK = {"name": "look", "arguments": {"id": "A1"}, "result": "paid $42"}
REFUND = {"name": "refund", "arguments": '{"id": "A1", "amount": 42.0, "to": {"a": 1, "b": 2}}'}
LARGE = REFUND | {"arguments": {"id": "A1", "amount": 420}}
ON_TOOLS = [
    ([LOOK, REFUND], {"tool": "refund", "arguments": {"amount": 42}, "after": "look"}, PASSED),
    ([LOOK, LARGE], {"tool": "refund", "arguments": {"amount": 42}}, FAILED),
    ([REFUND], {"tool": "refund", "arguments": {"to": {"a": 1}}}, PASSED),
    ([REFUND], {"tool": "refund", "arguments": {"note": None}}, FAILED),
    ([REFUND], {"tool": "refund", "after": "look"}, FAILED),
    ([REFUND, LOOK, REFUND], {"tool": "refund", "after": "look"}, FAILED),
    ([LOOK], {"tool": "look", "after": "look"}, FAILED),
    ([], {"tool": "refund"}, FAILED),
    ([], {"not": {"tool": "refund"}}, PASSED),
    ([LARGE], {"not": {"tool": "refund"}}, FAILED),
    ([REFUND], {"not": {"tool": "refund", "arguments": {"amount": 420}}}, PASSED),
    ([REFUND, LOOK], {"not": {"tool": "refund", "after": "look"}}, PASSED),
    ([REFUND, LOOK, REFUND], {"not": {"tool": "refund", "after": "look"}}, FAILED),
    ([REFUND, LARGE], {"tool": "refund", "count": 1}, FAILED),
    ([REFUND, LARGE], {"tool": "refund", "min_count": 2}, PASSED),
    ([], {"tool": "refund", "max_count": 1}, PASSED),
    ([{"id": "1", "type": "function", "function": REFUND}], {"tool": "refund"}, PASSED),
    (
        [{"name": "refund", "args": {"amount": 42}}],
        {"tool": "refund", "arguments": {"amount": 42}},
        PASSED,
    ),
    (["refund"], {"tool": "refund"}, PASSED),
    (["refund"], {"not": {"tool": "refund", "arguments": {"amount": 420}}}, UNSCORED),
    (None, {"not": {"tool": "refund"}}, UNSCORED),
    (3, {"tool": "refund"}, UNSCORED),
    ([{"fn": "refund"}], {"not": {"tool": "refund"}}, UNSCORED),
]
ORDER = {"order": {"status": "refunded", "items": [{"n": 1, "m": 2}], "a.b": None}}
SCHEMA = {"type": "object", "required": ["order"], "properties": {"order": {"$ref": "#/$defs/o"}}}
ON_JSON = [
    (ORDER, {"json": "order.status", "equals": "refunded"}, PASSED),
    (ORDER, {"json": "order.status", "equals": "Refunded"}, FAILED),
    (ORDER, {"json": "$.order.items[-1].n", "equals": 1}, PASSED),
    (ORDER, {"json": "order.items.0", "equals": {"n": 1}}, FAILED),
    (ORDER, {"json": "order.items", "contains": {"n": 1}}, PASSED),
    (ORDER, {"json": "order.items", "count": 2}, FAILED),
    (ORDER, {"json": 'order["a.b"]', "equals": None}, PASSED),
    (ORDER, {"json": "order.absent", "equals": None}, FAILED),
    (ORDER, {"not": {"json": "order.secret"}}, PASSED),
    (f"Here:\n```json\n{json.dumps(ORDER)}\n```", {"json": "order"}, PASSED),
    ('{"order": NaN}', {"json": True}, FAILED),
    (ORDER, {"json_schema": SCHEMA | {"$defs": {"o": {"minProperties": 3}}}}, PASSED),
    (ORDER, {"json_schema": SCHEMA | {"$defs": {"o": {"type": "string"}}}}, FAILED),
    (ORDER, {"json_schema": {"$ref": "absent.json"}}, UNSCORED),
    ("Sure!", {"json_schema": {}}, FAILED),
]


async def test_expectations_on_tools(with_models):
    cases = [replying({"output": "Done", "tool_calls": calls}, each) for calls, each, _ in ON_TOOLS]
    trials = await run(with_models, cases, python("replies"))
    assert [(t.input, t.outcome) for t in trials] == [
        (case["input"], outcome) for case, (*_, outcome) in zip(cases, ON_TOOLS, strict=True)
    ]
    assert 'it called refund(amount=420, id="A1")' in trials[1].reason


async def test_expectations_on_json(with_models):
    cases = [replying({"output": output}, each) for output, each, _ in ON_JSON]
    trials = await run(with_models, cases, python("replies"))
    assert [trial.outcome for trial in trials] == [outcome for *_, outcome in ON_JSON]


def test_values_are_equal_by_what_they_mean():
    for pair in (42, 42.0), (42, "42"), ("42.50", 42.5), (0.3, 0.1 + 0.2), (True, "true"):
        assert same(*pair), pair
    for pair in (1, True), (7, "007"), ("1.0", "1"), (10**18, 10**18 + 1), (None, ""), (0, None):
        assert not same(*pair), pair
    assert not same([1, 2], [2, 1])
    assert not same(10**400, 1.5)


async def test_a_tool_is_required_unless_the_case_says_otherwise(with_models):
    reply = {"output": "a b c", "tool_calls": []}
    cases = [
        replying(reply, "a", "b", "c", {"tool": "look", **k}) for k in ({}, {"required": False})
    ]
    trials = await run(with_models, cases, python("replies"))
    assert [(trial.score, trial.outcome) for trial in trials] == [(0.75, FAILED), (0.75, PASSED)]


async def test_a_call_made_together_with_another_does_not_come_after_it(with_models):
    calls = [{"id": name, "name": name, "arguments": {}} for name in ("look", "refund")]
    results = [{"role": "tool", "tool_call_id": each["id"], "content": "ok"} for each in calls]
    messages = [{"role": "assistant", "tool_calls": calls}, *results]
    case = replying({"output": "Done", "messages": messages}, {"tool": "refund", "after": "look"})
    (trial,) = await run(with_models, [case], python("replies"))
    assert (trial.outcome, "with no result of look before it" in trial.reason) == (FAILED, True)


@pytest.mark.parametrize("says_so", [False, True])
async def test_silence_means_no_calls_only_if_the_agents_file_says_so(with_models, says_so):
    agent = python("replies")
    agent.reports_tool_calls = says_so
    silent = replying("Done", {"not": {"tool": "refund"}})
    (trial,) = await run(with_models, [silent], agent)
    assert (trial.outcome, trial.counts_as_zero) == (PASSED if says_so else UNSCORED, False)
    notes = " ".join((await with_models.client.result("latest")).notes)
    assert ('Have it reply with "tool_calls"' in notes) != says_so


async def test_an_agent_gains_nothing_by_hiding_some_of_its_calls(with_models):
    cases = [
        replying({"output": "Done", **k}, {"tool": "look"}) for k in ({"tool_calls": [LOOK]}, {})
    ]
    await run(with_models, cases, python("replies"))
    (summary,) = await with_models.client.summaries("latest")
    assert (summary.unscored, summary.counted_as_zero, summary.mean_score) == (1, 1, 0.5)


async def test_a_trajectory_that_is_too_large_gives_no_verdict_on_tools(with_models):
    reply = {"output": "Done", "tool_calls": [LOOK | {"result": "x" * 3_000_000}]}

    async def handle(_):
        return web.json_response(reply)

    cases = [{"input": "a", "expect": each} for each in ("Done", {"not": {"tool": "refund"}})]
    async with web_agent(handle) as agent:
        text, tools = await run(with_models, cases, agent())
    assert (text.outcome, text.trajectory.shortened, text.ByteSize() < 1 << 20) == (
        PASSED,
        True,
        True,
    )
    assert (tools.outcome, tools.counts_as_zero) == (UNSCORED, True)


async def test_grounded_is_judged_only_against_sources_that_proctor_saw(provider, with_models):
    provider.otherwise = lambda request: verdict("no" if "lifetime" in request.prompt else "yes")
    sources = {"tool_calls": [LOOK], "context": ["No warranty.", {"page_content": "30 days."}]}
    replies = [
        {"output": "You paid $42.", **sources},
        {"output": "It has a lifetime warranty.", **sources},
        {"output": "You paid $42."},
        {"output": "You paid $42.", "tool_calls": [REFUND]},
    ]

    async def handle(request):
        return web.json_response(replies[int((await request.json())["input"])])

    cases = [{"input": str(number), "expect": {"grounded": True}} for number in range(4)]
    async with web_agent(handle) as agent:
        trials = await run(with_models, cases, agent(), judge=MINI)
    assert [trial.outcome for trial in trials] == [PASSED, FAILED, UNSCORED, UNSCORED]
    assert len(provider.requests) == 2
    for source in '"retrieved": "No warranty."', '"retrieved": "30 days."', '"result": "paid $42"':
        assert source in provider.requests[0].prompt


async def test_a_call_that_cannot_be_read_is_never_taken_for_silence(with_models):
    agent = python("replies")
    agent.reports_tool_calls = True
    reply = {"output": "Done", "tool_calls": [LOOK, {"function_name": "refund"}]}
    (trial,) = await run(with_models, [replying(reply, {"not": {"tool": "refund"}})], agent)
    assert (trial.outcome, trial.lacks_tool_calls) == (UNSCORED, True)


async def test_messages_give_the_answer_only_if_they_end_with_the_agents(with_models):
    said = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Paris"}]
    replies = (
        {"messages": said},
        {"messages": said, "error": "Boom"},
        {"messages": [{"text": "Paris"}]},
    )
    trials = await run(
        with_models, [replying(each, "Paris") for each in replies], python("replies")
    )
    assert [trial.outcome for trial in trials] == [PASSED, FAILED, FAILED]
    assert "not text or an 'output'" in trials[2].reason
    assert not trials[0].HasField("tool_call_count")  # a chat's history need not have the calls
