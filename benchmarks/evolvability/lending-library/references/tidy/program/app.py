"""Serves the page and the JSON API."""

import json
import os
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import database
import library

LISTS = {
    "/api/members": library.list_members,
    "/api/items": library.list_items,
    "/api/loans": library.list_loans,
    "/api/overdue": library.list_overdue,
}
ACTIONS = {
    "/api/members": library.add_member,
    "/api/items": library.add_item,
    "/api/loans": library.lend,
    "/api/returns": library.take_back,
    "/api/payments": library.pay,
}


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *args):
        super().__init__(*args, directory=Path(__file__).with_name("static"))

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path in LISTS:
            self.answer(LISTS[url.path], dict(parse_qsl(url.query)))
        else:
            super().do_GET()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in ACTIONS:
            self.answer(ACTIONS[self.path], request)
        else:
            self.send_error(404)

    def answer(self, operation, request):
        try:
            with database.transaction() as db:
                status, result = 200, operation(db, request)
        except library.Refused as refusal:
            status, result = 400, {"error": str(refusal)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({} if result is None else result).encode())


if __name__ == "__main__":
    database.create()
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
