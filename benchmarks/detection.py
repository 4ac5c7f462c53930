"""Simulates the detectors, beside a fixed threshold: python -m benchmarks.detection [PART ...]

A month at 500 invocations a second is 1.3 billion, too many to simulate one by one. The `busy` part takes it from
both ends: a month of time with the traffic thinned, which spends the month's whole false-alarm budget, and
some minutes at the full rate, where small drops show. The monthly bound itself comes from the method.
"""

from __future__ import annotations

import argparse
import copy
import math
import random
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from tests.support.mixed_traffic import EASY, HARD, cycle_at
from tests.support.simulated_agent import DAY, SimulatedAgent
from tracegrade.regression import Detector
from tracegrade.regression.detector.moments import Batch, Stratum
from tracegrade.regression.detector.series import Parameters, Series
from tracegrade.store.regression_records import Measure
from tracegrade.store.score_queue import Observation, Scored

HISTORY, RUNS = 5000, 41
RATES = (0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 1, 1)
AGENT_BUDGET = Parameters(min_drop=0.02, false_alarms_per_second=1 / (60 * DAY), one_time_budget=0.05)


class FixedThreshold:
    """Alarms when the last 500 scores are 5 points under a rate that it is told."""

    def __init__(self, rate: float) -> None:
        self._min_passes, self._window, self._total = round(500 * (rate - 0.05)), deque[float](), 0.0

    def observe(self, score: float) -> bool:
        self._window.append(score)
        self._total += score - (self._window.popleft() if len(self._window) > 500 else 0)
        return len(self._window) == 500 and self._total < self._min_passes


Method = Callable[[float], Detector | FixedThreshold]
METHODS: dict[str, Method] = {"detector": lambda _: Detector(), "fixed threshold": FixedThreshold}


def verdicts(rng: random.Random, rates: Iterable[float]) -> Iterator[float]:
    return (float(rng.random() < rate) for rate in rates)


def median(delays: Iterable[float | None]) -> float:
    return statistics.median(math.inf if delay is None else delay for delay in delays)


def delay(method: Method, seed: int, before: float, after: list[float]) -> int | None:
    rng, test = random.Random(seed), method(before)
    for score in verdicts(rng, [before] * HISTORY):
        test.observe(score)
    return next((count for count, score in enumerate(verdicts(rng, after), 1) if test.observe(score)), None)


def false_alarms(method: Method, rate: float, count: int) -> int:
    rng, test, alarms = random.Random(1), method(rate), 0
    for _ in range(count):
        if test.observe(float(rng.random() < rate)):
            test, alarms = method(rate), alarms + 1
    return alarms


def streams() -> None:
    changes = {f"{old} to {new}": (old, [new] * 10_000) for old, new in ((0.99, 0.95), (0.9, 0.8), (0.9, 0.5))}
    changes["0.9 sliding to 0.8 over 10,000"] = (0.9, [0.9 - step / 100_000 for step in range(10_000)])
    for name, method in METHODS.items():
        for rate in (0.9, 0.7):
            print(f"{name}: {false_alarms(method, rate, 1_000_000)} false alarms in a million scores at {rate}")
        for change, (before, after) in changes.items():
            print(f"{name}: {change} in {median(delay(method, seed, before, after) for seed in range(RUNS))} scores")


def full_turns(agent: SimulatedAgent, count: int, fall: float = 0.0) -> list[Observation]:
    """Nine scores and behaviour, in conversations of three turns. Quality swings by a point either way each day."""
    rng, turns = agent.random, []
    for index in range(count):
        if index % 3 == 0:
            session = rng.getrandbits(63)
        swing = math.sin(2 * math.pi * agent.now / DAY)
        scores = [agent.verdict(rate + 0.01 * swing - fall, f"check{k}") for k, rate in enumerate(RATES)]
        grade = rng.betavariate(6, 2)
        scores.append(Scored("grade", "1", grade, grade >= 0.5))
        tools = tuple(tool for tool, rate in (("find", 0.9), ("verify", 0.5), ("refund", 0.1)) if rng.random() < rate)
        tokens = int(rng.lognormvariate(7 + 0.1 * swing, 1))
        turns.append(agent.turn(*scores, session=session, tools=tools, steps=1 + 2 * len(tools), tokens=tokens))
    return turns


def busy() -> None:
    agent, sent = SimulatedAgent(gap=0.002, batch=300), 0
    start = agent.now
    for hour in range(30 * 24):
        count = int(300 * (1 + 0.8 * math.cos(2 * math.pi * hour / 24)))
        agent.now, sent = start + 3600 * hour, sent + count
        agent.send(full_turns(agent, count))
    print(f"30 days thinned to {sent} invocations: {len(agent.drops)} false alarms")
    for fall in (0.015, 0.03):
        agent = SimulatedAgent(gap=0.002, batch=500)
        agent.run(150_000, 0.9)
        found = agent.run(150_000, 0.9 - fall)
        print(f"500 a second, 5 minutes at 0.9 and 5 at {0.9 - fall}: {f'{found / 500} s' if found else 'no alarm'}")


def quiet_days(agent: SimulatedAgent, days: int, rate: float, length: int) -> Iterator[int | None]:
    for _ in range(days):
        first = agent.random.getrandbits(62)
        yield agent.send([agent.turn(agent.verdict(rate), session=first + index // length) for index in range(50)])
        agent.now += DAY / 2


def quiet() -> None:
    for length in (1, 3):
        delays, alarms = [], 0
        for seed in range(RUNS):
            agent = SimulatedAgent(seed, gap=DAY / 100, batch=1)
            list(quiet_days(agent, 2, 0.9, length))
            days = enumerate(quiet_days(agent, 10, 0.5, length))
            delays.append(next((50 * day + found for day, found in days if found), None))
        for seed in range(6):
            agent = SimulatedAgent(seed, gap=DAY / 100, batch=1)
            list(quiet_days(agent, 60, 0.9, length))
            alarms += len(agent.drops)
        print(
            f"50 a day, {length} to a conversation: 0.9 to 0.5 in {median(delays)} scores, "
            f"{delays.count(None)} of {RUNS} missed; {alarms} false alarms in 12 months"
        )


def canary() -> None:
    delays, named = [], 0
    for seed in range(RUNS):
        agent = SimulatedAgent(seed)
        agent.run(HISTORY, 0.9)
        delays.append(agent.send(agent.canary(5000, 0.9, 0.7)))
        named += any(drop.release == "v2" for drop in agent.drops.values())
    print(f"a 10% canary at 0.7 beside 0.9: found in {median(delays)} invocations, named in {named} of {RUNS}")


class CyclicAgent:
    """One evaluator's pass rate under `cycle_at`, sent to its series in batches so that millions cost seconds.

    The series has the whole agent's false-alarm budget. Requests come already sorted into their six kinds.
    """

    def __init__(self, seed: int, per_day: int) -> None:
        self.random, self.per_day, self.now = random.Random(seed), per_day, (20_000.0 + 2 * seed) * DAY
        self.series, self.pages = Series(measure=Measure.PASS_RATE), 0

    def run(self, seconds: float, fall: float = 0.0) -> int | None:
        """Send traffic for that long. With a fall, stop at a page and return how many invocations it took."""
        end, sent, step = self.now + seconds, 0, min(600, 80 * DAY / self.per_day)
        while self.now < end:
            self.now += step
            load, hard, level = cycle_at(self.now)
            if count := int(self.per_day * step / DAY * load + self.random.random()):
                sent, was_active = sent + count, self.series.regression is not None
                self.series.observe(self._batch(count, hard, level - fall), {}, AGENT_BUDGET)
                paged = self.series.regression is not None and not was_active
                self.pages += paged
                if paged and fall:
                    return sent
        return None

    def _batch(self, count: int, hard: float, level: float) -> Batch:
        draw, counts = self.random.random, [[0, 0] for _ in range(6)]
        for _ in range(count):
            topic = draw() < hard
            counts[3 * topic + int(3 * draw())][draw() < (HARD if topic else EASY) + level] += 1

        def batch(failed: int, passed: int) -> Batch:
            return Batch({0.0: failed, 1.0: passed}, failed + passed, self.now)

        whole = batch(*map(sum, zip(*counts, strict=True)))
        whole.kinds = {Stratum(kind // 3, kind): batch(*own) for kind, own in enumerate(counts) if any(own)}
        return whole


def cycles(sizes: Iterable[tuple[int, int]] = ((50, 4), (2000, 4), (100_000, 1))) -> None:
    for per_day, seeds in sizes:
        agents = [CyclicAgent(seed, per_day) for seed in range(seeds)]
        for agent in agents:
            agent.run(56 * DAY)
        print(f"{per_day} a day, 8 weeks of cycles: {[agent.pages for agent in agents]} false pages", flush=True)
        for name, hour in (("peak", 12), ("trough", 0)):
            delays = []
            for seed, agent in enumerate(copy.deepcopy(each) for each in agents * (8 // seeds)):
                agent.random.seed(100 + seed)
                agent.run(3600 * hour)
                delays.append(agent.run(60 * DAY if per_day == 50 else DAY, 0.1))
            print(f"  10 points from the {name}: {median(delays)} invocations, {delays.count(None)} of 8 missed")


def cost() -> None:
    agent = SimulatedAgent(gap=0.002)
    agent.send(full_turns(agent, 5000))
    batches = [full_turns(agent, 250) for _ in range(80)]
    start = time.process_time()
    for batch in batches:
        agent.monitor.observe(batch)
    each = (time.process_time() - start) / 20_000
    print(f"{each * 1e6:.0f} µs an invocation; {len(agent.monitor.state())} bytes of state")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streams, busy, quiet, canary, cycles, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    chosen = parser.parse_args().part or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for part in chosen:
        parts[part]()
