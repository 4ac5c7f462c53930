import json

from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals.analysis.text.passages import GAP, relevant_passages


def test_evidence_that_fits_is_left_alone():
    assert relevant_passages("x", ["one", "", "two"], 6) == ["one", "", "two"]


def test_the_record_that_the_claim_names_is_kept_whole():
    orders = json.dumps([{"order": f"A{n}", "city": "Oslo", "total": n * 7} for n in range(3000)])
    _, kept = relevant_passages("Order A2718 is in Oslo.", ["Nothing of use. " * 500, orders], 1000)
    assert '{"order": "A2718", "city": "Oslo", "total": 19026}' in kept
    assert GAP in kept


def test_one_part_of_the_claim_does_not_crowd_out_another():
    texts = ["Refunds take five working days by bank transfer. " * 8] * 3 + ["Filler. " * 300 + "Shipping: 9."]
    assert "Shipping: 9." in relevant_passages("Refunds take five working days. Shipping is free.", texts, 500)[-1]


@given(st.text(), st.lists(st.text("ab .,\n天", max_size=300), max_size=5), st.integers(0, 400))
def test_what_is_kept_fits_and_comes_from_its_own_text(claim, texts, most):
    kept = relevant_passages(claim, texts, most)
    assert sum(map(len, kept)) <= most
    assert all(piece in text for text, cut in zip(texts, kept, strict=True) for piece in cut.split(GAP))
