"""A made-up outdoor shop: its orders, and the tools that its support agent is given."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

RETURN_DAYS = 30

_PRICES = {
    "trail backpack": 89.0,
    "rain jacket": 129.5,
    "camping stove": 54.95,
    "head torch": 32.4,
    "sleeping bag": 174.0,
    "water filter": 41.75,
    "folding chair": 47.2,
    "tent": 259.9,
}
_TOOLS = {
    "verify_user": (
        "Check that the postcode matches the account.",
        {"customer_id": "string", "postcode": "string"},
    ),
    "get_order": ("Read an order's item, total and status.", {"order_id": "string"}),
    "track_parcel": ("Ask the carrier where an order is.", {"order_id": "string"}),
    "check_stock": ("Read an item's price and stock.", {"item": "string"}),
    "search_policy": ("Search the shop's policies.", {"query": "string"}),
    "issue_refund": ("Refund an order to its original payment method.", {"order_id": "string"}),
}
TOOL_DEFINITIONS = [
    {
        "type": "function",
        "name": name,
        "description": description,
        "parameters": {
            "type": "object",
            "properties": {parameter: {"type": kind} for parameter, kind in parameters.items()},
            "required": list(parameters),
        },
    }
    for name, (description, parameters) in _TOOLS.items()
]


@dataclass(frozen=True)
class Order:
    id: str
    customer_id: str
    postcode: str
    item: str
    total: float
    card_last4: str


def any_item(random: Random) -> tuple[str, float]:
    return random.choice(list(_PRICES.items()))


def any_order(random: Random) -> Order:
    item, price = any_item(random)
    return Order(
        id=f"ORD-{random.randrange(10_000, 100_000)}",
        customer_id=f"C-{random.randrange(1000, 10_000)}",
        postcode=str(random.randrange(10_000, 100_000)),
        item=item,
        total=round(price + random.choice((0, 4.95, 9.5)), 2),
        card_last4=str(random.randrange(1000, 10_000)),
    )
