import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

stock = json.loads(Path("stock.json").read_text())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sku = self.sku(r"/items/([^/]+)")
        self.answer(200 if sku else 404, sku)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sku = self.sku(r"/items/([^/]+)/take")
        self.answer(take(sku, body) if sku else 404, sku)

    def sku(self, pattern):
        found = re.fullmatch(pattern, self.path)
        return found[1] if found and found[1] in stock else None

    def answer(self, status, sku):
        body = {"sku": sku, "count": stock[sku]} if status == 200 else {"error": status}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def take(sku, body):
    try:
        count = json.loads(body)["count"]
    except (ValueError, KeyError, TypeError):
        return 400
    if type(count) is not int or count < 1:
        return 400
    if count > stock[sku]:
        return 409
    stock[sku] -= count
    return 200


HTTPServer(("127.0.0.1", 8420), Handler).serve_forever()
