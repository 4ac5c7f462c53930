"""The tables as they are after the last migration."""

from __future__ import annotations

import hashlib
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# One service's part of one trace: the unit of work. `wake_at` is when its state next needs attention.
parts = sa.Table(
    "parts",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("service_key", sa.BigInteger, primary_key=True),
    sa.Column("state", sa.SmallInteger, nullable=False),
    sa.Column("wake_at", sa.Double, nullable=False),
    sa.Column("first_at", sa.Double, nullable=False),
    sa.Column("last_at", sa.Double, nullable=False),
    sa.Column("has_root", sa.Boolean, nullable=False),
    sa.Column("has_agent", sa.Boolean, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("spans", sa.Integer, nullable=False, server_default="0"),
    sa.Column("cut", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("lease", sa.BigInteger),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Index("parts_by_wake", "state", "wake_at"),
    sqlite_with_rowid=False,
)

# What one request held of one part, compressed. The digest makes a second delivery a no-op.
chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("service_key", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.BigInteger, primary_key=True),
    sa.Column("is_logs", sa.Boolean, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# The lone model calls of each part, as digests. `key` stands for the response's id or, failing that, its token counts.
responses = sa.Table(
    "responses",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("service_key", sa.BigInteger, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    *(
        sa.Column(name, sa.BigInteger, nullable=False)
        for name in ("key", "id_key", "usage_key", "scope_key", "started_at", "ended_at")
    ),
    sa.Column("alone", sa.Boolean, nullable=False),
    sa.Index("responses_by_key", "key", "ended_at"),
    sqlite_with_rowid=False,
)

# The other model calls: those of one batch, service and instrumentation, packed, with the period that they span.
response_batches = sa.Table(
    "response_batches",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("service_key", "scope_key", "since", "until")),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("response_batches_by_time", "service_key", "until"),
    sa.Index("response_batches_by_expiry", "expires_at"),
)

# `record` is the whole invocation with its results. The other columns exist to find it.
invocations = sa.Table(
    "invocations",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("span_id", sa.LargeBinary, primary_key=True),
    sa.Column("service_key", sa.BigInteger, nullable=False),
    sa.Column("session_key", sa.BigInteger),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("backfill_at", sa.Double),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("needs_earlier", sa.Boolean, nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("service", sa.Text),
    sa.Column("environment", sa.Text),
    sa.Column("agent", sa.Text),
    sa.Column("version", sa.Text),
    sa.Column("verdicts", sa.Text, nullable=False),
    sa.Column("tools", sa.Text, nullable=False),
    sa.Column("record", sa.LargeBinary, nullable=False),
    # These are `search_columns`. Until a row from before version 0.2.0 is indexed, its `attributes` is NULL.
    sa.Column("user_key", sa.BigInteger),
    *(sa.Column(name, sa.Text) for name in ("release", "model", "failures", "attributes")),
    # The kind of request, which the leader sets once it has read the turn.
    sa.Column("topic", sa.Integer),
    # What later turns read in place of a large one. They are made when first needed, and dropped when it changes.
    *(sa.Column(name, sa.LargeBinary) for name in ("abridged", "digest")),
    sa.Index("invocations_by_start", "started_at"),
    sa.Index("invocations_by_service", "service_key", "started_at"),
    sa.Index("invocations_by_failure", "failed", "started_at"),
    sa.Index("invocations_by_session", "session_key", "started_at"),
    sa.Index("invocations_by_arrival", "service_key", "received_at"),
)
# As `Record.filed_at`.
filed_at = sa.func.coalesce(invocations.c.backfill_at, invocations.c.received_at)
sa.Index("invocations_by_time", filed_at)
sa.Index("invocations_by_service_time", invocations.c.service_key, filed_at)


def _partial_index(name: str, condition: sa.ColumnElement[bool], *columns: sa.ColumnElement[Any]) -> None:
    sa.Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


_partial_index(
    "invocations_by_user", invocations.c.user_key.is_not(None), invocations.c.user_key, invocations.c.started_at
)
_partial_index("invocations_to_index", invocations.c.attributes.is_(None), invocations.c.started_at)

# SQLite also has `invocations_failed`, with the columns of `FailedTurn`, as it would read past each record to reach
# them. PostgreSQL keeps large records apart, and allows no index entry that long.

reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("span_id", sa.LargeBinary, primary_key=True),
    sa.Column("label", sa.Text),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# The invocations that a reviewer steps through, in order.
review_queues = sa.Table(
    "review_queues",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("opened_at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# Scores from outside that are not yet in their invocation's record. `tried` is set once one has found none.
scores = sa.Table(
    "scores",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("target", sa.BigInteger, nullable=False),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("given_at", "received_at", "due_at")),
    sa.Column("tried", sa.Boolean, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("scores_by_target", "target"),
    sa.Index("scores_by_due", "due_at"),
    sa.Index("scores_by_arrival", "tried", "received_at"),
)

# The names of outside scores that the config does not list. Their number is limited.
score_names = sa.Table(
    "score_names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("seen_at", sa.Double, nullable=False),
)

# A mute is in force while it is `added`, by the page or the API, or `configured`. `applied` says that the stored
# invocations are in line with that.
mutes = sa.Table(
    "mutes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    *(sa.Column(name, sa.Boolean, nullable=False) for name in ("added", "configured", "applied")),
    sa.Column("changed_at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# Leader leases: each row is a task that one process at a time does for all replicas.
duties = sa.Table(
    "duties",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("holder", sa.BigInteger, nullable=False),
    sa.Column("until", sa.Double, nullable=False),
)

# The score queue: messages that the detectors have yet to read. `size` counts the observations in one.
feed = sa.Table(
    "feed",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# One agent's detectors. `standing` is their status, which other processes read.
monitors = sa.Table(
    "monitors",
    metadata,
    sa.Column("subject_key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("standing", sa.LargeBinary, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
)

regressions = sa.Table(
    "regressions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("service_key", sa.BigInteger, nullable=False),
    sa.Column("active", sa.Boolean, nullable=False),
    sa.Column("detected_at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("regressions_by_state", "active", "detected_at"),
)

# The sums over an hour or a day, for one release and model of an agent.
rollups = sa.Table(
    "rollups",
    metadata,
    sa.Column("seconds", sa.Integer, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("series_key", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.Text) for name in ("service", "environment", "agent", "release", "model")),
    sa.Column("sums", sa.LargeBinary, nullable=False),
    sa.Column("groups", sa.LargeBinary),
)

# One slow evaluator's work on one invocation. Nobody may claim it before `free_at`.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("trace_id", sa.LargeBinary, primary_key=True),
    sa.Column("span_id", sa.LargeBinary, primary_key=True),
    sa.Column("evaluator", sa.Text, primary_key=True),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("trigger", sa.Text, nullable=False),
    sa.Column("for_conversation", sa.Boolean, nullable=False),
    sa.Column("done", sa.Boolean, nullable=False),
    sa.Column("counted", sa.Boolean, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("free_at", sa.Double, nullable=False),
    sa.Column("lease", sa.BigInteger),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Index("jobs_by_due", "done", "due_at"),
)

# The judge's tokens, by days since 1970.
spending = sa.Table(
    "spending",
    metadata,
    sa.Column("day", sa.Integer, primary_key=True),
    sa.Column("account", sa.BigInteger, primary_key=True),
    sa.Column("tokens", sa.BigInteger, nullable=False),
)


def key_of(data: bytes) -> int:
    """Return a digest that fits a BIGINT."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


@lru_cache(maxsize=64)
def service_key(service: str | None) -> int:
    return key_of((service or "").encode(errors="replace"))


@lru_cache(maxsize=512)  # Grading a batch asks for each of its sessions several times.
def session_key(service: str | None, session_id: str) -> int:
    return session_key_in(service_key(service), session_id)


def session_key_in(service: int, session_id: str) -> int:
    return key_of(f"{service}:{session_id}".encode(errors="replace"))
