"""`forget --user-id`, and ids that masking changed."""

import time

import pytest
from click.testing import CliRunner

from tests.store.test_conversations import record, save
from tests.support.fleet import Sent
from tests.support.pipeline import Pipeline
from tracegrade.cli import main
from tracegrade.ingest.sanitizer import Sanitizer
from tracegrade.store.review_queues import ReviewQueue, ReviewQueues
from tracegrade.store.reviews import Review, Reviews

CARD, KEY = "4111111111111111", "a key that is long enough"


@pytest.fixture
def forget(store_url):
    return lambda *args: CliRunner().invoke(main, ["forget", "--store", store_url, *args])


def send(pipeline, *turns):
    pipeline.send([span for name, fields in turns for span in Sent(name, time.time(), **fields).spans()])


def test_a_user_goes_with_their_conversations_graded_or_not(database, forget):
    pipeline = Pipeline(database)
    send(
        pipeline,
        ("named", {"user": "ann", "session": "one"}),
        ("unnamed", {"session": "one"}),
        ("alone", {"user": "ann", "service": "sales"}),
        ("before signing in", {"session": "two"}),
        ("kept, in her conversation", {"user": "bo", "session": "one"}),
        ("kept, in another service", {"session": "one", "service": "sales"}),
    )
    stored = pipeline.wait()
    for each in stored:
        Reviews(database).save(each.invocation.id, Review(label="bad"))
    queue = ReviewQueues(database).add(ReviewQueue((), {"attribute": ["user.id=ann"]}, "/"))
    send(
        pipeline,
        ("waiting", {"user": "ann", "session": "two"}),
        ("waiting unnamed", {"session": "one"}),
        ("kept, waiting", {"user": "anna", "session": "three"}),
    )
    done = forget("--user-id", "ann")
    assert (done.exit_code, done.stdout) == (0, "Erased 6 traces and 4 invocations.\n")
    assert "kept in these conversations: 'one'" in done.stderr
    left = {(each.invocation.service, each.invocation.user_id) for each in pipeline.wait()}
    assert left == {("support", "bo"), ("sales", None), ("support", "anna")}
    assert (len(Reviews(database).labelled()), ReviewQueues(database).get(queue)) == (2, None)


@pytest.mark.parametrize(("typed", "graded"), [(CARD, True), ("536-90-4399", True), ("ann@corp.io", False)])
def test_a_masked_id_is_found_with_the_key_and_never_passed_over_without(database, forget, monkeypatch, typed, graded):
    pipeline = Pipeline(database, mask=["card", "national_id", "email"])
    prepare = Sanitizer(pipeline.config, KEY.encode()).prepare
    monkeypatch.setattr("tests.support.pipeline.pack_chunk", lambda chunk, at: prepare([chunk], at, None)[0])
    send(pipeline, ("hers", {"user": typed, "session": typed, "tenant": typed}), ("other", {"user": "bo"}))
    monkeypatch.setenv("TRACEGRADE_MASK_KEY", KEY)
    if graded:
        pipeline.wait()
        [hers] = pipeline.records(user_id=typed, session_id=typed, attribute=f"tenant={typed}")
        assert hers.invocation.user_id.startswith("[")
    monkeypatch.delenv("TRACEGRADE_MASK_KEY")
    for flag in ("--user-id", "--session-id"):
        refused = forget(flag, typed)
        assert (refused.exit_code, refused.stdout, "TRACEGRADE_MASK_KEY" in refused.stderr) == (1, "", True)
    monkeypatch.setenv("TRACEGRADE_MASK_KEY", KEY)
    assert forget("--user-id", typed).stdout.startswith("Erased 1 trace")
    assert [each.invocation.user_id for each in pipeline.wait()] == ["bo"]


def test_a_released_record_names_its_user_among_its_attributes(database, forget):
    save(database, [record(0, attributes={"enduser.id": 77}), record(1, attributes={"order": 77})])
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE invocations SET attributes = NULL, user_key = NULL")
    assert forget("--user-id", "77").stdout == "Erased 1 trace and 1 invocation.\n"
    assert [each.invocation.attributes for each in Pipeline(database).records()] == [{"order": 77}]
