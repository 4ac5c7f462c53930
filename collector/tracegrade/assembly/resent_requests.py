"""Recovers the tool calls that an emitter leaves out of a model's output, from the input of the next model call."""

from __future__ import annotations

from tracegrade.assembly.steps import ModelCall


def recover_requests(steps: list[ModelCall]) -> None:
    """Give each such step the requests that the next step was sent and it was not."""
    for step in steps:
        if not step.node.parsed.omits_requests or step.requests or step.next is None:
            continue
        before, after = step.input(), step.next.input()
        if before is None or after is None or before.truncated or after.truncated:
            step.truncated = True
            continue
        added = [request for message in after.messages for request in message.requests]
        for message in before.messages:
            for request in message.requests:
                if request in added:
                    added.remove(request)
        step.requests, step.truncated = tuple(added), False
