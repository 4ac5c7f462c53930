"""Conversations and the filters that find turns, against what was sent."""

import random
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.store.test_released_stores import restore
from tracegrade.service.web.pages.list_page import listing
from tracegrade.store import counting, search
from tracegrade.store.conversations import conversations, find_conversations
from tracegrade.store.filter import Filter
from tracegrade.store.indexing import index_some, unindexed
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.migrate import open_store
from tracegrade.store.record import Record
from tracegrade.store.review_queues import matching_ids
from tracegrade.store.schema import invocations
from tracegrade.store.search_columns import column_text
from tracegrade.store.text_search import TextSearch
from tracegrade_evals import Invocation, Outcome, Result

NOW = time.time()


def record(number, failed=False, **fields):
    key, at = f"{number + 1:032x}{1:016x}", datetime.fromtimestamp(NOW - 5000 + number // 2, UTC)
    turn = Invocation(id=key, trace_id=key[:32], span_id=key[32:], started_at=at, **fields)
    result = Result("check", Outcome.FAIL, 0) if failed else Result("check", Outcome.PASS, 1)
    return Record(invocation=turn, results=(result,), received_at=NOW)


def save(database, records):
    with database.writing() as connection:
        Invocations(database).save(connection, list(map(row_of, records)))
    return records


@pytest.mark.parametrize("seconds", [0, 60])
def test_each_conversation_is_listed_once_at_its_latest_match(database, seconds):
    rng = random.Random(seconds)

    def any_turn(number):
        session = rng.choice([None, "long", "long", f"s{rng.randrange(30)}"])
        words = rng.choice(["lamp", "fee", "fee"])
        return record(number, rng.random() < 0.2, service=rng.choice("ab"), session_id=session, user_text=words)

    sent = save(database, list(map(any_turn, range(600 if seconds else 60))))
    for wanted, matches in (
        (Filter(), lambda each: True),
        (Filter(outcome="fail", since="1h"), lambda each: each.results[0].failed),
        (Filter(text="LAMP"), lambda each: each.invocation.user_text == "lamp"),
    ):
        listed, cursor = [], None
        while cursor or not listed:
            found = find_conversations(database, wanted, 7, cursor, seconds)
            listed, cursor = listed + conversations(database, found.keys, ()), found.next_cursor
        turns = [each.invocation for each in reversed(sent) if matches(each) and each.invocation.session_id]
        assert [(c.service, c.session_id) for c in listed] == list({(t.service, t.session_id): 0 for t in turns})
    for each in listed:
        own = [r for r in sent if (r.invocation.service, r.invocation.session_id) == (each.service, each.session_id)]
        failed = sum(r.results[0].failed for r in own)
        assert (each.turns, each.failed_turns, each.failed_evaluators.get("check", 0)) == (len(own), failed, failed)
        assert (each.opening, each.last_turn_failed) == (own[0].invocation.user_text, own[-1].results[0].failed)


def test_models_and_attributes_are_found_as_people_type_them(database):
    models = ["gpt-4o", "GPT-4o-2024-08-06", "openai/gpt-4o", "gpt-4o-mini", "gpt-4o-mini-2024-07-18", "x_gpt-4o"]
    attributes = [{"n": 3, "on": True}, {"n": 3.0, "on": False}, {"n": "1.10", "a=b": "c=d"}, {}, {}, {}]
    sent = save(database, [record(n, model=models[n], attributes=attributes[n]) for n in range(6)])

    def found(**wanted):
        return [sent.index(each) for each in search.scan(database, Filter(**wanted))]

    assert [found(model=each) for each in ("gpt-4o", "gpt-4o-mini", "gpt_4o", "%")] == [[0, 1, 2], [3, 4], [], []]
    assert found(model='"gpt-4o"') == [0]
    assert [found(attribute=each) for each in ("n=3", "n=3.0", "n=1.1", "a=b=c=d")] == [[0, 1], [0, 1], [], [2]]
    assert found(attribute=["n=3", "on=True"]) == found(attribute="on=true") == [0]


@pytest.mark.parametrize("name", ["long" * 100, "nul\0"])
def test_a_service_is_found_as_it_was_sent_and_as_links_spell_it(database, name):
    [own, _] = save(database, [record(0, service=name), record(1, service="other")])
    for spelling in (name, column_text(name)):
        assert list(search.scan(database, Filter(service=spelling))) == [own]


def test_partial_turns_have_a_total_unless_older_rows_do_not_say(database):
    save(database, [record(n, partial=n % 3 == 0) for n in range(180)])
    assert [str(listing(database, Filter(partial=each), None, None).total) for each in (True, False)] == ["60", "120"]
    with database.writing() as connection:
        connection.execute(invocations.update().values(attributes=None))
    assert counting.count(database, Filter(partial=True)) is None
    assert len(list(search.scan(database, Filter(partial=True)))) == 60


def test_the_quick_look_at_a_record_misses_no_text():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices("aSßſİıKkéÉΣςж—ﬁ ", k=6))
        assert TextSearch(text.casefold()[rng.randrange(4) :]).may_be_in(text.encode())


def test_a_search_that_goes_on_keeps_what_it_found(database, monkeypatch):
    sent = save(database, [record(n, user_text="lamp" if n % 5 == 0 else "fee") for n in range(20)])
    expected = [each.invocation.id for each in sent[15::-5]]
    monkeypatch.setattr(search, "_SEARCH_SECONDS", 0)
    wanted = Filter(text="lamp")
    pages = [listing(database, wanted, None, None)]
    while pages[-1].onward:
        pages.append(listing(database, wanted, None, None, pages[-1].onward))
    assert (pages[-1].ids, str(pages[-1].total), pages[9].progress) == (expected, "4", counting.Progress(10, 20))
    assert matching_ids(database, wanted, None) == (tuple(expected), None)


def test_a_page_ends_at_its_budget_and_a_list_keeps_little(database, monkeypatch):
    noise = random.Random(0).randbytes(50_000).hex()
    sent = save(database, [record(n, user_text=noise, context=(noise,)) for n in range(5)])
    monkeypatch.setattr(search, "_PAGE_BYTES", 300_000)
    assert search.search(database, Filter(), 50).records == sent[:2:-1]
    assert list(search.scan(database, Filter())) == sent
    listed = listing(database, Filter(), None, None).records
    assert [(len(each.invocation.user_text), each.invocation.context) for each in listed] == [(2000, ())] * 5


def test_a_released_store_is_indexed_newest_first_and_scans_miss_nothing(store_url, tmp_path, monkeypatch):
    restore("0005", store_url, tmp_path)
    monkeypatch.setattr("tracegrade.store.indexing._BYTES_PER_STEP", 5000)
    with closing(open_store(store_url)) as database:
        stored, wanted = list(search.scan(database, Filter())), Filter(attribute="service.version=1.1")
        assert (unindexed(database), index_some(database)) == (len(stored), True)
        indexed = search.search(database, Filter(model="model"), 500).records
        assert 0 < len(indexed) == len(stored) - unindexed(database) < 20
        assert indexed[-1].invocation.started_at >= stored[-len(indexed)].invocation.started_at
        expected = [each for each in stored if each.invocation.version == "1.1"]
        assert list(search.scan(database, wanted)) == expected != []
        assert (unindexed(database), list(search.scan(database, Filter()))) == (0, stored)
