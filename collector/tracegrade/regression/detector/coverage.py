"""Notices when an evaluator applies to far more of a kind's requests than it used to.

That is the agent's doing, as when a release begins to refund without first asking who the customer is. The kind's
few earlier scores then say nothing of these, so the change must pass neither for a changed mix nor for a new kind.
Requests are counted by topic, as a single kind often has too few.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

import msgspec

from tracegrade.regression.kinds import MAX_KINDS

_MIN_REQUESTS = 10
# Scores count as extra beyond this many times the usual share.
_HEADROOM = 2
_EXTRA_TO_NOTICE, _MAX_EXTRA = 3.0, 8.0


class _Counts(msgspec.Struct, array_like=True, gc=False):
    """One topic's requests and scores. Stored by position."""

    requests: int = 0
    scores: int = 0
    extra: float = 0.0
    """A CUSUM of the scores beyond the usual share."""


class Coverage(msgspec.Struct, omit_defaults=True):
    """How many of each topic's requests one evaluator has scored."""

    topics: dict[int, _Counts] = {}

    def allow(self, topic: int, shift: float | None) -> float | None:
        """Return a topic's shift, or zero if it is scored far more than it was, or is new only to this evaluator."""
        own = self.topics.get(topic)
        if own and (own.extra >= _EXTRA_TO_NOTICE or (shift is None and own.requests - own.scores >= _MIN_REQUESTS)):
            return 0.0
        return shift

    def count(self, requests: Mapping[int, int], scores: Mapping[int, int], *, learn: bool) -> None:
        """Take the counts of some turns, by topic."""
        for topic, count in requests.items():
            own, scored = self.topics.get(topic) or self.topics.setdefault(topic, _Counts()), scores.get(topic, 0)
            if own.requests >= _MIN_REQUESTS and (own.extra or _HEADROOM * own.scores < own.requests):
                usual = count * (own.scores + 0.5) / own.requests
                own.extra = min(_MAX_EXTRA, max(0.0, own.extra + scored - _HEADROOM * usual))
            if learn:
                own.requests, own.scores = own.requests + count, own.scores + scored

    def keep(self, known: Container[int]) -> None:
        if len(self.topics) > MAX_KINDS + 1:
            self.topics = {topic: own for topic, own in self.topics.items() if topic in known}
