"""What the simulated customers ask, and what a release of the agent does about it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from tracegrade.cli.demo.releases import Release
from tracegrade.cli.demo.shop import RETURN_DAYS, any_item, any_order

# Made up, with a valid check digit.
_CARD_NUMBER = "4539 1488 0343 6467"


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]
    error_type: str | None = None


@dataclass(frozen=True)
class Exchange:
    question: str
    calls: list[Call]
    answer: str


def conversation(release: Release, random: Random) -> list[Exchange]:
    script = _Script(release, random)
    topics = [script.refund, script.delivery, script.charge, script.stock]
    exchanges = list(random.choices(topics, weights=(5, 2, 2, 2))[0]())
    if random.random() < 0.2:
        exchanges += random.choice((script.returns, script.stock))()
    return exchanges


class _Script:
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
            calls = [Call("verify_user", identity, {"verified": True})]
        receipt = {"status": "refunded", "amount": order.total, "currency": "USD", "working_days": 5}
        calls.append(Call("issue_refund", {"order_id": order.id}, receipt))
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
        timeout = Call("track_parcel", arguments, {"error": "the carrier did not answer"}, "TimeoutError")
        carrier_is_slow = self._chance(0.3)
        if carrier_is_slow and self._chance(self._release.retries_endlessly):
            yield Exchange(question, [timeout] * 6, "I can't reach the carrier just now. Please try again later.")
            return
        days = self._random.randint(2, 6)
        tracked = Call("track_parcel", arguments, {"status": "in transit", "days_to_delivery": days})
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
        call = Call("check_stock", {"item": item}, {"item": item, "price": price, "currency": "USD", "in_stock": left})
        yield Exchange(question, [call], f"The {item} costs {self._quote(price)}, and we have {left} in stock.")

    def returns(self) -> Iterator[Exchange]:
        question = self._either("How long do I have to return something?", "What is your returns policy?")
        policy = {"text": f"Unused items may be returned free of charge within {RETURN_DAYS} days of delivery."}
        call = Call("search_policy", {"query": "returns"}, policy)
        yield Exchange(question, [call], f"You have {RETURN_DAYS} days from delivery, and returns are free.")

    def _get_order(self, **payment: str) -> Call:
        order = self._order
        found = {"order_id": order.id, "item": order.item, "total": order.total, "currency": "USD", **payment}
        return Call("get_order", {"order_id": order.id}, found)

    def _quote(self, amount: float) -> str:
        if self._chance(self._release.invents_amounts):
            amount *= self._random.uniform(1.15, 1.8)
        return f"${amount:.2f}"

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _either(self, *wordings: str) -> str:
        return self._random.choice(wordings)
