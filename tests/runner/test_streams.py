"""Streamed replies: every form gives the same answer, or stops the run."""

import asyncio
import itertools
import json

import pytest
from aiohttp import web
from hypothesis import given, strategies

from proctor.runner.answering.protocols.ag_ui import Run
from proctor.runner.answering.replies import Unreadable, reported_spend
from proctor.runner.answering.streams.frames import Body, events_in
from proctor.runner.answering.streams.reader import read_stream
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from tests.support.provider import CALL, KEY, Say, wire
from tests.support.suites import FAILED, PASSED, UNSCORED, run, spec_of, web_agent

BITS = ["Within 3", "0", " days, s\u00f8", " \u201cyes\u201d."]
TEXT = "".join(BITS)
SSE, NDJSON = "text/event-stream", "application/x-ndjson"
USAGE = {"model": "gpt-5.4-mini", "input_tokens": 1000, "output_tokens": 100}


def sse(*events, name="", end="\n"):
    texts = [each if isinstance(each, str) else json.dumps(each) for each in events]
    return "".join(f"{name and f'event: {name}{end}'}data: {text}{end}{end}" for text in texts)


def lines(*events):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in events)


def pieces(key, **more):
    return [{key: bit, **more} for bit in BITS]


def events_of(text, kind=SSE, cuts=()):
    body, data = Body(), text.encode()
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    for start, end in itertools.pairwise(edges):
        body.add(data[start:end], start)
    return events_in(body, kind, has_length=False)


def read(text, kind=SSE, path="", cuts=()):
    return read_stream(events_of(text, kind, cuts), path)


def of_model(api, say):
    body = {"model": "gpt-5.4-mini", "stream": True, "stream_options": {"include_usage": True}}
    return b"".join(map(wire.sse, getattr(wire, api)(say, body)[1])).decode()


SAME = {
    "deltas": (sse(*pieces("delta"), "[DONE]"), SSE),
    "plain text": (sse(*BITS), SSE),
    "JSON strings": (sse(*map(json.dumps, BITS)), SSE),
    "CRLF, a BOM and comments": ("\ufeff: hi\r\n\r\n" + sse(*pieces("text"), end="\r\n"), SSE),
    "named events": (sse(*BITS, name="token") + sse("bye", name="done"), SSE),
    "statuses": (sse({"type": "status", "text": "Hm"}, *pieces("content", type="token")), SSE),
    "nested": (sse(*({"event": "token", "data": each} for each in pieces("text"))), SSE),
    "then the whole": (sse(*pieces("delta"), {"output": TEXT}), SSE),
    "then the whole, by the same key": (sse(*pieces("output"), {"output": TEXT}), SSE),
    "a final event": (sse(*pieces("text"), {"type": "final", "content": TEXT}), SSE),
    "a closing remark": (sse(*pieces("text"), {"type": "done", "message": "All sent"}), SSE),
    "all so far": (sse(*({"text": "".join(BITS[:n])} for n in range(1, 5))), SSE),
    "other roles": (
        sse({"role": "user", "content": "Q"}, *pieces("content", role="assistant")),
        SSE,
    ),
    "an untyped status": (sse({"status": "working", "message": "Hm"}, *pieces("text")), SSE),
    "an end mark": (sse(*BITS, "[END]"), SSE),
    "no last blank line": (sse(*pieces("delta")).rstrip(), SSE),
    "NDJSON": (lines(*pieces("output")), NDJSON),
    "Ollama": (lines(*({"message": m} for m in pieces("content")), {"done": True}), NDJSON),
    "unlabelled SSE": (sse(*pieces("delta")), "text/plain"),
    "unlabelled NDJSON": (lines(*pieces("token")), "application/octet-stream"),
    **{api: (of_model(api, Say(TEXT)), SSE) for api in ("chat", "responses", "messages")},
}
UNREADABLE = {
    "no text was found": sse(*pieces("words")),
    "unknown type 'draft'": sse({"type": "draft", "text": "No"}, *pieces("text")),
    "several places": sse(*pieces("text"), *pieces("content")),
    "does not start with 'data:'": sse("one\n\ntwo"),
    "not a JSON object": sse("{'delta': 'Python'}"),
    "has no name": sse({"type": "tool_call", "fn": "refund"}, "Done"),
    "has no call": sse({"type": "tool_result", "id": "9", "result": 1}, "Done"),
    "may be a tool call": sse({"used_tools": ["refund"]}, "Done"),
    "a number where text belongs": sse({"delta": "It is "}, {"delta": 42}),
    "not on lines of their own": '{"delta": "Hel"}{"delta": "lo"}',
    "AI SDK 4": '0:"Hel"\n0:"lo"\n',
}


@pytest.mark.parametrize("form", SAME)
@given(cuts=strategies.lists(strategies.integers(0, 3000), max_size=6))
def test_every_form_gives_the_same_text_wherever_its_bytes_are_cut(form, cuts):
    reply = read(*SAME[form], cuts=cuts)
    assert (reply.output, reply.error, reply.shows_tool_calls) == (TEXT, "", False)


@pytest.mark.parametrize("cause", UNREADABLE)
def test_what_is_not_understood_is_refused(cause):
    with pytest.raises(Unreadable, match=cause):
        read(UNREADABLE[cause], SSE if UNREADABLE[cause].startswith("data") else "text/plain")


def test_short_pieces_that_repeat_or_grow_are_all_kept():
    for bits in (
        ["ha", "ha"],
        ["1", "10"],
        ["0", "0", "0"],
        ["1", "0", "10"],
        ["20", "20", "2020"],
        ["true", "null", "42"],
    ):
        assert read(sse(*({"delta": bit} for bit in bits))).output == "".join(bits)
        assert read(sse(*bits)).output == "".join(bits)


def test_an_answer_path_picks_the_text_out_of_each_event():
    events = [{"type": "draft", "note": "No"}, *({"type": "say", "a": [bit]} for bit in BITS)]
    assert read(sse(*events), path="a.0").output == TEXT
    for event in {"type": "tip", "a": ["More?"]}, {"type": "act", "name": "refund", "args": {}}:
        with pytest.raises(Unreadable):
            read(sse(*events, event), path="a.0")


@pytest.mark.parametrize("last", [{"status": "error", "content": "Boom"}, "[ERROR] Boom"])
def test_an_error_is_no_part_of_the_answer(last):
    assert read(sse(*BITS, last)).error == "Boom"


REFUND = {"name": "refund", "args": {"amount": 420}}
ONE_CALL = {
    "under a key": [{"tool_call": REFUND}],
    "with no type": [{"tool": "refund", "args": {"amount": 420}}],
    "started and completed": [{"type": "tool", **REFUND, "status": s} for s in ("started", "done")],
    "with a tool's message": [
        {"role": "assistant", "tool_calls": [{"id": "1", **REFUND}]},
        {"type": "message", "role": "tool", "tool_call_id": "1", "content": "paid 420"},
    ],
}


@pytest.mark.parametrize("form", ONE_CALL)
def test_a_call_is_read_once_and_parts_the_texts_around_it(form):
    so_far = [
        [{"text": text} for text in texts] for texts in (["Let", "Let me"], ["42", "42 paid"])
    ]
    reply = read(sse(*so_far[0], *ONE_CALL[form], *so_far[1], {"type": "done", "tool_calls": []}))
    calls = [(call.name, call.arguments_json) for step in reply.steps for call in step.tool_calls]
    assert (reply.output, calls) == ("Let me\n\n42 paid", [("refund", '{"amount": 420}')])


def test_a_later_event_hides_neither_an_earlier_call_nor_its_cost():
    events = [
        {"tool_calls": [{"name": "refund", "args": {"amount": amount}}], "cost_usd": cost}
        for amount, cost in ((420, 0.5), (42, 0.25))
    ]
    answer = read(sse("Done", *events)).as_answer(1, {})
    assert sum(len(step.tool_calls) for step in answer.trajectory.steps) == 2
    assert (answer.spend.HasField("cost_usd"), answer.spend.known_cost_usd) == (False, 0.5)


def test_lines_of_json_may_be_an_answer_and_no_stream():
    body = Body()
    body.add(lines({"a": 1}, {"a": 2}).encode(), 0)
    assert events_in(body, "text/plain", has_length=True) is None
    assert events_in(body, "text/plain", has_length=False) is None  # they look like no events


def test_calls_have_their_results_and_are_not_counted_again_in_the_last_event():
    call = {"name": "find", "arguments": {"id": 1}}
    reply = read(
        sse(
            {"delta": "I will look."},
            {"type": "tool_call", **call},
            {"type": "tool_result", "name": "find", "result": {"ok": True}},
            {"delta": "Found."},
            {"type": "done", "tool_calls": [call], "usage": USAGE},
        )
    )
    assert reply.output == "I will look.\n\nFound."
    assert [[c.result for c in step.tool_calls] for step in reply.steps] == [['{"ok": true}'], []]
    assert reported_spend(reply.fields, {}).cost_usd == pytest.approx(CALL)


def test_the_same_call_twice_is_two_calls():
    twice = [{"tool_calls": [{"name": "refund", "arguments": {}}]}] * 2
    assert sum(len(step.tool_calls) for step in read(sse(*twice, "Done")).steps) == 2


@pytest.mark.parametrize("second", [USAGE, USAGE | {"output_tokens": 200}])
def test_two_usages_may_be_a_running_total_or_two_calls_so_the_cost_is_unknown(second):
    reply = read(sse("Hi", *({"type": "usage", "usage": each} for each in (USAGE, second))))
    assert not reported_spend(reply.fields, {}).HasField("cost_usd")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_agent_may_pass_on_the_events_of_several_model_calls(api):
    reply = read(of_model(api, Say("", calls=[("find", {"id": 1})])) + of_model(api, Say(TEXT)))
    assert reply.output == TEXT
    assert [(c.name, c.arguments_json) for c in reply.steps[0].tool_calls] == [
        ("find", '{"id": 1}')
    ]
    assert reported_spend(reply.fields, {}).cost_usd == pytest.approx(2 * CALL)


def test_ag_ui_fails_a_run_that_errs_or_ends_early_and_reads_a_snapshot():
    def reply_to(*events):
        return Run(events_of(sse({"type": "RUN_STARTED"}, *events))).reply

    text = {"type": "TEXT_MESSAGE_CHUNK", "messageId": "1", "delta": "Hi"}
    assert "before RUN_FINISHED" in reply_to(text).error
    assert reply_to(text, {"type": "RUN_ERROR", "message": "Bad day"}).error == "Bad day"
    call = {"id": "c", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": "Old"},
        {"role": "user", "content": "Go"},
        {"role": "assistant", "toolCalls": [call]},
        {"role": "tool", "toolCallId": "c", "content": "7"},
        {"role": "assistant", "content": "New"},
    ]
    reply = reply_to({"type": "MESSAGES_SNAPSHOT", "messages": messages}, {"type": "RUN_FINISHED"})
    assert (reply.output, reply.steps[0].tool_calls[0].result) == ("New", "7")


async def streams(request):
    response = web.StreamResponse(headers={"Content-Type": SSE})
    await response.prepare(request)
    question = (await request.json())["input"]
    last = {"errs": {"error": {"message": "Bad day"}}, "odd": {"type": "odd"}}.get(question)
    secret = request.headers.get("X-Key", "")
    for event in *pieces("delta"), last or {"delta": secret[:5]}, {"delta": secret[5:]}:
        await response.write(sse(event).encode())
        await asyncio.sleep(0.03)
    return response


async def test_a_stream_is_scored_as_its_text_and_timed_to_its_first_token(with_models):
    cases = [{"input": text, "expect": "30 days"} for text in ("fine", "errs")]
    async with web_agent(streams) as agent:
        secretive = agent(headers={"X-Key": "secret-0123456789"})
        fine, errs = await run(with_models, cases, secretive)
    assert (fine.outcome, fine.answer) == (PASSED, f"{TEXT}[hidden]")
    assert "0123456789" not in str(fine)
    assert 0 < fine.first_token_seconds < fine.latency_seconds
    assert (errs.outcome, errs.reason) == (FAILED, "the agent reported an error: Bad day")


async def test_a_stream_that_is_not_understood_stops_the_run(with_models):
    async with web_agent(streams) as agent:
        spec = await spec_of(with_models, [{"input": "odd", "expect": "30 days"}], [agent()])
        ended, trials = await with_models.run(spec)
    assert (ended.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert "unknown type 'odd'" in ended.reason


@pytest.mark.parametrize("stream", [False, True])
async def test_an_openai_compatible_endpoint_hides_its_tools(provider, with_models, stream):
    http = {
        "url": f"{provider.url}/v1/chat/completions",
        "headers": {"Authorization": f"Bearer {KEY}"},
        "protocol": "openai",
        "request_json": json.dumps({"model": "gpt-5.4-mini", "stream": stream}),
    }
    cases = [{"turns": ["Hi", "Bye"], "expect": e} for e in ("Hello", {"not": {"tool": "refund"}})]
    plain, unseen = await run(with_models, cases, Agent(http=http, system_prompt="S"))
    assert (plain.outcome, plain.cost_usd) == (PASSED, pytest.approx(2 * CALL))
    assert plain.HasField("first_token_seconds") == stream
    assert (unseen.outcome, unseen.lacks_tool_calls) == (UNSCORED, True)
    assert [turn["content"] for turn in provider.requests[-1].turns] == ["S", "Hi", "Hello", "Bye"]
