"""Simulated traffic of several kinds of request, whose mix and quality can follow the day and the week."""

import math

from tests.support.simulated_agent import DAY, SimulatedAgent
from tracegrade.assembly.request_words import words_of
from tracegrade.store.score_queue import Request

GREETINGS = ("", "Hey! ", "Good evening. ", "I hope you can help. ")
REQUESTS = {
    "parcel": ("where is parcel {}?", "has parcel {} left yet?", "track my parcel {}"),
    "contract": ("why did clause {} of my contract change?", "can I end contract {} early?"),
    "password": ("reset the password of account {}",),
}
EASY, HARD = 0.94, 0.7


def cycle_at(at):
    """Return the load, the share of hard requests, and what is added to every pass rate. Noon is busiest and best.

    At night and at weekends hard requests grow from 15% to 65%. Beyond that, every kind swings 4 points either way
    each day and loses 4 at weekends.
    """
    noon, weekend = -math.cos(2 * math.pi * at / DAY), (at // DAY + 3) % 7 >= 5
    return 1 + 0.6 * noon, 0.3 - 0.15 * noon + 0.2 * weekend, 0.04 * noon - 0.04 * weekend


class MixedAgent(SimulatedAgent):
    def __init__(self, seed=1, requests=REQUESTS, greetings=GREETINGS, **details):
        super().__init__(seed, **details)
        self.requests = {
            kind: [Request(words_of(greeting + text.format(1))) for greeting in greetings for text in texts]
            for kind, texts in requests.items()
        }

    def asked(self, kind, rate, **details):
        turn = self.turn(self.verdict(rate), **details)
        turn.request = self.random.choice(self.requests[kind])
        return turn

    def mix(self, release="v1", **kinds):
        """Send each kind's (count, pass rate), shuffled. Return how many were sent before a new drop, if any."""
        picks = [(kind, rate) for kind, (count, rate) in kinds.items() for _ in range(count)]
        self.random.shuffle(picks)
        return self.send([self.asked(kind, rate, release=release) for kind, rate in picks])

    @property
    def pages(self):
        return [drop for (name, _), drop in self.drops.items() if not name.startswith("behaviour:")]

    def live(self, hours, per_day, fall=0.0, release="v1", *, until_paged=False):
        """Send hours of traffic that follows `cycle_at`. Return how many invocations that was."""
        sent, pages = 0, len(self.pages)
        for _ in range(hours * 6):
            start = self.now
            load, hard, level = cycle_at(start)
            count = int(per_day / 144 * load + self.random.random())
            self.gap, turns = 600 / max(1, count), []
            for _ in range(count):
                kind, rate = ("contract", HARD) if self.random.random() < hard else ("parcel", EASY)
                turns.append(self.asked(kind, rate + level - fall, release=release))
            found, self.now = self.send(turns), start + 600
            if until_paged and len(self.pages) > pages:
                return sent + found
            sent += count
        return None if until_paged else sent
