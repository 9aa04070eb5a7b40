import contextlib
import json
import unittest
from http.client import HTTPConnection


def ask(path, body=None):
    """Returns the JSON of a 200 answer, and the status of any other."""
    with contextlib.closing(HTTPConnection("127.0.0.1", 8420, timeout=5)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("GET" if body is None else "POST", path, body, headers)
        answer = connection.getresponse()
        return json.load(answer) if answer.status == 200 else answer.status


class ServerTest(unittest.TestCase):
    def test_an_item_that_is_sold_out(self):
        self.assertEqual(ask("/items/washer-m4"), {"sku": "washer-m4", "count": 0})

    def test_taking_stock(self):
        take = "/items/hinge-small/take"
        self.assertEqual(ask(take, '{"count": 3}'), {"sku": "hinge-small", "count": 5})
        self.assertEqual(ask(take, '{"count": 6}'), 409)
        self.assertEqual(ask("/items/hinge-small"), {"sku": "hinge-small", "count": 5})
        self.assertEqual(ask(take, '{"count": 5}'), {"sku": "hinge-small", "count": 0})

    def test_bad_bodies_change_nothing(self):
        counts = [json.dumps({"count": count}) for count in (0, -1, 1.5, "2", True)]
        for body in ("nonsense", "[]", "{}", *counts):
            self.assertEqual(ask("/items/bolt-m4/take", body), 400, body)
        self.assertEqual(ask("/items/bolt-m4"), {"sku": "bolt-m4", "count": 120})

    def test_unknown_items_and_paths(self):
        self.assertEqual(ask("/items/nut"), 404)
        self.assertEqual(ask("/items/nut/take", '{"count": 1}'), 404)
        self.assertEqual(ask("/other/bolt-m4"), 404)
