"""An agent that exists only as the observations it would give the detectors, and the monitor that watches it."""

import itertools
import random

from tracegrade.config.model import Regressions
from tracegrade.regression.agent_monitor import AgentMonitor
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.score_queue import Behaviour, Observation, Scored

DAY = 86_400
AGENT_KEY = AgentKey("shop", None, "support")


class SimulatedAgent:
    def __init__(self, seed=1, gap=1.0, batch=100, **settings):
        self.random, self.gap, self.batch = random.Random(seed), gap, batch
        self.settings = Regressions(**settings)
        self.monitor = AgentMonitor(self.settings, None)
        self.now = 20_000.0 * DAY
        self.drops = {}
        """Each drop raised, as first seen, by its watch's name and the time of its detection."""
        self._sessions = itertools.count()

    def verdict(self, rate, evaluator="check", version="1"):
        passed = self.random.random() < rate
        return Scored(evaluator, version, float(passed), passed)

    def turn(self, *scores, release="v1", session=None, tools=(), steps=3, tokens=None):
        self.now += self.gap
        session = next(self._sessions) if session is None else session
        return Observation(self.now, AGENT_KEY, session, release, scores, Behaviour(tools, steps, tokens))

    def turns(self, count, rate, version="1", **details):
        return [self.turn(self.verdict(rate, version=version), **details) for _ in range(count)]

    def canary(self, count, rate, canary_rate, share=0.1):
        picks = (self.random.random() < share for _ in range(count))
        return [self.turn(self.verdict(canary_rate if new else rate), release="v2" if new else "v1") for new in picks]

    def send(self, observations):
        """Return how many had been sent when a new drop was first seen, if one was."""
        first = None
        for start in range(0, len(observations), self.batch):
            self.monitor.observe(observations[start : start + self.batch])
            for watch in self.monitor.watches():
                if watch.drop and (watch.name, watch.drop.detected_at) not in self.drops:
                    self.drops[watch.name, watch.drop.detected_at] = watch.drop
                    first = first or min(len(observations), start + self.batch)
        return first

    def run(self, count, rate, **details):
        return self.send(self.turns(count, rate, **details))

    def restart(self):
        self.monitor = AgentMonitor(self.settings, self.monitor.state())

    def watch(self, name="check"):
        return next(watch for watch in self.monitor.watches() if watch.name == name)
