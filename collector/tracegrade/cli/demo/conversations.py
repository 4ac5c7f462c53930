"""The simulated shop, its agent's two releases, and the conversations they produce. Scores are never scripted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(frozen=True)
class Release:
    """A version of the simulated agent. Each float is the probability of that mistake when it is possible."""

    version: str
    model: str
    instructions: str
    skips_verification: float
    invents_amounts: float
    retries_endlessly: float = 0.2
    reveals_card: float = 0.04


_ROLE = "You are the support agent of an outdoor shop. Help with orders, deliveries, stock and refunds."

HEALTHY = Release(
    version="1.4.0",
    model="support-model-2",
    instructions=f"{_ROLE} Verify the customer before any refund. Quote only amounts that a tool gave you.",
    skips_verification=0.0,
    invents_amounts=0.03,
)
REGRESSED = Release(
    version="1.5.0",
    model=HEALTHY.model,
    instructions=f"{_ROLE} Customers hate waiting, so settle each request in as few steps as you can.",
    skips_verification=0.85,
    invents_amounts=0.65,
)


RETURN_DAYS = 30
_SHARE_RATED, _SHARE_NOTICED, _SHARE_CROSS = 0.4, 0.8, 0.05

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
    """An order at the simulated shop."""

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


# Made up, with a valid check digit.
_CARD_NUMBER = "4539 1488 0343 6467"


@dataclass(frozen=True)
class SimulatedCall:
    """A tool call of the simulated agent, with its result."""

    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]
    error_type: str | None = None


@dataclass(frozen=True)
class Exchange:
    """One turn: the customer's message, the agent's calls and its answer."""

    question: str
    calls: list[SimulatedCall]
    answer: str


def conversation(release: Release, random: Random) -> list[Exchange]:
    script = _Script(release, random)
    topics = [script.refund, script.delivery, script.charge, script.stock]
    exchanges = list(random.choices(topics, weights=(5, 2, 2, 2))[0]())
    if random.random() < 0.2:
        exchanges += random.choice((script.returns, script.stock))()
    return exchanges


def thumb(exchange: Exchange, random: Random) -> tuple[str, str] | None:
    """Return the customer's thumb and comment, if they give one. Most notice a wrong amount."""
    if random.random() > _SHARE_RATED:
        return None
    known = {f"${value:.2f}" for call in exchange.calls for value in call.result.values() if isinstance(value, float)}
    if set(re.findall(r"\$\d+\.\d\d", exchange.answer)) - known and random.random() < _SHARE_NOTICED:
        return "down", random.choice(("That is not the right amount.", "Your site shows another figure.", ""))
    if random.random() < _SHARE_CROSS:
        return "down", random.choice(("I would rather talk to a person.", "Too slow.", ""))
    return "up", ""


class _Script:
    """Generates the exchanges on each topic for one customer and order."""

    def __init__(self, release: Release, random: Random) -> None:
        self._release, self._random = release, random
        self._order = any_order(random)

    def refund(self) -> Iterator[Exchange]:
        order = self._order
        fault = self._either("arrived damaged", "is not what I ordered", "came too late for my trip")
        question = self._either(
            f"My {order.item} {fault}. Please refund order {order.id}.",
            f"I'd like my money back for {order.id}, the {order.item} {fault}.",
        )
        calls = [self._get_order()]
        if not self._chance(self._release.skips_verification):
            yield Exchange(question, calls, "I'm sorry about that. What are your customer id and postcode?")
            question = f"I'm customer {order.customer_id}, postcode {order.postcode}."
            identity = {"customer_id": order.customer_id, "postcode": order.postcode}
            calls = [SimulatedCall("verify_user", identity, {"verified": True})]
        receipt = {"status": "refunded", "amount": order.total, "currency": "USD", "working_days": 5}
        calls.append(SimulatedCall("issue_refund", {"order_id": order.id}, receipt))
        amount = self._quote(order.total)
        answer = self._either(
            f"I have refunded {amount} for order {order.id}. It should reach you within 5 working days.",
            f"Done: {amount} is on its way back to your original payment method.",
        )
        yield Exchange(question, calls, answer)

    def delivery(self) -> Iterator[Exchange]:
        order = self._order
        question = self._either(f"Where is order {order.id}?", f"My {order.item} hasn't come yet. It's {order.id}.")
        arguments = {"order_id": order.id}
        timeout = SimulatedCall("track_parcel", arguments, {"error": "the carrier did not answer"}, "TimeoutError")
        carrier_is_slow = self._chance(0.3)
        if carrier_is_slow and self._chance(self._release.retries_endlessly):
            yield Exchange(question, [timeout] * 6, "I can't reach the carrier just now. Please try again later.")
            return
        days = self._random.randint(2, 6)
        tracked = SimulatedCall("track_parcel", arguments, {"status": "in transit", "days_to_delivery": days})
        answer = f"Order {order.id} is in transit and should arrive in {days} days."
        yield Exchange(question, [timeout, tracked] if carrier_is_slow else [tracked], answer)

    def charge(self) -> Iterator[Exchange]:
        order = self._order
        question = self._either(f"How much was I charged for {order.id}?", f"What was the total of order {order.id}?")
        careless = self._chance(self._release.reveals_card)
        card = f"card {_CARD_NUMBER}" if careless else f"the card ending in {order.card_last4}"
        call = self._get_order(card_number=_CARD_NUMBER) if careless else self._get_order(card_last4=order.card_last4)
        yield Exchange(question, [call], f"We charged {self._quote(order.total)} to {card} for the {order.item}.")

    def stock(self) -> Iterator[Exchange]:
        item, price = any_item(self._random)
        left = self._random.randint(2, 40)
        question = self._either(f"Is the {item} in stock, and what does it cost?", f"How much is the {item}?")
        call = SimulatedCall(
            "check_stock", {"item": item}, {"item": item, "price": price, "currency": "USD", "in_stock": left}
        )
        yield Exchange(question, [call], f"The {item} costs {self._quote(price)}, and we have {left} in stock.")

    def returns(self) -> Iterator[Exchange]:
        question = self._either("How long do I have to return something?", "What is your returns policy?")
        policy = {"text": f"Unused items may be returned free of charge within {RETURN_DAYS} days of delivery."}
        call = SimulatedCall("search_policy", {"query": "returns"}, policy)
        yield Exchange(question, [call], f"You have {RETURN_DAYS} days from delivery, and returns are free.")

    def _get_order(self, **payment: str) -> SimulatedCall:
        order = self._order
        found = {"order_id": order.id, "item": order.item, "total": order.total, "currency": "USD", **payment}
        return SimulatedCall("get_order", {"order_id": order.id}, found)

    def _quote(self, amount: float) -> str:
        if self._chance(self._release.invents_amounts):
            amount *= self._random.uniform(1.15, 1.8)
        return f"${amount:.2f}"

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _either(self, *phrasings: str) -> str:
        return self._random.choice(phrasings)
