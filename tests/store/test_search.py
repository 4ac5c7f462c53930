from datetime import UTC, datetime

import pytest

from tests.support.otlp import trace_id
from tests.support.pipeline import Pipeline
from tests.support.turns import quote, turn
from tracegrade.errors import InputError
from tracegrade.store.filter import Filter
from tracegrade.store.reviews import Review, Reviews
from tracegrade.store.search import search

AWKWARD = "100%_'; DROP TABLE parts; --\0é"


def test_filters_match_exactly_and_take_text_as_text(database):
    pipeline = Pipeline(database, evaluators={"Grounding": {"type": "grounding", "ignore": ["number"]}})
    pipeline.send(quote("good", session="s") + quote("bad", "$95", later=1, service_version="2"))
    pipeline.send(quote("odd", later=2, service_name=AWKWARD, service_version=AWKWARD))
    pipeline.send(quote("nameless", later=3, service_name="unknown_service:python"))
    pipeline.wait()
    names = {trace_id(name): name for name in ("good", "bad", "odd", "nameless")}

    def found(**wanted):
        return [names[record.invocation.trace_id] for record in pipeline.records(**wanted)]

    assert found(service="support") == ["good", "bad"]
    assert found(service=AWKWARD) == found(version=AWKWARD) == ["odd"]
    assert found(service="%") == found(evaluator="%") == found(evaluator="ground") == []
    assert found(service="unknown") == ["nameless"]
    assert found(version="unknown") == ["good", "nameless"]
    assert found(outcome="fail") == found(evaluator="grounding", outcome="fail") == ["bad"]
    assert found(evaluator="Grounding", outcome="fail") == found(evaluator="tool_loops", outcome="fail") == []
    assert found(trace_id=trace_id("bad").upper()) == ["bad"]
    assert found(service="support", session_id="s") == ["good"]


@pytest.mark.parametrize("wanted", [Filter(), Filter(since="1970-01-02")])
def test_pages_cover_every_invocation_once_newest_first_even_when_times_tie(database, wanted):
    pipeline = Pipeline(database, default_evaluators=False)
    pipeline.send([span for number in range(11) for span in quote(number, later=number // 4)])
    everything = pipeline.wait()
    seen, cursor = [], None
    for _ in range(4):
        page = search(database, wanted, 3, cursor)
        seen, cursor = seen + page.records, page.next_cursor
    assert (seen, cursor) == (everything[::-1], None)


@pytest.mark.parametrize("cursor", ["nonsense", "1_zz", f"{10**30}_{'0' * 48}"])
def test_a_made_up_cursor_is_refused(database, cursor):
    with pytest.raises(InputError, match="next_cursor"):
        search(database, Filter(), 3, cursor)


def test_content_comes_back_as_it_was_sent(database):
    args = {"big": 2**80, "text": "a\0b 😀", "nested": [{"x": None}, 1.5]}
    pipeline = Pipeline(database)
    pipeline.send(turn("a", "\0नमस्ते", [("t", args, [])]))
    [record] = pipeline.wait()
    assert (record.invocation.user_text, record.invocation.tool_calls[0].args) == ("\0नमस्ते", args)


def test_tools_times_text_and_reviews_can_be_searched(database):
    pipeline = Pipeline(database)
    pipeline.send(turn("a", 'Die "Straße"', [("find|it", {"city": "OSLO"}, [])]))
    pipeline.now += 1.1234567
    pipeline.send(quote("b", "$95", later=100))
    arrived = datetime.fromtimestamp(pipeline.now, UTC)
    first, second = (record.invocation for record in pipeline.wait())
    Reviews(database).save(second.id, Review(label="bad"))

    def found(**wanted):
        return [record.invocation for record in pipeline.records(**wanted)]

    assert found(tool="find|it") == found(text="oslo") == found(text='"STRASSE"') == found(review="none") == [first]
    assert found(until=arrived.isoformat()) == [first]
    assert found(since=arrived) == found(review="bad") == found(review="any") == [second]
    assert found(text="appears in no tool result") == [second]
    assert found(tool="find") == found(text="final_response") == found(review="good") == found(until="5000w") == []


def test_a_search_for_text_that_runs_out_of_time_can_be_continued(database, monkeypatch):
    monkeypatch.setattr("tracegrade.store.search._SEARCH_SECONDS", 0)
    pipeline = Pipeline(database, default_evaluators=False)
    pipeline.send(quote("old", "$95") + quote("b", later=1) + quote("c", later=2))
    oldest, _, newest = pipeline.wait()
    page = search(database, Filter(text="$95"), 5)
    assert (page.records, page.searched_to) == ([], newest.invocation.started_at)
    assert search(database, Filter(text="$95"), 5, page.next_cursor, seconds=60).records == [oldest]
