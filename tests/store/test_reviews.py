from tests.support.otlp import in_trace
from tests.support.pipeline import IDLE, Pipeline
from tests.support.spans import agent, chat, says, user
from tracegrade.store.reviews import ExpectedCall, Review, Reviews

REVIEW = Review(label="bad", note="a\0b", expected_tool_calls=(ExpectedCall("get_price", {"id": 2**70}),))


def test_a_review_follows_its_invocation_when_a_late_root_changes_the_id(database):
    pipeline, reviews = Pipeline(database), Reviews(database)
    root, *rest = in_trace("a", [agent(1), agent(2, 1, "inner"), chat(3, 2, [user("Hi")], [says("Hello.")])])
    pipeline.send(rest)
    [early] = pipeline.wait(IDLE)
    reviews.save(early.invocation.id, REVIEW)
    pipeline.send([root])
    [whole] = pipeline.wait()
    assert whole.invocation.id != early.invocation.id
    assert reviews.labelled() == reviews.of([whole.invocation.id]) == {whole.invocation.id: REVIEW}
    reviews.save(whole.invocation.id, None)
    assert reviews.labelled() == {}
