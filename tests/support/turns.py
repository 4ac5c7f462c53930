"""Whole turns of a support agent, each in a trace of its own."""

from tests.support.otlp import in_trace
from tests.support.spans import agent, asks, chat, says, shown, tool, user


def turn(
    name, question="Where is order 7?", calls=(), answer="In Oslo.", *, session=None, history=(), content=True, **moved
):
    """Return the spans, root last. `calls` are (tool, arguments, result); `moved` goes to `in_trace`."""
    sent = [*history, user(question)]
    spans = []
    for index, (tool_name, args, result) in enumerate(calls):
        call_id, number = f"{name}-{index}", 2 + 2 * index
        request = asks((call_id, tool_name, args))
        spans.append(chat(number, 1, *((list(sent), request) if content else ()), tokens=(10, 1)))
        spans.append(tool(number + 1, 1, tool_name, *((args, result) if content else ()), call_id=call_id))
        sent += [request, shown(call_id, result)]
    spans.append(chat(2 + 2 * len(calls), 1, *((sent, says(answer)) if content else ()), tokens=(20, 2)))
    spans.append(agent(1, until=3 + 2 * len(calls), attributes={"gen_ai.conversation.id": session}))
    return in_trace(name, spans, **moved)


def quote(name, said="$80", **options):
    """A turn that looks up a price of 80, and answers with the price given."""
    return turn(name, "What is the fee?", [("get_fee", {}, {"fee": 80})], f"The fee is {said}.", **options)
