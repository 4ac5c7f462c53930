"""Twelve agents in five services over several days, with what each turn should be found to be."""

import dataclasses
import random
from itertools import groupby

from tests.support.otlp import in_trace, trace_id
from tests.support.pipeline import Pipeline
from tests.support.spans import EPOCH, agent, asks, chat, says, shown, tool, user
from tracegrade.durations import DAY, HOUR
from tracegrade.grading.grader import Grader
from tracegrade.grading.score_delivery import ScoreDelivery
from tracegrade.ingest.scores import ScoreIntake
from tracegrade.regression.reader import ScoreQueueReader

SERVICES = {
    "support": ("orders", "returns", "billing"),
    "sales": ("quotes", "renewals"),
    "travel": ("flights", "hotels", "visas"),
    "people": ("leave", "payroll"),
    "warehouse": ("stock", "zones"),
}
WORST, CHANGED = ("warehouse", "zones"), ("support", "orders")
"""The first always invents half its prices. The second's release 2.0 has a dearer, slower model and a failing tool."""
REQUESTS = {"get_price": "What does the lamp cost?", "get_fee": "How much is the delivery fee for my parcel?"}
FAILURES = {"invented": ("grounding", "unsupported_number"), "tool_down": ("tool_errors", "call_failed")}


@dataclasses.dataclass(frozen=True)
class Sent:
    """One turn. `fault` is a key of `FAILURES`, and `thumbs` a score that is posted for it."""

    name: str
    at: float
    service: str = "support"
    agent: str = "orders"
    version: str | None = "1.0"
    model: str = "gpt-4o-mini"
    session: str | None = None
    user: str | None = None
    tenant: str = "north"
    tool: str = "get_price"
    seconds: float = 2.0
    fault: str | None = None
    thumbs: bool | None = None
    input_tokens: int = 1000
    """For each of its two model calls, as `output_tokens` is."""
    output_tokens: int = 50

    @property
    def trace_id(self):
        return trace_id(self.name)

    @property
    def failed(self):
        return self.fault is not None or self.thumbs is False

    def spans(self):
        down, number, step = self.fault == "tool_down", random.Random(self.name).randrange(900), self.seconds / 4
        question, request = user(REQUESTS[self.tool]), asks(("c1", self.tool, {}))
        result = None if down else {"price": 40}
        answer = "It is a popular choice." if down else f"It costs ${1013 + 7 * number if self.fault else 40}."
        call = {"tokens": (self.input_tokens, self.output_tokens), "attributes": {"gen_ai.request.model": self.model}}
        root = {"gen_ai.conversation.id": self.session, "user.id": self.user, "tenant": self.tenant}
        error = {"failed": True, "status_message": f"shard {number} timed out"} if down else {}
        spans = [
            agent(1, name=self.agent, at=0, until=self.seconds, attributes=root),
            chat(2, 1, [question], request, at=0, until=step, **call),
            tool(3, 1, self.tool, {}, result, call_id="c1", at=step, until=2 * step, **error),
            chat(4, 1, [question, request, shown("c1", result)], says(answer), at=2 * step, until=3 * step, **call),
        ]
        resource = {"service_name": self.service} | ({"service_version": self.version} if self.version else {})
        return in_trace(self.name, spans, later=self.at - self.seconds - EPOCH / 1e9, **resource)


def fleet(now, days=4, conversations=40):
    """Return each agent's conversations, of one to three turns, in time order. `CHANGED` has four times as many."""
    rng, turns = random.Random(1), []
    for key in [(service, name) for service, names in SERVICES.items() for name in names]:
        for number in range(conversations * (4 if key == CHANGED else 1)):
            # On a few hours of each day, as `fill` takes a step for each.
            at = now - 60 - rng.randrange(days * 6) * 4 * HOUR
            new = key == CHANGED and at > now - days * DAY / 2
            session = f"{key[1]}-{number}"
            shared = {"session": session, "user": f"user-{rng.randrange(25)}", "tenant": rng.choice(["north", "south"])}
            shared |= {"version": "2.0", "model": "gpt-4o"} if new else {}
            for position in range(rng.randint(1, 3)):
                called = rng.choice(list(REQUESTS))
                fault = "invented" if rng.random() < (0.5 if key == WORST else 0.04) else None
                fault = "tool_down" if new and called == "get_fee" and rng.random() < 0.6 else fault
                own = {"tool": called, "seconds": rng.uniform(1, 3) * (2 if new else 1), "fault": fault}
                own["thumbs"] = (not fault or rng.random() < 0.3) if rng.random() < 0.2 else None
                turns.append(Sent(f"{session} {position}", at + 10 * position, *key, **shared, **own))
    return sorted(turns, key=lambda turn: turn.at)


def fill(database, turns, **config):
    """Grade the turns as live traffic, each in the minute that it ended. Returns the pipeline, with its `reader`."""
    pipeline = Pipeline(database, **config)
    names = Grader(pipeline.config).plan.names
    intake = ScoreIntake(database, pipeline.config, names, lambda text, _: text)
    delivery = ScoreDelivery(database, pipeline.config, names)
    pipeline.reader = ScoreQueueReader(database, pipeline.config, lambda: pipeline.now)
    for _, group in groupby(sorted(turns, key=lambda turn: turn.at), key=lambda turn: turn.at // 60):
        own = list(group)
        pipeline.now = own[-1].at
        pipeline.send([span for turn in own for span in turn.spans()])
        pipeline.now += pipeline.config.traces.grace_seconds
        while pipeline.processor.step():
            pass
        rated = [{"trace_id": t.trace_id, "name": "thumbs", "score": t.thumbs} for t in own if t.thumbs is not None]
        assert intake.add(rated, pipeline.now) == {}
        while delivery.step(pipeline.now) or pipeline.reader.step():
            pass
    pipeline.reader.release_lease()
    return pipeline
