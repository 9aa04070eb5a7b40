"""Replies and errors in each wire format. A reply is given whole, and as a stream's events."""

import itertools
import json

from tests.support.provider.catalogue import DEEPSEEK, GEMINI, ROUTED, thinks
from tests.support.provider.script import PLAIN_USAGE

_IDS = itertools.count(1)
_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def signature(call_id):
    """It ties a turn's reasoning to its first tool call."""
    return f"signed-{call_id}"


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def error(api, refusal):
    status = refusal.status
    if api == "messages":
        kind = _ANTHROPIC_ERRORS.get(status, "api_error" if status >= 500 else None)
        body = {"type": kind or "invalid_request_error", "message": refusal.message}
        details = {"details": {"error_code": refusal.code}} if refusal.code else {}
        return {"type": "error", "error": body | details}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = refusal.code or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
    body = {"message": refusal.message, "type": kind, "param": refusal.param, "code": code}
    return {"error": body}


def failed(api, refusal, body):
    """A reply with the status 200 that holds an error and no output."""
    whole = error(api, refusal)
    if api != "responses":
        return whole, [whole]
    cause = {"code": whole["error"]["code"] or whole["error"]["type"], "message": refusal.message}
    whole = _response(body, "failed") | {"error": cause}
    created = {"type": "response.created", "response": _response(body, "in_progress")}
    return whole, [created, {"type": "response.failed", "response": whole}]


def chat(reply, body):
    usage = _usage(reply, {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100})
    endings = {"cut off": "length", "filtered": "content_filter", "unfinished": "OTHER"}
    ending = endings.get(reply.stop, "tool_calls" if reply.calls else "stop")
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"], **_tier(body)}
    key = "refusal" if reply.stop == "refused" else "content"
    message = {"role": "assistant", "content": None, key: reply.text or None}
    if calls := _calls(reply):
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id_, name, arguments in calls
        ]
        _add_reasoning(message, body["model"], signature(calls[0][0]))
    choice = {"index": 0, "message": message, "finish_reason": ending}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    choices = [{"delta": {key: half}, "finish_reason": None} for half in _halves(reply.text)]
    for index, call in enumerate(message.get("tool_calls", [])):
        choices.append({"delta": {"tool_calls": [{"index": index, **call}]}, "finish_reason": None})
    choices.append({"delta": {}, "finish_reason": ending})
    events = [{**head, "choices": [{"index": 0, **each}], "usage": None} for each in choices]
    if usage and body.get("stream_options", {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": usage})
    return whole, [*events, "[DONE]"]


def _add_reasoning(message, model, signed):
    if model == DEEPSEEK:
        message["reasoning_content"] = signed
    elif model == GEMINI:
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signed}}
    elif model == ROUTED:
        message["reasoning_details"] = [{"type": "reasoning.text", "signature": signed}]


def messages(reply, body):
    usage = _usage(reply, {"input_tokens": 1000, "output_tokens": 100})
    endings = {"cut off": "max_tokens", "refused": "refusal", "unfinished": "pause_turn"}
    ending = endings.get(reply.stop, "tool_use" if reply.calls else "end_turn")
    head = {"id": f"msg_{next(_IDS)}", "type": "message", "role": "assistant"}
    head["model"] = body["model"]
    calls, content = _calls(reply), []
    if thinks(body["model"]):
        signed = signature(calls[0][0] if calls else "")
        content.append({"type": "thinking", "thinking": "", "signature": signed})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [
        {"type": "tool_use", "id": id_, "name": name, "input": json.loads(arguments)}
        for id_, name, arguments in calls
    ]
    whole = {**head, "content": content, "stop_reason": ending, "usage": usage}
    opening = {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}
    output = usage and usage["output_tokens"]
    return whole, [
        {"type": "message_start", "message": opening},
        {"type": "ping"},
        *(event for pair in enumerate(content) for event in _block_events(*pair)),
        *(
            {
                "type": "message_delta",
                "delta": {"stop_reason": reason},
                "usage": usage and {"output_tokens": output // share, "input_tokens": None},
            }
            for reason, share in ((None, 2), (ending, 1))
        ),
        {"type": "message_stop"},
    ]


def _block_events(index, block):
    if block["type"] == "text":
        empty = {"text": ""}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
    elif block["type"] == "thinking":
        empty = {"signature": ""}
        deltas = [{"type": "signature_delta", "signature": block["signature"]}]
    else:
        empty = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
    yield {"type": "content_block_stop", "index": index}


def responses(reply, body):
    plain = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    plain["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    plain["output_tokens_details"] = {"reasoning_tokens": 0}
    causes = {
        "cut off": "max_output_tokens",
        "filtered": "content_filter",
        "unfinished": "reasoning_deadline_exceeded",
    }
    status = "incomplete" if reply.stop in causes else "completed"
    whole = _response(body, status) | {"output": _items(reply, body), "usage": _usage(reply, plain)}
    if reply.stop in causes:
        whole["incomplete_details"] = {"reason": causes[reply.stop]}
    events = [{"type": "response.created", "response": _response(body, "in_progress")}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index}
        opened = item | {"content": []} if item["type"] == "message" else item
        events.append({"type": "response.output_item.added", "item": opened, **place})
        for part in item.get("content", []):
            delta = {"type": f"response.{part['type']}.delta", "item_id": item["id"], **place}
            events += [{**delta, "content_index": 0, "delta": half} for half in _halves(reply.text)]
        events.append({"type": "response.output_item.done", "item": item, **place})
    return whole, [*events, {"type": f"response.{status}", "response": whole}]


def _response(body, status):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], **_tier(body)}
    return {**head, "status": status, "error": None, "output": [], "usage": None}


def _items(reply, body):
    calls, items = _calls(reply), []
    if thinks(body["model"]):
        signed = signature(calls[0][0] if calls else "")
        thought = {"type": "reasoning", "id": f"rs_{next(_IDS)}", "summary": []}
        items.append({**thought, "encrypted_content": signed})
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        part = {"type": "refusal", "refusal": reply.text} if reply.stop == "refused" else part
        message = {"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant"}
        items.append({**message, "status": "completed", "content": [part]})
    for id_, name, arguments in calls:
        call = {"id": f"fc_{id_}", "call_id": id_, "name": name}
        if name == "exec":  # Codex's newer models get this one tool, which takes JavaScript
            items.append({"type": "custom_tool_call", **call, "input": json.loads(arguments)})
        else:
            items.append({"type": "function_call", **call, "arguments": arguments})
    return items


def _tier(body):
    return {"service_tier": body.get("service_tier") or "default"}


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _calls(reply):
    return [(f"call_{next(_IDS)}", name, json.dumps(arguments)) for name, arguments in reply.calls]


def _usage(reply, plain):
    return plain if reply.usage is PLAIN_USAGE else reply.usage
