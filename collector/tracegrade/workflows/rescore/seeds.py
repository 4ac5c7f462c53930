"""Collects each agent's latest history, from which the detectors learn their baselines anew."""

from __future__ import annotations

import msgspec

from tracegrade.assembly.observation import observation_of
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.score_queue import Observation
from tracegrade.workflows.rescore.regrading import Regraded

_MAX_PER_AGENT = 10_000
_MAX_TOTAL = 200_000
_DECODER = msgspec.msgpack.Decoder(Observation)


class Seeds:
    """Each agent's latest observations, kept encoded and capped so that memory stays bounded."""

    def __init__(self, max_agents: int) -> None:
        self._max_agents, self._max_each = max_agents, _MAX_PER_AGENT
        self._encoded: dict[AgentKey, list[bytes]] = {}

    @property
    def agents(self) -> int:
        return len(self._encoded)

    @property
    def invocations(self) -> int:
        return sum(map(len, self._encoded.values()))

    def add(self, regraded: Regraded, mutes: MuteSet) -> None:
        """Add an invocation. They must come newest first."""
        record = regraded.stored
        observation = mutes.versioned(
            observation_of(record, mutes.applied(record.invocation, regraded.results), first=True)
        )
        if observation.agent_key not in self._encoded:
            if self.agents >= self._max_agents:
                return
            self._encoded[observation.agent_key] = []
            self._max_each = min(_MAX_PER_AGENT, _MAX_TOTAL // self.agents)
            for history in self._encoded.values():
                del history[self._max_each :]
        if len(history := self._encoded[observation.agent_key]) < self._max_each:
            history.append(msgspec.msgpack.encode(observation))

    def post(self, database: Database) -> None:
        for history in self._encoded.values():
            message = score_queue.Seed(sorted(map(_DECODER.decode, reversed(history)), key=lambda each: each.at))
            with database.writing() as connection:
                score_queue.post(connection, message)
