"""The agent and its tools. It knows nothing of tracegrade."""

import os

from google.adk.agents import Agent

from .scripted_model import ScriptedModel

RELEASE = "1.1.0-broken" if os.environ.get("BROKEN_RELEASE") == "1" else "1.0.0"

_ORDERS = {
    "A-1001": {"item": "kettle", "status": "delivered", "total_usd": 42.50},
    "A-1002": {"item": "desk lamp", "status": "shipped", "total_usd": 18.75},
}
_CUSTOMERS = {"C-2041", "C-2042"}
_NO_SUCH_ORDER = {"error": "no such order"}


def verify_user(customer_id: str) -> dict[str, object]:
    """Check that the customer has an account."""
    return {"verified": customer_id in _CUSTOMERS}


def look_up_order(order_id: str) -> dict[str, object]:
    """Return an order's item, status and total."""
    return {**_ORDERS.get(order_id, _NO_SUCH_ORDER)}


def issue_refund(customer_id: str, order_id: str) -> dict[str, object]:
    """Refund an order in full, to the customer's account."""
    if order_id not in _ORDERS:
        return {**_NO_SUCH_ORDER}
    return {"refunded_usd": _ORDERS[order_id]["total_usd"]}


root_agent = Agent(
    name="refund_agent",
    model=ScriptedModel(broken=RELEASE.endswith("broken")),
    instruction="Help customers with their orders. Before any refund, verify the customer and get their agreement.",
    tools=[verify_user, look_up_order, issue_refund],
)
