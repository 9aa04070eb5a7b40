"""What the real providers refuse, with their status and in words like theirs."""

import json

from proctor.models.documents import dig, objects
from tests.support.provider import catalogue
from tests.support.provider.catalogue import COMPATIBLE, DEEPSEEK, GEMINI, ROUTED
from tests.support.provider.script import Refuse
from tests.support.provider.sdk_types import misfit, request_types
from tests.support.provider.wire import signature


def refusal(api, request):
    """None if a real provider would take the request."""
    checks = _model, _types, _context, _BY_API[api]
    return next(filter(None, (check(api, request) for check in checks)), None)


def _model(api, request):
    model = request.body.get("model")
    if api == "messages" and model not in (*catalogue.anthropic_models(), *COMPATIBLE):
        return Refuse(404, f"model: {model}")
    if api != "messages" and model not in (*catalogue.openai_models(), *COMPATIBLE):
        message = f"The model `{model}` does not exist or you do not have access to it."
        return Refuse(404, message, code="model_not_found")
    return None


def _types(api, request):
    # OpenAI's own client, Codex, sends fields that its SDK does not list.
    closed = request.body["model"] not in COMPATIBLE and "originator" not in request.headers
    body = {key: value for key, value in request.body.items() if key != "anthropic_version"}
    if not (fault := misfit(body, _request_type(api, request), closed=closed)):
        return None
    if api == "messages":
        return Refuse(400, ": ".join(fault))
    return Refuse(400, f"Invalid value for '{fault[0]}': {fault[1]}", param=fault[0])


def _request_type(api, request):
    action = request.path.partition("?")[0].rpartition("/")[2]
    name = action if action in ("count_tokens", "compact") else api
    is_beta = api == "messages" and "anthropic-beta" in request.headers
    return request_types()[f"beta {name}" if is_beta else name]


def _context(api, request):
    size, most = len(json.dumps(request.body)) // 4, catalogue.context_tokens(request.body["model"])
    if size <= most:
        return None
    if api == "messages":
        return Refuse(400, f"prompt is too long: {size} tokens > {most} maximum")
    message = "Your input exceeds the context window of this model."
    return Refuse(400, message, code="context_length_exceeded", param="input")


def _chat(api, request):
    body, model = request.body, request.body["model"]
    needs_responses = catalogue.needs_responses_for_tools(model)
    if body.get("tools") and needs_responses and body.get("reasoning_effort") != "none":
        message = (
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
        return Refuse(400, message, param="reasoning_effort")
    if "max_tokens" in body and model not in COMPATIBLE:
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return Refuse(400, message, code="unsupported_parameter", param="max_tokens")
    if model == DEEPSEEK and dig(body, "response_format", "type") == "json_schema":
        return Refuse(400, "This response_format type is unavailable now")
    asks_for_json = dig(body, "response_format", "type") == "json_object"
    if asks_for_json and "json" not in str(request.turns).lower():
        return Refuse(400, "'messages' must contain the word 'json'.", param="messages")
    unanswered = set()
    for number, turn in enumerate([*request.turns, {"role": "the end"}]):
        where = f"messages.[{number}]"
        if turn["role"] == "tool":
            if turn["tool_call_id"] not in unanswered:
                return Refuse(400, "A message with role 'tool' must follow its call.", param=where)
            unanswered.remove(turn["tool_call_id"])
            continue
        if unanswered:
            return Refuse(400, "Each 'tool_call_id' must have a tool message.", param=where)
        unanswered = {call["id"] for call in turn.get("tool_calls") or []}
        if unanswered and (lack := _lost_reasoning(model, turn)):
            return Refuse(400, lack)
        if model == DEEPSEEK and "image_url" in map(_kind, objects(turn.get("content"))):
            return Refuse(400, f"messages[{number}]: unknown variant `image_url`, expected `text`")
    return None


def _lost_reasoning(model, turn):
    first = turn["tool_calls"][0]
    places = {
        DEEPSEEK: ("reasoning_content", turn.get("reasoning_content")),
        GEMINI: ("thought_signature", dig(first, "extra_content", "google", "thought_signature")),
        ROUTED: ("reasoning_details", dig(turn, "reasoning_details", 0, "signature")),
    }
    if model in places and places[model][1] != signature(first["id"]):
        return f"The `{places[model][0]}` of a tool call must be passed back to the API."
    return ""


def _responses(api, request):
    items = request.turns
    calls = {item["call_id"] for item in items if _kind(item).endswith("_call")}
    results = {item["call_id"] for item in items if _kind(item).endswith("_call_output")}
    for call_id in results - calls:
        message = f"No tool call found for function call output with call_id {call_id}."
        return Refuse(400, message, param="input")
    for call_id in calls - results:
        return Refuse(400, f"No tool output found for function call {call_id}.", param="input")
    thoughts = [item for item in items if _kind(item) == "reasoning"]
    if request.body.get("store") is False and not all(t.get("encrypted_content") for t in thoughts):
        message = "Item not found. Items are not persisted when `store` is set to false."
        return Refuse(404, message, param="input")
    kept = {item.get("encrypted_content") for item in thoughts}
    for before, item in zip([{}, *items], [*items, {}], strict=True):
        if _kind(before) == "reasoning" and item.get("role", "assistant") != "assistant":
            message = (
                "An item of type 'reasoning' was provided without its required following item."
            )
            return Refuse(400, message, param="input")
        is_first_call = _kind(item).endswith("_call") and not _kind(before).endswith("_call")
        needs_thought = is_first_call and catalogue.thinks(request.body["model"])
        if needs_thought and item.get("id") and signature(item["call_id"]) not in kept:
            message = f"Item '{item['id']}' was provided without its required 'reasoning' item."
            return Refuse(400, message, param="input")
    for number, tool in enumerate(request.body.get("tools") or []):
        schema = tool.get("parameters") or {}
        if tool.get("strict") and set(schema.get("required", ())) != set(schema["properties"]):
            message = "Invalid schema: 'required' must include every key in properties."
            return Refuse(400, message, param=f"tools[{number}].parameters")
    return None


def _messages(api, request):
    if not request.headers.get("anthropic-version") and "anthropic_version" not in request.body:
        return Refuse(400, "anthropic-version: header is required")
    if request.body.get("max_tokens", 0) > 128_000:
        return Refuse(400, "max_tokens: this is over the maximum allowed number of output tokens")
    unanswered = []
    for number, turn in enumerate(request.turns):
        content = turn["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if fault := _turn_fault(request.body["model"], blocks, unanswered):
            return Refuse(400, f"messages.{number}: {fault}")
        unanswered = [block["id"] for block in blocks if _kind(block) == "tool_use"]
    return None


def _turn_fault(model, blocks, unanswered):
    if not blocks or any(_kind(b) == "text" and not b["text"].strip() for b in blocks):
        return "text content blocks must be non-empty"
    results = {block["tool_use_id"] for block in blocks if _kind(block) == "tool_result"}
    if results - set(unanswered):
        return "unexpected `tool_use_id` found in `tool_result` blocks"
    if set(unanswered) - results:
        return "`tool_use` ids were found without `tool_result` blocks immediately after"
    if _kind(blocks[-1]) == "thinking":
        return "The final block in an assistant message cannot be `thinking`."
    uses = [block for block in blocks if _kind(block) == "tool_use"]
    if uses and catalogue.thinks(model) and blocks[0].get("signature") != signature(uses[0]["id"]):
        return "Expected `thinking` or `redacted_thinking`. These blocks cannot be modified."
    return ""


def _kind(part):
    return part.get("type") or ""


_BY_API = {"chat": _chat, "responses": _responses, "messages": _messages}
