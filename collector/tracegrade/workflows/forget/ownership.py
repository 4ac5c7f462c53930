"""Works out which traces are a user's or a conversation's, whether they are graded yet or not."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from tracegrade.assembly import rebuild
from tracegrade.assembly.dialects.model import session_of
from tracegrade.assembly.user import user_named_in
from tracegrade.ingest.otlp.chunks import read_logs, read_spans
from tracegrade.store.conditions import service_keys_for, session_keys_for
from tracegrade.store.database import Database
from tracegrade.store.inbox import Inbox
from tracegrade.store.indexing import index_all
from tracegrade.store.owners import Owned, turns_of_sessions, turns_of_users, turns_where, ungraded_parts_holding
from tracegrade.store.schema import session_key_in
from tracegrade.store.spellings import id_spellings, keyless_spellings, masked_alike
from tracegrade_evals.safety import is_masked, without_keys


@dataclass
class Belongings:
    """What is to be erased."""

    traces: set[bytes] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)
    """Of the user and the sessions, as typed and as stored."""
    was_masked: bool = False
    """Some were found by a masked id, so the key at hand is one that the service has used."""
    shared: set[str] = field(default_factory=set)
    """The user's sessions in which other users have turns too. Those turns stay."""


def of_session(database: Database, session_id: str, service: str | None) -> Belongings:
    ids = id_spellings(database, session_id)
    # Spans are read before invocations, so that a trace that is graded meanwhile is among one or the other.
    waiting = [turn for turn in _ungraded(database, ids, service) if turn.session_id in ids]
    turns = [*waiting, *turns_of_sessions(database, session_keys_for(database, session_id, service))]
    was_masked = any(turn.session_id in ids[1:] for turn in turns)
    return Belongings({turn.trace_id for turn in turns}, {session_id, *ids}, was_masked)


def of_user(database: Database, user_id: str, service: str | None) -> Belongings:
    """Find the user's turns, and the turns of their conversations that name no user."""
    index_all(database)
    ids = id_spellings(database, user_id)
    turns = [turn for turn in _ungraded(database, ids, service) if turn.user_id in ids]
    turns += [turn for turn in turns_of_users(database, ids) if _is_in(turn, service)]
    sessions = {session_key_in(turn.service_key, turn.session_id): turn.session_id for turn in turns if turn.session_id}
    found = Belongings({turn.trace_id for turn in turns}, {user_id, *ids, *sessions.values()})
    found.was_masked = any(turn.user_id in ids[1:] for turn in turns)
    for turn in (*_ungraded(database, sessions.values(), service), *turns_of_sessions(database, sessions)):
        if turn.session_id and session_key_in(turn.service_key, turn.session_id) in sessions:
            if turn.user_id is None:
                found.traces.add(turn.trace_id)
            elif turn.trace_id not in found.traces and turn.user_id not in ids:
                found.shared.add(turn.session_id)
    return found


def masked_lookalikes(database: Database, name: str, typed: str, service: str | None) -> set[str]:
    """Return the masked values of `user_id` or `session_id` that may be this id under a key that is not at hand."""
    if is_masked(typed):
        return set()
    index_all(database)
    keyless = keyless_spellings(typed)
    starts = [start for each in keyless for start in re.findall(r"\[[a-z_]+[0-9][a-z]*", each)]  # Up to the hash.
    turns = (*_ungraded(database, starts, service), *turns_where(database, masked_alike(database, name, typed)))
    values = {getattr(turn, name) for turn in turns if _is_in(turn, service)}
    return {value for value in values if value and without_keys(value) in keyless}


def may_be_chance(lookalike: str) -> bool:
    """Say whether a placeholder has a keyed hash but no ending. Its short check fits many ids by chance."""
    return re.search(r"_[0-9][a-z]{10,}\]", lookalike) is not None


def _is_in(turn: Owned, service: str | None) -> bool:
    return not service or turn.service_key in service_keys_for(service)


def _ungraded(database: Database, texts: Collection[str], service: str | None) -> Iterator[Owned]:
    """Yield the turns in the kept spans that hold one of the texts, and what spans outside any turn name."""
    needles = {form.encode(errors="replace") for text in texts for form in (text, json.dumps(text)[1:-1])}
    numbers = [int(text) for text in texts if re.fullmatch(r"-?[0-9]{1,19}", text)]
    needles |= {AnyValue(int_value=number).SerializeToString() for number in numbers if abs(number) < 2**63}
    for key in ungraded_parts_holding(database, needles) if needles else ():
        if _is_in(Owned(*key, None, None), service):
            contents = Inbox(database, 0, 0).read([key])[key]
            spans = read_spans(contents.spans())
            try:
                turns = [each.invocation for each in rebuild(spans, read_logs(contents.logs())).invocations]
            except Exception:  # A part that was set aside may be one that cannot be assembled.
                turns = []
            yield from (Owned(*key, turn.session_id, turn.user_id) for turn in turns)
            if not any(turn.user_id for turn in turns):
                for span in spans:
                    yield Owned(*key, session_of(span), user_named_in(span.attributes) or user_named_in(span.resource))
