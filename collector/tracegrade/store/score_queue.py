"""The queue from grading to the regression detectors.

A message is written in the transaction of the results that it reports, and deleted in the one that stores its effect.
"""

from __future__ import annotations

from collections.abc import Sequence, Set

import msgspec
import sqlalchemy as sa

from tracegrade.store.compression import pack, unpack
from tracegrade.store.database import Database
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.schema import feed

_MAX_MESSAGES_PER_READ = 200
_WAITING = sa.select(sa.func.sum(feed.c.size))


class Scored(msgspec.Struct, array_like=True, gc=False):
    """One evaluator's score. Like `Behaviour` and `Observation`, it is stored by position."""

    evaluator: str
    version: str
    """Scores of different versions are not comparable."""
    score: float
    passed: bool


class Behaviour(msgspec.Struct, array_like=True, gc=False):
    """What an agent did in one invocation."""

    tools: tuple[str, ...]
    """The distinct tools called."""
    steps: int
    """Model calls and tool calls."""
    tokens: int | None
    seconds: float | None = None
    was_unfinished: int = 0
    """How many observations had reported it as unfinished before its last spans came."""
    cost: float | None = None
    """In US dollars. None unless every model call has a price."""
    prices: str | None = None
    """Their version. Costs under different versions are not comparable."""


class Request(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What the user asked, as far as sorting it into a kind needs."""

    words: tuple[str, ...]
    follow_up: bool = False
    """True for a short reply, whose words are mostly those of the request that it follows."""


class OutcomeChange(msgspec.Struct, array_like=True, gc=False):
    """What an invocation's new results add to the rollups' counts of whole turns."""

    graded: int
    """1 when it gets its first score."""
    clean: int
    """1 when it becomes a graded turn with no failure, and -1 when it stops being one."""
    added: tuple[FailureKind, ...] = ()
    removed: tuple[FailureKind, ...] = ()


class Observation(msgspec.Struct, array_like=True, gc=False):
    """What the detectors read of one invocation."""

    at: float
    """The time that it is filed under. Live observations come roughly in this order."""
    agent_key: AgentKey
    session: int | None
    """Equal for the turns of one conversation."""
    release: str | None
    scores: tuple[Scored, ...]
    behaviour: Behaviour | None = None
    """None when this only adds scores to an invocation that was observed before."""
    unfinished: tuple[str, ...] | None = None
    """Set for a turn whose spans stopped before it was whole: the tools that it had called. It has no `behaviour`."""
    request: Request | None = None
    """None when the trace does not hold the user's words."""
    user: int | None = None
    """Equal for the turns of one user."""
    repeat: int | None = None
    """Equal for the turns in which one user, or an unknown one, asked the same thing."""
    backfill: bool = False
    """It is history, for the rollups only."""
    id: str | None = None
    """The invocation's."""
    dropped_tools: tuple[str, ...] = ()
    """Set by the monitor, when it fails `usual_tools`."""
    withdrawn: tuple[Scored, ...] = ()
    """Scores reported earlier that `scores` replace. The rollups take them back."""
    model: str | None = None
    change: OutcomeChange | None = None
    topic: int | None = None
    """Of its request. The monitor sets it."""

    @property
    def late(self) -> bool:
        """Whether it only adds scores to a turn that was observed before, perhaps days before."""
        return self.behaviour is None and self.unfinished is None


class Observed(msgspec.Struct, tag="observed"):
    """Live observations, to be tested."""

    observations: Sequence[Observation]


class Seed(msgspec.Struct, tag="seed"):
    """History, oldest first, from which to learn baselines anew. All of one agent's must be in one message."""

    observations: Sequence[Observation]


class Accept(msgspec.Struct, tag="accept"):
    """A request to end a regression and take its level as the baseline."""

    regression_id: str


class UndoAccept(msgspec.Struct, tag="undo_accept"):
    """A request to restore an accepted regression and the baseline from before."""

    regression_id: str


Message = Observed | Seed | Accept | UndoAccept
_DECODER = msgspec.msgpack.Decoder(Message)


def post(connection: sa.Connection, message: Message) -> None:
    size = 1 if isinstance(message, Accept | UndoAccept) else len(message.observations)
    connection.execute(feed.insert(), {"size": size, "body": pack(msgspec.msgpack.encode(message))})


def unread(database: Database) -> dict[int, Message]:
    """Return the oldest messages by id. PostgreSQL commits out of id order, so there is no position to keep."""
    query = sa.select(feed.c.id, feed.c.body).order_by(feed.c.id).limit(_MAX_MESSAGES_PER_READ)
    with database.reading() as connection:
        return {number: _DECODER.decode(unpack(body)) for number, body in connection.execute(query).all()}


def discard(connection: sa.Connection, ids: Sequence[int]) -> None:
    connection.execute(feed.delete().where(feed.c.id.in_(ids)))


def erase_requests(connection: sa.Connection, invocation_ids: Set[str | None]) -> None:
    """Take the users' words out of these invocations' waiting observations. Their scores still count."""
    for number in connection.scalars(sa.select(feed.c.id)).all():
        body = connection.scalar(sa.select(feed.c.body).where(feed.c.id == number))
        message = _DECODER.decode(unpack(body)) if body else None
        observations = message.observations if isinstance(message, Observed | Seed) else ()
        if own := [each for each in observations if each.id in invocation_ids]:
            for each in own:
                each.request = None
            connection.execute(
                feed.update().where(feed.c.id == number), {"body": pack(msgspec.msgpack.encode(message))}
            )


def waiting(database: Database) -> int:
    with database.reading() as connection:
        return int(connection.execute(_WAITING).scalar() or 0)
