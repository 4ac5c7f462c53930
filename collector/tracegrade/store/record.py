"""An invocation as it is stored: compressed JSON. Fields may be added, with defaults, but never renamed."""

from __future__ import annotations

from typing import Literal

import msgspec

from tracegrade.store.compression import pack, unpack
from tracegrade.store.failure_kinds import FailureKind, kinds_in
from tracegrade.store.schema import key_of
from tracegrade_evals import Invocation, Reference, Result, Turn
from tracegrade_evals.faults import Fault

Mark = Literal["right", "wrong"]


def split_id(invocation_id: str | None) -> tuple[bytes, bytes]:
    """Return the trace id and span id. Raises ValueError for anything that is not an invocation's id."""
    raw = bytes.fromhex(invocation_id or "")
    if len(raw) != 24:
        raise ValueError("an invocation's id is 48 hex digits")
    return raw[:16], raw[16:]


def verdict_key(result: Result) -> str:
    """Identify what an evaluator said. A mark holds only while it says the same, in whatever version."""
    graded = result.as_graded
    said = f"{graded.evaluator}\0{graded.outcome}\0{graded.code}\0{graded.reason}"
    return f"{key_of(said.encode(errors='replace')) % 2**64:x}"


class CountedFailure(msgspec.Struct, frozen=True, array_like=True):
    """A failure that went into the rollups."""

    score: float
    dismissed: bool
    """They now hold it as a pass."""


class RolledUp(msgspec.Struct, frozen=True, array_like=True):
    """How the rollups count the turn as a whole."""

    graded: bool = False
    failures: tuple[FailureKind, ...] = ()

    @property
    def clean(self) -> bool:
        return self.graded and not self.failures


class Saves(msgspec.Struct, frozen=True, omit_defaults=True):
    """What `rescore --save` changed on an invocation, so that it can be shown and undone."""

    reference: Reference | None = None
    """The one from before the first save."""
    replaced: tuple[Result, ...] = ()
    """Oldest first."""
    added: tuple[str, ...] = ()
    """The evaluators that had no result."""


class Rating(msgspec.Struct, frozen=True, omit_defaults=True):
    """One rater's score from outside, mapped to 0 to 1."""

    name: str
    rater: int
    """A digest of the sender's `id`."""
    value: float
    at: float
    """When it was given. A rater's latest stands."""
    comment: str | None = None
    sent_as: int = 0
    """A digest of all that the sender named, by which a changed score finds the turn that holds the old one."""


class Record(msgspec.Struct, kw_only=True, omit_defaults=True, dict=True):
    """An invocation with its results, and what is needed to grade and count it only once."""

    invocation: Invocation
    """Its `history` holds only the turns that are not stored as invocations themselves."""
    results: tuple[Result, ...] = ()
    unscored: str | None = None
    """Why no result has a score."""
    pending: tuple[str, ...] = ()
    """Slow evaluators, and aggregates of them, whose results are yet to come."""
    reference: Reference | None = None
    """What the test case that it matched expects."""
    stored_turns: int = 0
    """How many earlier turns came from the store."""
    stored_revisions: int = 0
    """The sum of those turns' revisions, which shows when one of them has changed."""
    resent_positions: tuple[int, ...] = ()
    """Where the turns of `invocation.history` stand in the whole history."""
    counted: dict[str, bool] = {}
    """The evaluators whose result went into the rates, and whether that result was a score."""
    counted_failures: dict[str, CountedFailure] | None = None
    """Those of `counted` that failed then, whatever regrading has said since. None if that was not recorded."""
    rolled_up: RolledUp | None = None
    """None if it was counted before version 0.2.0, when the rollups did not count whole turns."""
    marks: dict[str, Mark] = {}
    """What a reviewer said of its verdicts, by `verdict_key`."""
    counted_whole: bool = False
    """The invocation itself went into the rates, which it does not while it is partial."""
    former_ids: tuple[str, ...] = ()
    """Ids it had before late data changed its outermost span."""
    received_at: float = 0.0
    """When its part began to arrive."""
    revision: int = 0
    """A random number, drawn anew when what was said or done in this turn changes."""
    needs_earlier: bool = False
    """Only the store knows its earlier turns, so it is graded again if one of them comes late."""
    backfill_at: float | None = None
    """When it began, if it came as backfill. Backfill reaches neither the detectors nor the live metrics."""
    ratings: tuple[Rating, ...] = ()
    """Scores from outside. Those of one name are combined into one of `results`."""
    revised: tuple[str, ...] = ()
    """The names of the outside scores whose reversed verdict has reached the detectors."""
    saves: Saves | None = None
    prices: str | None = None
    """The version of the prices that gave its cost."""

    @property
    def replaced(self) -> tuple[Result, ...]:
        """The results that `rescore` has replaced, oldest first."""
        return tuple(each for each in self.saves.replaced if each not in self.as_graded) if self.saves else ()

    @property
    def as_graded(self) -> tuple[Result, ...]:
        """The results with no failure dismissed."""
        return tuple(each.as_graded for each in self.results)

    @property
    def standing_marks(self) -> dict[str, Mark]:
        """The marks on the verdicts that it has now, by evaluator."""
        keys = {each.evaluator: verdict_key(each) for each in self.results} if self.marks else {}
        return {name: self.marks[key] for name, key in keys.items() if key in self.marks}

    def kinds_in(self, failure: Result) -> dict[FailureKind, Fault]:
        """Return the kinds of one of its failures, worked out once for both the rollups and the search columns."""
        known: dict[str, tuple[Result, dict[FailureKind, Fault]]] = vars(self).setdefault("_kinds", {})
        if failure.evaluator not in known or known[failure.evaluator][0] is not failure:
            known[failure.evaluator] = failure, kinds_in(self.invocation, failure)
        return known[failure.evaluator][1]

    def with_results(self, results: tuple[Result, ...]) -> Record:
        """Return a copy with these results, which keeps those that they replace."""
        saves = self.saves or Saves(self.reference)
        replaced = [each for each in self.as_graded if each not in results and each not in saves.replaced]
        known = {*saves.added, *(each.evaluator for each in self.results)}
        added = [each.evaluator for each in results if each.evaluator not in known]
        saves = Saves(saves.reference, (*saves.replaced, *replaced), (*saves.added, *added))
        return msgspec.structs.replace(self, results=results, saves=saves)

    @property
    def rated(self) -> tuple[str, ...]:
        """The names of the results that come from outside."""
        return tuple({each.name: None for each in self.ratings})

    @property
    def filed_at(self) -> float:
        """The time that rollups, detectors and filters go by. For live traffic, no sender's clock affects it."""
        return self.received_at if self.backfill_at is None else self.backfill_at


class Words(msgspec.Struct, frozen=True):
    """What was asked and answered in a stored turn, without the rest of it."""

    user_text: str | None = None
    final_response: str | None = None
    history: tuple[Words, ...] = ()


class _RecordedWords(msgspec.Struct):
    invocation: Words


class _Named(msgspec.Struct):
    id: str | None = None


class _RecordedVerdicts(msgspec.Struct):
    invocation: _Named
    results: tuple[Result, ...] = ()
    pending: tuple[str, ...] = ()


_VERDICTS_DECODER = msgspec.json.Decoder(_RecordedVerdicts)
_WORDS_DECODER = msgspec.json.Decoder(_RecordedWords)
_ENCODER = msgspec.json.Encoder(enc_hook=dict)
_DECODER = msgspec.json.Decoder(Record)


def encode(record: Record) -> bytes:
    return pack(_ENCODER.encode(record))


def size_of(turn: Turn) -> int:
    """Return its bytes before compression."""
    return len(_ENCODER.encode(turn))


def decode_words(data: bytes) -> Words:
    return _WORDS_DECODER.decode(unpack(data)).invocation


def verdicts_only(data: bytes) -> Record:
    """Decode only the id, the results and what is pending, which is quick even for a large record."""
    found = _VERDICTS_DECODER.decode(unpack(data))
    return Record(invocation=Invocation(id=found.invocation.id), results=found.results, pending=found.pending)


def decode(data: bytes) -> Record:
    return _DECODER.decode(unpack(data))


def decode_unpacked(data: bytes) -> Record:
    return _DECODER.decode(data)
