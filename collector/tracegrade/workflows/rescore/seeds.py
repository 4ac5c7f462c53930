"""Collects each agent's latest history, from which the detectors learn their baselines anew."""

from __future__ import annotations

import msgspec

from tracegrade.assembly.observation import observation_of
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.score_queue import Observation
from tracegrade.workflows.rescore.regrading import Regraded

_MOST_PER_AGENT = 10_000
_MOST_IN_ALL = 200_000
_DECODER = msgspec.msgpack.Decoder(Observation)


class Seeds:
    def __init__(self, most_agents: int) -> None:
        self._most_agents, self._most_each = most_agents, _MOST_PER_AGENT
        self._encoded: dict[AgentKey, list[bytes]] = {}

    @property
    def agents(self) -> int:
        return len(self._encoded)

    @property
    def invocations(self) -> int:
        return sum(map(len, self._encoded.values()))

    def add(self, regraded: Regraded) -> None:
        """Call with the newest first."""
        record = regraded.stored
        observation = observation_of(record.invocation, record.received_at, regraded.results, first=True)
        if observation.agent_key not in self._encoded:
            if self.agents >= self._most_agents:
                return
            self._encoded[observation.agent_key] = []
            self._most_each = min(_MOST_PER_AGENT, _MOST_IN_ALL // self.agents)
            for history in self._encoded.values():
                del history[self._most_each :]
        if len(history := self._encoded[observation.agent_key]) < self._most_each:
            history.append(msgspec.msgpack.encode(observation))

    def post(self, database: Database) -> None:
        for history in self._encoded.values():
            message = score_queue.Seed(sorted(map(_DECODER.decode, reversed(history)), key=lambda each: each.at))
            with database.writing() as connection:
                score_queue.post(connection, message)
