"""The work on one part of a batch, from its claim to the commit."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from tracegrade.assembly.reconcile import Replacement
from tracegrade.errors import PROGRAMMING_ERRORS, describe_error
from tracegrade.grading.counting import NewlyCounted
from tracegrade.store.abridged_turns import Abridged
from tracegrade.store.inbox import State
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.part_queue import Part
from tracegrade.store.record import Record
from tracegrade.store.responses import Response
from tracegrade.store.score_queue import Observation

log = logging.getLogger(__name__)

_GROUP_TURNS, _GROUP_BYTES = 64, 1 << 20


class PartWork(Struct):
    """What is to be written for one part.

    Work on it inside `with`. If our own code fails there, it would fail the same way again, so the part is set aside.
    """

    part: Part
    state: State = State.SETTLED
    put_back: bool = False
    """It returns to its place in the queue, with nothing written."""
    replacements: list[Replacement] = []
    graded: list[tuple[Record, Sequence[Record]]] = []
    """Each new record, with those that it replaces."""
    abridged: dict[str | None, Abridged] = {}
    """The short forms of those that are large, by id."""
    rows: list[dict[str, Any]] = []
    jobs: list[dict[str, Any]] = []
    obsolete: list[str] = []
    read: dict[str, Record] = {}
    """Its stored invocations, as they were before it was rebuilt."""
    mutes: MuteSet | None = None
    """Those that it was graded under."""
    dependants: list[str] = []
    new_ids: dict[str, str] = {}
    counted: list[NewlyCounted] = []
    observations: list[Observation] = []
    unreadable: int = 0
    too_late: int = 0
    responses: list[Response] = []
    copies: list[str] = []
    """Stored invocations, of any trace, that only repeat a model call of another."""
    spans: int = 0
    was_stored: bool = False
    retry_at: float | None = None
    """When to look again at a lone model call that an unfinished turn may hold too."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, PROGRAMMING_ERRORS):
            return False
        log.error("trace %s is set aside: %s", self.part.key[0].hex(), describe_error(error))
        self.state, self.replacements, self.graded = State.SET_ASIDE, [], []
        return True


def is_full(turns: int, size: int) -> bool:
    """Say whether a group that goes through the stages together must end, as all its data is held at once."""
    return turns >= _GROUP_TURNS or size >= _GROUP_BYTES


def in_groups(batch: Sequence[PartWork]) -> Iterator[list[PartWork]]:
    group: list[PartWork] = []
    size = 0
    for work in batch:
        if group and is_full(len(group), size + work.part.size):
            yield group
            group, size = [], 0
        group.append(work)
        size += work.part.size
    yield group
