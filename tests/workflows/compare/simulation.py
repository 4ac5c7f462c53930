"""Simulated releases, summed as the rollups sum them. Run as a module, it prints the figures of the manual."""

import random

from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.rollups import Period
from tracegrade.store.score_queue import Behaviour, Observation, OutcomeChange, Scored
from tracegrade.store.sums import sums_of
from tracegrade.workflows.compare.run import comparison_of
from tracegrade.workflows.compare.selection import Question, Selection

START = 1_800_000_000
OTHERS = {f"check_{n}": rate for n, rate in enumerate([1, 1, 0.999, 0.995, 0.99, 0.99, 0.98, 0.97, 0.95])}


def turn(session, passes, *, version="1", seconds=1.0, tools=(), topic=1, code="wrong"):
    """`passes` says, by evaluator, whether the turn passed."""
    scores = tuple(Scored(name, version, float(passed), passed) for name, passed in passes.items())
    failures = tuple(FailureKind(name, code, None) for name, passed in passes.items() if not passed)
    change = OutcomeChange(1, int(not failures), failures) if scores else None
    behaviour = Behaviour(tools, 3, 1000, seconds)
    return Observation(START, AgentKey(None, None, None), session, None, scores, behaviour, change=change, topic=topic)


def period(turns, agent="orders", environment=None, start=START):
    for each in turns:
        each.at = start
    return Period(start, 3600, AgentKey("shop", environment, agent), None, None, *sums_of(turns))


def compared(a, b, mutes=(), kept_seconds=0, **options):
    sides = Selection("a", 0, 0, a), Selection("b", 0, 0, b)
    return comparison_of("release", *sides, Question(**options), mutes, kept_seconds)


def conversations(rng, count, rates, length=4, correlation=0.5):
    """Return turns. Conversations have `length` of them on average, and any two of one have that correlation."""
    turns, copied = [], correlation**0.5
    for _ in range(count):
        session, shared = rng.getrandbits(60) + 1, {name: rng.random() < rate for name, rate in rates.items()}
        while True:
            own = {name: shared[name] if rng.random() < copied else rng.random() < rates[name] for name in rates}
            turns.append(turn(session, own))
            if rng.random() < 1 / length:
                break
    return turns


def share_worse(runs, counts, rates=(0.95, 0.95), polls=1, **shape):
    """Return how often B is ever called worse, over 12 rows. Its conversations arrive in `polls` equal parts."""
    rng, worse = random.Random(1), 0
    for _ in range(runs):
        a, b = [period(conversations(rng, counts[0], OTHERS | {"grounding": rates[0]}, **shape))], []
        for _ in range(polls):
            b.append(period(conversations(rng, counts[1] // polls, OTHERS | {"grounding": rates[1]}, **shape)))
            if compared(a, b).verdict == "worse":
                worse += 1
                break
    return worse / runs


if __name__ == "__main__":
    shapes = {
        "single turns": {"length": 1},
        "4 turns, correlation 0.5": {},
        "10 identical": {"length": 10, "correlation": 1},
    }
    for name, shape in shapes.items():
        for counts in [(20, 20), (500, 20), (200, 200)]:
            print(f"equal, {name}, {counts}: {share_worse(300, counts, **shape):.1%}", flush=True)
    print(f"equal, 20 polls: {share_worse(200, (500, 400), polls=20):.1%}", flush=True)
    for name, shape in list(shapes.items())[:2]:
        for counts in [(100, 100), (200, 200), (400, 400), (800, 800)]:
            print(f"95% to 85%, {name}, {counts}: {share_worse(100, counts, (0.95, 0.85), **shape):.0%}", flush=True)
