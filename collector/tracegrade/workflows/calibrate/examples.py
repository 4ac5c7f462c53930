"""Labelled invocations, and those that the store holds."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tracegrade.assembly.sessions import Sessions
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.reviews import Reviews
from tracegrade.text import counted
from tracegrade_evals import Invocation, Reference


@dataclass(frozen=True, slots=True)
class Example:
    """An invocation with a label of good or bad. `line` is its place in the file, if it came from one."""

    invocation: Invocation
    bad: bool
    reference: Reference | None = None
    line: int | None = None
    note: str | None = None


def stored_examples(database: Database, warn: Callable[[str], None]) -> list[Example]:
    """Return the reviewed invocations. Corrections are not used as references, as they would reveal the label."""
    reviews, invocations = Reviews(database).labelled(), Invocations(database)
    records, sessions = invocations.with_ids(sorted(reviews)), Sessions(invocations)
    if gone := len(reviews) - len(records):
        warn(f"Passed over {counted(gone, 'label')} whose invocation is no longer stored.")
    return [
        Example(sessions.restore(record), reviews[key].label == "bad", record.reference, note=reviews[key].note)
        for key, record in records.items()
    ]


def at_most(limit: int | None, examples: Sequence[Example]) -> Sequence[Example]:
    """Return up to `limit` examples, drawn at random because files are often sorted by label."""
    if limit is None or limit >= len(examples):
        return examples
    return [examples[index] for index in sorted(random.Random(0).sample(range(len(examples)), limit))]


def conversations_of(examples: Sequence[Example]) -> list[int]:
    """Number the conversations. An invocation with neither session nor trace is one of its own."""
    numbers: dict[object, int] = {}
    keys = (
        (each.invocation.service, each.invocation.session_id or each.invocation.trace_id or index)
        for index, each in enumerate(examples)
    )
    return [numbers.setdefault(key, len(numbers)) for key in keys]
