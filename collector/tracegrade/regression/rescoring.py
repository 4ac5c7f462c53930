"""What the monitors need to know of the configured evaluators, and the rescoring of stored traffic with them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from tracegrade.assembly.observation import observation_of
from tracegrade.config.model import Retention, Where
from tracegrade.durations import DAY
from tracegrade.heartbeat import heartbeat
from tracegrade.regression.detector.conversion import Pair, Rescored
from tracegrade.regression.detector.moments import Stratum
from tracegrade.regression.detector.watch_monitor import WatchMonitor
from tracegrade.store.agent_invocations import AgentInvocations
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.mute_set import MuteSet, split_version
from tracegrade.store.record import Record, decode
from tracegrade.store.record_rows import light, stored_with_ids
from tracegrade.store.regression_records import AgentKey, AgentStatus
from tracegrade.store.score_queue import Observation, Scored
from tracegrade.text import UNKNOWN
from tracegrade_evals import Result

_HEALTHY_SAMPLE, _AFFECTED_SAMPLE = 600, 300
_FEW_SCORES = 50
# These keep a step well inside the leader's lease.
_SECONDS_PER_SAMPLE, _SECONDS_PER_STEP = 2.0, 2.0
_LATEST_INVOCATIONS = 200


class Mutes(Protocol):
    """Reads the stored mutes."""

    def in_force(self) -> MuteSet: ...

    def with_ids(self, ids: Collection[str]) -> MuteSet: ...


class _Graded(NamedTuple):
    """A record's results under the old and the new version."""

    record: Record
    old: Sequence[Result]
    new: Sequence[Result]


class Evaluators(Protocol):
    """The configured evaluators. Grading implements this, as regression detection may not import it."""

    @property
    def versions(self) -> Mapping[str, str]:
        """The version of each, by name."""

    @property
    def policies(self) -> Collection[str]:
        """The names of those that state a rule, which is expected to hold."""

    @property
    def mutes(self) -> Mutes: ...

    def scopes(self, name: str) -> Sequence[Where]:
        """Return the kinds of traffic that it grades. There are none if it is off."""

    def can_rescore(self, name: str) -> bool:
        """Say whether it is cheap to run."""

    def rescore(self, record: Record) -> Sequence[Result]:
        """Grade a stored invocation with those that are cheap to run."""


class Rescoring:
    """Grades samples of stored traffic again, for one step of the monitors. Each invocation is graded once."""

    def __init__(self, database: Database, evaluators: Evaluators, retention: Retention) -> None:
        self._database, self._evaluators = database, evaluators
        # Older traffic may have lost its passes or its failures, and would be a biased sample.
        days = {retention.days_for(failed=failed) for failed in (False, True)}
        self._max_age = min(days) * DAY if len(days) > 1 else math.inf
        self._graded: dict[str, tuple[Record, Sequence[Result]]] = {}
        self._spent = 0.0

    @property
    def out_of_time(self) -> bool:
        return self._spent > _SECONDS_PER_STEP

    def samples(
        self,
        status: AgentStatus,
        name: str,
        watch: WatchMonitor,
        version: str,
        kind_of: Callable[[Observation], Stratum],
    ) -> Rescored:
        """Rescore, as `version`, the latest invocations from before the watch's regression, and the latest since."""
        (old, old_ids), (new, new_ids) = split_version(watch.versions[0].name or ""), split_version(version)
        rescore = self._evaluators.can_rescore(name)
        if not rescore and old != new:
            return Rescored()
        before, after = map(self._evaluators.mutes.with_ids, (old_ids, new_ids))
        since, onset = (max(each, status.seen_at - self._max_age) for each in (watch.level_since, watch.onset))

        def pairs(start: float, end: float, limit: int) -> list[Pair]:
            ids = self._choose(status.agent_key, name, start, end, limit) if start < end else []
            graded = [
                _Graded(
                    record, before.applied(record.invocation, record.results), after.applied(record.invocation, now)
                )
                for record, now in (self._grade(ids) if rescore else self._stored(ids, name, new))
            ]
            return _pairs(graded, name, old, kind_of)

        # A lifted mute may have hidden a regression, which a sample from its time would make the baseline.
        muted_at = min((watch.muted_at.get(each, math.inf) for each in old_ids - new_ids), default=math.inf)
        healthy = pairs(since, muted_at, _HEALTHY_SAMPLE) if muted_at < onset else []
        if sum(pair.new is not None for pair in healthy) < _FEW_SCORES:
            healthy = pairs(since, onset, _HEALTHY_SAMPLE)
        return Rescored(healthy, pairs(onset, math.inf, _AFFECTED_SAMPLE))

    def _stored(self, ids: Sequence[str], name: str, version: str) -> list[tuple[Record, Sequence[Result]]]:
        """Return the invocations with their stored results, which are enough when only the mutes have changed."""
        began = time.monotonic()
        records = Invocations(self._database).light_with_ids(ids).values()
        self._spent += time.monotonic() - began
        return [
            (record, [each for each in record.results if (each.evaluator, each.version) == (name, version)])
            for record in records
            if record.counted_whole
        ]

    def _choose(self, agent_key: AgentKey, name: str, start: float, end: float, limit: int) -> list[str]:
        stored, edges = AgentInvocations(self._database, agent_key), (start, end)
        ids = [each for each, _ in stored.newest_ids(edges, None)][:limit]
        scored = [each for each, _ in stored.newest_ids(edges, name)][:limit]
        if len(set(ids).intersection(scored)) < _FEW_SCORES:  # It seldom applies, so look further back for it.
            ids = list(dict.fromkeys(scored + ids))[:limit]
        return ids

    def _grade(self, ids: Sequence[str]) -> list[tuple[Record, Sequence[Result]]]:
        began = time.monotonic()
        for stored in stored_with_ids(self._database, [each for each in ids if each not in self._graded]):
            if time.monotonic() - began > _SECONDS_PER_SAMPLE:
                break
            if (record := decode(stored)).counted_whole:
                heartbeat()
                self._graded[record.invocation.id or ""] = light(stored), self._evaluators.rescore(record)
        self._spent += time.monotonic() - began
        return [self._graded[each] for each in ids if each in self._graded]


def is_switched_off(database: Database, evaluators: Evaluators, agent_key: AgentKey, name: str) -> bool:
    """Say whether the config no longer has the evaluator grade this agent's traffic."""
    labels = {"service": agent_key.service, "environment": agent_key.environment, "agent": agent_key.agent}
    scopes = [
        where
        for where in evaluators.scopes(name)
        if all(getattr(where, key) is None or (own or UNKNOWN) in getattr(where, key) for key, own in labels.items())
    ]
    if not scopes or any(not (where.version or where.model or where.attributes) for where in scopes):
        return not scopes
    # The other conditions are on each invocation. An attribute may be rare, so try what it last graded too.
    stored = AgentInvocations(database, agent_key)
    records = stored.records(-math.inf, math.inf, _LATEST_INVOCATIONS, latest=True)
    if any(where.matches(record.invocation) for record in records for where in scopes):
        return False
    ids = [each for each, _ in stored.newest_ids((-math.inf, math.inf), name)][:_FEW_SCORES]
    graded = Invocations(database).light_with_ids(ids).values()
    still_chosen = [where for where in scopes if any(where.matches(record.invocation) for record in graded)]
    if graded and not still_chosen:
        return True
    # It would still grade the same traffic, so it is off only if that version or model no longer serves.
    serving = [where.model_copy(update={"attributes": {}}) for where in scopes]
    return len(records) == _LATEST_INVOCATIONS and not any(
        where.matches(record.invocation) for record in records for where in serving
    )


def _pairs(
    graded: Sequence[_Graded],
    name: str,
    old: str,
    kind_of: Callable[[Observation], Stratum],
) -> list[Pair]:
    pairs, comparable = [], []
    for record, stored, results in graded:
        observation = observation_of(record, stored, first=False)
        rescored = observation_of(record, results, first=False)
        scores = _find(observation.scores, name), _find(rescored.scores, name)
        pair = Pair(observation.release, *scores, kind_of(observation))
        pairs.append(pair)
        if all((result.version or "") == old for result in record.results if result.evaluator == name):
            comparable.append(pair)
    # After two changes in a row, few stored scores are of the version that the baseline is in.
    if len(comparable) >= min(_FEW_SCORES, len(pairs) / 2):
        return comparable
    return [pair._replace(old=None) for pair in pairs]


def _find(scores: Sequence[Scored], name: str) -> Scored | None:
    return next((each for each in scores if each.evaluator == name), None)
