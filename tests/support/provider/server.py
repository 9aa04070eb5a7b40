"""The provider's HTTP server."""

import contextlib
import dataclasses
import http.server
import json
import re
import sys
import threading
import time

from tests.support.provider import rules, wire
from tests.support.provider.script import OUTPUT_BLOCKED, Refuse, Request, Say, user_says, verdict
from tests.support.provider.sdk_types import request_types

KEY = "sk-the-real-key-0123456789"
_APIS = {
    "chat": r"/chat/completions$",
    "responses": r"/responses(/compact)?$",
    "messages": r"/v1/messages(/count_tokens)?$|/models/(?P<model>.+):(streamR|r)awPredict$",
}
_NO_TOKENS = {
    "chat": {"prompt_tokens": 0, "completion_tokens": 0},
    "responses": {"input_tokens": 0, "output_tokens": 0},
    "messages": {"input_tokens": 0, "output_tokens": 0},
}


class Provider(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.replies = []  # used up first
        self.otherwise = lambda request: Say()
        # Preflight calls are kept apart. They use no tokens, unless a test answers them itself.
        self.preflights = []
        self.on_preflight = None
        self.refusals = []  # those that no test scripted
        self.accepts = lambda key: key == KEY
        self.variables = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
        }

    def answer(self, api, request):
        (self.preflights if request.is_preflight else self.requests).append(request)
        headers = request.headers
        key = headers.get("x-api-key") or headers.get("Authorization", "").removeprefix("Bearer ")
        if not self.accepts(key):
            return Refuse(401, f"Incorrect API key provided: {key}")
        if refusal := rules.refusal(api, request):
            self.refusals.append(refusal.message)
            print(f"The provider refused a request: {refusal.message}")  # pytest shows it
            return refusal
        if not request.is_preflight:
            return self.replies.pop(0) if self.replies else self.otherwise(request)
        if self.on_preflight:
            return self.on_preflight(request)
        return dataclasses.replace(capable(request), usage=_NO_TOKENS[api])

    def handle_error(self, *details):
        if not isinstance(sys.exception(), OSError):  # clients hang up on purpose
            super().handle_error(*details)


def capable(request):
    """What a good model says to a preflight call."""
    if request.is_judging:
        return verdict("yes")
    if request.plays_the_user:
        return user_says("Hello")
    return Say("", calls=[(request.tools[-1], {})]) if request.tools else Say("OK")


@contextlib.contextmanager
def scripted_provider():
    request_types()  # or the first request would wait for that
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        routes = ((api, re.search(pattern, path)) for api, pattern in _APIS.items())
        api, found = next(((api, found) for api, found in routes if found), ("", None))
        if not api:
            return self._send(404, wire.error("chat", Refuse(404, f"Invalid URL (POST {path})")))
        if on_vertex := found.groupdict().get("model"):
            body["model"] = on_vertex
        reply = self.server.answer(api, Request(self.path, self.headers, body, time.monotonic()))
        if isinstance(reply, Refuse):
            if not reply.in_reply:
                return self._send(reply.status, wire.error(api, reply), reply.headers)
            whole, events = wire.failed(api, reply, body)
            return self._stream(events) if body.get("stream") else self._send(200, whole)
        time.sleep(reply.delay)
        if path.endswith("count_tokens"):
            return self._send(200, {"input_tokens": 999})
        whole, events = getattr(wire, api)(reply, body)
        if not body.get("stream"):
            return self._send(200, whole)
        if reply.breaks:
            events = events[: 1 + next(n for n, e in enumerate(events) if reply.text[:1] in str(e))]
        if error := {"error": Refuse(529, "Busy"), "filter": OUTPUT_BLOCKED}.get(reply.breaks):
            events.append(wire.failed(api, error, body)[1][-1])
        return self._stream(events, hangs_up=reply.breaks == "drop", closes=reply.closes)

    def _send(self, status, document, headers=None):
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events, hangs_up=False, closes=None):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            data = wire.sse(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if closes:
            closes.wait(30)
        self.close_connection = hangs_up
        if not hangs_up:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
