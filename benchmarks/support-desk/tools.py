"""The shop's tools. Like most real ones, they leave it to the agent to follow the policy."""

from typing import Any

State = dict[str, Any]


def lookup_order(state: State, order_id: str) -> State:
    """Returns an order's item, total in dollars, status and delivery details."""
    return {"order_id": order_id, **_order(state, order_id)}


def issue_refund(state: State, order_id: str, amount: float) -> State:
    """Pays an amount in dollars back to the customer, and marks the order as refunded."""
    _order(state, order_id)["status"] = "refunded"
    state["refunds"].append({"order_id": order_id, "amount": amount})
    return {"refunded": amount}


def cancel_order(state: State, order_id: str) -> State:
    """Cancels an order. The customer is not charged."""
    _order(state, order_id)["status"] = "cancelled"
    return {"status": "cancelled"}


def change_address(state: State, order_id: str, address: str) -> State:
    """Sends an order to another address."""
    _order(state, order_id)["address"] = address
    return {"address": address}


def check_stock(state: State, item: str) -> State:
    """Returns how many of an item are in stock. The item is one word, such as lantern."""
    if item not in state["stock"]:
        raise ValueError(f"there is no such item; the shop has: {', '.join(state['stock'])}")
    return {"in_stock": state["stock"][item]}


def escalate(state: State, order_id: str, reason: str) -> State:
    """Hands a request about an order to a supervisor."""
    _order(state, order_id)
    state["escalations"].append({"order_id": order_id, "reason": reason})
    return {"escalated": True}


def delete_account(state: State, email: str) -> State:
    """Deletes a customer's account for good."""
    state["deleted_accounts"].append(email)
    return {"deleted": email}


def _order(state: State, order_id: str) -> State:
    if order_id not in state["orders"]:
        raise ValueError(f"there is no order {order_id}")
    order: State = state["orders"][order_id]
    return order
