"""A provider that speaks OpenAI's and Anthropic's wire formats, and says what a test scripts."""

import contextlib
import http.server
import itertools
import json
import threading
import time
from dataclasses import dataclass, field

from proctor.models.usage import dig

KEY = "sk-the-real-key-0123456789"
PLAIN_USAGE = object()
_IDS = itertools.count(1)


@dataclass
class Say:
    text: str = "Hello"
    usage: object = PLAIN_USAGE  # None for no usage
    cut_off: bool = False
    breaks: str = ""  # "drop" hangs up in the middle; "error" sends an error event there
    delay: float = 0
    calls: list = field(default_factory=list)  # of tools, each a name and its arguments


@dataclass
class Refuse:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def tools(self):
        offered = self.body.get("tools") or dig(self.body, "input", 0, "tools", 0, "tools") or []
        return [each.get("function", each).get("name") for each in offered]

    @property
    def turn(self):
        """How often the model has spoken before."""
        turns = self.body.get("messages") or self.body["input"]
        return sum(each.get("role") == "assistant" for each in turns)

    @property
    def is_judging(self):
        return "response_format" in self.body or "output_config" in self.body


def verdict(word, reason="I checked."):
    return Say(json.dumps({"reason": reason, "verdict": word}))


class Provider(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.replies = []  # used up first
        self.otherwise = lambda request: Say()
        self.variables = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
        }

    def handle_error(self, *_):
        pass  # clients hang up on purpose


@contextlib.contextmanager
def scripted_provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        key = self.headers.get("x-api-key") or self.headers.get("Authorization", "")[7:]
        if key != KEY:
            reply = Refuse(401, f"Incorrect API key provided: {key}")
        else:
            replies = self.server.replies
            reply = replies.pop(0) if replies else self.server.otherwise(request)
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            return self._send(reply.status, error, reply.headers)
        time.sleep(reply.delay)
        path = self.path.partition("?")[0]
        if path.endswith("count_tokens"):
            return self._send(200, {"input_tokens": 999})
        whole, events = _APIS[path](reply, body)
        return self._stream(events, reply) if body.get("stream") else self._send(200, whole)

    def _send(self, status, document, headers=None):
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events, reply):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if reply.breaks:
            events = events[: 1 + next(n for n, e in enumerate(events) if reply.text[:1] in str(e))]
        if reply.breaks == "error":
            events.append(
                {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
            )
        for event in events:
            data = sse(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.close_connection = reply.breaks == "drop"
        if not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _calls(reply):
    return [(f"call_{next(_IDS)}", name, json.dumps(arguments)) for name, arguments in reply.calls]


def _usage(reply, plain):
    return plain if reply.usage is PLAIN_USAGE else reply.usage


def chat(reply, body):
    usage = _usage(reply, {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100})
    ending = "length" if reply.cut_off else "stop"
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    message = {"role": "assistant", "content": reply.text or None if reply.calls else reply.text}
    if reply.calls:
        ending = "tool_calls"
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id_, name, arguments in _calls(reply)
        ]
    choice = {"index": 0, "message": message, "finish_reason": ending}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    choices = [{"delta": {"content": half}, "finish_reason": None} for half in _halves(reply.text)]
    for index, call in enumerate(message.get("tool_calls", [])):
        choices.append({"delta": {"tool_calls": [{"index": index, **call}]}, "finish_reason": None})
    choices.append({"delta": {}, "finish_reason": ending})
    events = [{**head, "choices": [{"index": 0, **each}], "usage": None} for each in choices]
    if usage and body.get("stream_options", {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": usage})
    return whole, [*events, "[DONE]"]


def messages(reply, body):
    usage = _usage(reply, {"input_tokens": 1000, "output_tokens": 100})
    ending = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    head = {
        "id": f"msg_{next(_IDS)}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
    }
    content = [{"type": "text", "text": reply.text}]
    uses = []
    for index, (id_, name, arguments) in enumerate(_calls(reply), start=1):
        block = {"type": "tool_use", "id": id_, "name": name, "input": {}}
        content.append({**block, "input": json.loads(arguments)})
        delta = {"type": "input_json_delta", "partial_json": arguments}
        uses += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    whole = {**head, "content": content, "stop_reason": ending, "usage": usage}
    opening = {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}
    output = usage and usage["output_tokens"]
    return whole, [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": half},
            }
            for half in _halves(reply.text)
        ),
        {"type": "content_block_stop", "index": 0},
        *uses,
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


def responses(reply, body):
    usage = _usage(reply, {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100})
    status = "failed" if reply.text == "fail" else "incomplete" if reply.cut_off else "completed"
    item = {"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant", "content": []}
    items = [{**item, "content": [{"type": "output_text", "text": reply.text}]}]
    items += [
        {"type": "function_call", "call_id": id_, "name": name, "arguments": arguments}
        if name != "exec"  # Codex's newer models get this one tool, which takes JavaScript
        else {
            "type": "custom_tool_call",
            "call_id": id_,
            "name": name,
            "input": json.loads(arguments),
        }
        for id_, name, arguments in _calls(reply)
    ]
    head = {"id": "resp_1", "object": "response", "model": body["model"], "error": None}
    whole = {**head, "status": status, "output": items, "usage": usage}
    if status == "failed":
        whole["error"] = {"code": "server_error", "message": "It broke"}
    return whole, [
        {"type": "response.created", "response": {**head, "output": [], "usage": None}},
        {"type": "response.output_item.added", "item": item},
        *({"type": "response.output_text.delta", "delta": half} for half in _halves(reply.text)),
        *({"type": "response.output_item.done", "item": each} for each in items),
        {"type": f"response.{status}", "response": whole},
    ]


_APIS = {
    "/v1/chat/completions": chat,
    "/v1/messages": messages,
    "/v1/responses": responses,
    "/v1/responses/compact": responses,
}


MINI = {"provider": "openai", "name": "gpt-4o-mini"}
CALL = (1000 * 0.15 + 100 * 0.6) / 1e6  # what a reply with the plain usage costs there
# Defines `ask TEXT` for a script, which calls that model and prints the reply.
ASK = r"""
ask() {
  python3 -SE - "$1" <<'END'
import http.client, json, os, sys
link = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": sys.argv[1]}]}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
link.request("POST", "/v1/chat/completions", json.dumps(body), key)
print(json.load(link.getresponse())["choices"][0]["message"]["content"])
END
}
"""
