from concurrent.futures import ThreadPoolExecutor

from tests.support.pipeline import GRACE, Pipeline
from tests.support.turns import quote
from tracegrade.grading.processor import MAX_ATTEMPTS
from tracegrade.metrics.tally import Tally
from tracegrade.store import part_queue
from tracegrade.store.leases import LEASE_SECONDS


def ready(database, count=1):
    pipeline = Pipeline(database)
    pipeline.send([span for number in range(count) for span in quote(number)])
    pipeline.now += GRACE
    return pipeline


def test_workers_that_claim_at_once_never_share_a_part(database, monkeypatch):
    monkeypatch.setattr(part_queue, "BATCH_PARTS", 5)
    pipeline = ready(database, 40)
    with ThreadPoolExecutor(4) as threads:
        claims = list(threads.map(lambda _: pipeline.leases.claim(pipeline.now), range(12)))
    keys = [part.key for claim in claims if claim for part in claim.parts]
    assert len(keys) == len(set(keys)) == 40


def test_two_claims_that_draw_the_same_token_do_not_settle_each_other(database, monkeypatch):
    monkeypatch.setattr(part_queue, "new_token", lambda: 7)
    pipeline = ready(database, 2)
    for claim in [pipeline.leases.claim(pipeline.now, 1) for _ in range(2)]:
        pipeline.processor.commit(claim, pipeline.processor.prepare(claim))
    assert len(pipeline.records()) == 2


def test_a_writer_whose_lease_was_taken_over_writes_and_counts_nothing(database):
    pipeline = ready(database)
    stalled = pipeline.new_processor()
    claim = pipeline.leases.claim(pipeline.now)
    stale = stalled.prepare(claim)
    assert pipeline.wait(LEASE_SECONDS - 1) == []
    taken_over = pipeline.wait(1)
    stale[0].rows[0]["record"] = b"stale"
    assert stalled.commit(claim, stale).counted == []
    assert pipeline.records() == taken_over
    assert len(taken_over) == 1


def test_data_that_arrives_during_a_claim_discards_the_work_on_that_part_alone(database):
    pipeline = ready(database, 2)
    claim = pipeline.leases.claim(pipeline.now)
    batch = pipeline.processor.prepare(claim)
    pipeline.send(quote(0)[:1])
    assert len(pipeline.processor.commit(claim, batch).counted) == 1
    assert len(pipeline.wait()) == 2


def test_a_renewed_lease_holds(database):
    pipeline = ready(database)
    claim = pipeline.leases.claim(pipeline.now)
    pipeline.leases.renew(claim, pipeline.now + LEASE_SECONDS - 1)
    assert pipeline.leases.claim(pipeline.now + LEASE_SECONDS + 1) is None


def test_a_part_that_kills_every_worker_is_retried_alone_and_then_set_aside(database):
    pipeline = ready(database, 3)
    poison = pipeline.leases.claim(pipeline.now).parts[0].key
    crashes = 1
    pipeline.leases.revoke(pipeline.now)
    while claim := pipeline.leases.claim(pipeline.now):
        [part] = claim.parts
        if part.key == poison and part.attempts < MAX_ATTEMPTS:
            crashes += 1
            pipeline.leases.revoke(pipeline.now, claim.lease)
        else:
            pipeline.tallies.append(Tally.of(pipeline.processor.commit(claim, pipeline.processor.prepare(claim))))
    assert (crashes, len(pipeline.records())) == (MAX_ATTEMPTS, 2)
    assert sum(tally.set_aside for tally in pipeline.tallies) == 1
    assert pipeline.leases.backlog(pipeline.now).total == 0


def test_the_backlog_tells_waiting_from_ready_and_leased(database, monkeypatch):
    monkeypatch.setattr(part_queue, "BATCH_PARTS", 1)
    pipeline = ready(database, 3)
    pipeline.send(quote("new"))
    pipeline.leases.claim(pipeline.now)
    assert pipeline.leases.backlog(pipeline.now + 4) == part_queue.Backlog(waiting=1, ready=2, leased=1, lag_seconds=4)


def test_a_worker_is_told_when_work_is_next_due(database):
    pipeline = Pipeline(database)
    assert pipeline.leases.next_due() == float("inf")
    pipeline.send(quote(0))
    assert pipeline.leases.next_due() == pipeline.now + GRACE
    pipeline.now += GRACE
    pipeline.leases.claim(pipeline.now)
    assert pipeline.leases.next_due() == pipeline.now + LEASE_SECONDS
    pipeline.wait(LEASE_SECONDS)
    assert pipeline.leases.next_due() == float("inf")


def test_a_claim_says_whether_it_left_ready_parts_behind(database):
    pipeline = ready(database, 3)
    assert not pipeline.leases.claim(pipeline.now, 2).exhaustive
    assert pipeline.leases.claim(pipeline.now, 2).exhaustive
    assert not pipeline.leases.claim(pipeline.now + LEASE_SECONDS).exhaustive


def test_a_request_that_is_partly_a_second_delivery_wakes_only_its_new_parts(database):
    pipeline = ready(database)
    pipeline.wait(0)
    pipeline.send([*quote(0), *quote(1)])
    assert pipeline.leases.backlog(pipeline.now).total == 1
    assert len(pipeline.wait()) == pipeline.counted_invocations() == 2
