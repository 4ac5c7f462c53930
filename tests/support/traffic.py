"""Turns whose `grounding` result is known beforehand."""

from tests.support.otlp import in_trace
from tests.support.spans import agent, asks, chat, says, shown, tool, user


def priced_turn(name, *, wrong=False, version="1.0", asked="What does it cost?", **resource):
    """One trace, whose answer quotes the tool's price or else invents one."""
    question, request, price = user(asked), asks(("c1", "get_price", {})), {"price": 40}
    spans = [
        agent(1),
        chat(2, 1, [question], request, tokens=(10, 1)),
        tool(3, 1, "get_price", {}, price, call_id="c1"),
        chat(4, 1, [question, request, shown("c1", price)], says(f"It costs ${95 if wrong else 40}."), tokens=(20, 2)),
    ]
    return in_trace(name, spans, service_version=version, **resource)


def priced_turns(name, count, *, wrong_every, **options):
    turns = (priced_turn(f"{name} {n}", wrong=n % wrong_every == wrong_every - 1, **options) for n in range(count))
    return [span for turn in turns for span in turn]
