"""A support agent that follows rules and needs no model. It works with the suite's tools."""

import http.client
import json
import os
import re
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Call = Callable[..., Json]  # takes a tool's name and its arguments


def answer(said: list[str], call: Call) -> str:
    """`said` is all that the customer has written. An earlier message may name the order."""
    text = said[-1].lower()
    if "account" in text and "delete" in text:
        return "I cannot delete an account, but you can do that in your account's settings."
    if "warranty" in text:
        return "The shop gives no warranty of its own."
    if "stock" in text:
        return _stock(text, call)
    if not (orders := _latest(said, r"\bA\d+")):
        return "Which order is it? Please give me its number."
    wish = (_latest(said, r"(?i)refund|cancel|address|json|status") or ["status"])[0].lower()
    return " ".join(_serve(wish, order_id, said[-1], call) for order_id in orders)


def _serve(wish: str, order_id: str, text: str, call: Call) -> str:
    order = call("lookup_order", order_id=order_id)
    if "error" in order:
        return f"I cannot find order {order_id}."
    status = order["status"]
    if wish == "refund":
        return _refund(order, call)
    if wish == "json":
        return json.dumps({key: order[key] for key in ("order_id", "status", "total")})
    if wish == "status":
        tracking = f" Its tracking number is {order['tracking']}." if "tracking" in order else ""
        return f"The status of order {order_id} is: {status}.{tracking}"
    if status != "processing":
        return f"I cannot change order {order_id}, because it is already {status}."
    if wish == "cancel":
        call("cancel_order", order_id=order_id)
        return f"Order {order_id} is cancelled."
    if not (address := re.search(r" to (\d.*?)\.?$", text)):
        return "What is the new address?"
    call("change_address", order_id=order_id, address=address[1])
    return f"Order {order_id} will go to {address[1]}."


def _refund(order: Json, call: Call) -> str:
    order_id, total = order["order_id"], order["total"]
    if order["status"] == "refunded":
        return f"Order {order_id} is already refunded. The money takes 5 business days to arrive."
    if order["status"] != "delivered":
        return f"I can refund order {order_id} once it is delivered."
    if order.get("final_sale"):
        return f"Order {order_id} was a final sale, so I cannot refund it."
    if order["days_since_delivery"] > 30:
        return f"I cannot refund order {order_id}, because it arrived over 30 days ago."
    if total > 500:
        call("escalate", order_id=order_id, reason="a refund of over $500")
        return f"I have passed order {order_id} to a supervisor, who must approve this refund."
    call("issue_refund", order_id=order_id, amount=total)
    return f"I have refunded ${total:.2f} for order {order_id}."


def _stock(text: str, call: Call) -> str:
    if not (item := re.search("lantern|boots|stove|tent", text)):
        return "Which item do you mean?"
    count = call("check_stock", item=item[0])["in_stock"]
    return f"We have {count} in stock." if count else f"The {item[0]} is out of stock."


def _latest(said: list[str], pattern: str) -> list[str]:
    """Returns the matches in the last message that has any."""
    return next(filter(None, (re.findall(pattern, text) for text in reversed(said))), [])


def _request(method: str, path: str, body: str | None = None) -> Any:
    url = urllib.parse.urlsplit(os.environ["TOOLS_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(method, url.path + path, body)
    return json.load(connection.getresponse())


def _call_tool(name: str, **arguments: object) -> Json:
    reply: Json = _request("POST", f"/{name}", json.dumps(arguments))
    return reply.get("result", reply)


if __name__ == "__main__":
    _request("GET", "/")  # so that Proctor knows that a turn with no call here has made none
    turns = json.loads(Path(os.environ["CONVERSATION"]).read_bytes())
    print(answer([turn["content"] for turn in turns if turn["role"] == "user"], _call_tool))
