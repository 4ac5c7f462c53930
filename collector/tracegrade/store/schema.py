"""The tables as they are after the last migration."""

from __future__ import annotations

import hashlib
from functools import lru_cache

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
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("needs_earlier", sa.Boolean, nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("service", sa.Text),
    sa.Column("environment", sa.Text),
    sa.Column("agent", sa.Text),
    sa.Column("version", sa.Text),
    sa.Column("verdicts", sa.Text, nullable=False),
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.Index("invocations_by_start", "started_at"),
    sa.Index("invocations_by_service", "service_key", "started_at"),
    sa.Index("invocations_by_failure", "failed", "started_at"),
    sa.Index("invocations_by_session", "session_key", "started_at"),
)


def key_of(data: bytes) -> int:
    """Return a digest that fits a BIGINT."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


@lru_cache(maxsize=1024)
def service_key(service: str | None) -> int:
    return key_of((service or "").encode(errors="replace"))


def session_key(service: str | None, session_id: str) -> int:
    return key_of(f"{service_key(service)}:{session_id}".encode(errors="replace"))
