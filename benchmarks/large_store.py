"""Fills a store with many invocations quickly, by grading a few and copying them under other names and times."""

from __future__ import annotations

import dataclasses
import random
import tempfile
from contextlib import closing
from datetime import UTC, datetime

from msgspec.structs import replace

from benchmarks.loads import prose
from tests.support.fleet import fill, fleet
from tracegrade.assembly.observation import observation_of
from tracegrade.assembly.outcomes import take_change
from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.migrate import open_store
from tracegrade.store.record import Record, RolledUp

DAYS = 14
_BATCH = 2000


def fill_large(database: Database, now: float, invocations: int = 200_000, agents: int = 50) -> None:
    """`service-N` has five agents. Each changes release every five days, and model with its last release."""
    rng, templates = random.Random(0), _templates(now)
    texts = [prose(rng, 120) for _ in range(500)]
    reader, store = ScoreQueueReader(database, Config(), lambda: now), Invocations(database)
    for first in range(0, invocations, _BATCH):
        records = []
        for number in range(first, min(first + _BATCH, invocations)):
            age = DAYS * DAY * (1 - number / invocations)
            records.append(_copy(rng.choice(templates), number, now - age, int(age / DAY / 5), agents, rng, texts))
        observations = [observation_of(each, each.results, first=True) for each in records]
        for observation, record in zip(observations, records, strict=True):
            observation.change = take_change(record)
        with database.writing() as connection:
            store.save(connection, list(map(row_of, records)))
            score_queue.post(connection, score_queue.Observed(observations))
        reader.step()
    reader.release_lease()


def _templates(now: float) -> list[Record]:
    with tempfile.TemporaryDirectory() as folder, closing(open_store(f"sqlite:///{folder}/store.db")) as database:
        return fill(database, fleet(now, conversations=10)).records()


def _copy(
    template: Record, number: int, at: float, releases_ago: int, agents: int, rng: random.Random, texts: list[str]
) -> Record:
    conversation, turn = number // 3, template.invocation
    agent, ids, started = conversation % agents, rng.randbytes(24).hex(), datetime.fromtimestamp(at, UTC)
    invocation = dataclasses.replace(
        turn,
        id=ids,
        trace_id=ids[:32],
        span_id=ids[32:],
        service=f"service-{agent // 5}",
        agent=f"agent-{agent}",
        version=f"{3 - releases_ago}.0",
        model="gpt-4o-mini" if releases_ago else "gpt-4o",
        session_id=f"conversation-{conversation}",
        user_id=f"user-{conversation % 4999}",
        started_at=started,
        ended_at=started + (turn.ended_at - turn.started_at),
        context=tuple(rng.sample(texts, 3)),
        attributes={**turn.attributes, "order": number},
    )
    return replace(template, invocation=invocation, received_at=at, rolled_up=RolledUp())
