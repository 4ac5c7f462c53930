"""What the local evaluators do without a model."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Entailment, HarmfulContent, Invocation
from tracegrade_evals.local.classifier import ModelError
from tracegrade_evals.local.entailment import find_assertions
from tracegrade_evals.local.premises import Premises, as_statements

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def test_json_is_put_into_words():
    result = {"order_id": 7, "giftWrap": False, "items": [{"name": "lamp", "eta": None}], "tags": ["new", "sale"]}
    expected = ["order id is 7, no gift wrap.", "items: name is lamp, eta is unknown.", "tags: new, sale."]
    assert list(as_statements(result)) == list(as_statements(json.dumps(result))) == expected


@given(JSON, st.text())
def test_any_evidence_gives_a_short_premise(value, sentence):
    assert len(Premises(list(as_statements([value, "x" * 2000]))).relevant_to(sentence)) < 600


def test_a_premise_covers_every_part_of_the_sentence():
    statements = [f"The lamp in aisle {n} is made of brass." for n in range(500)] + ["Returns are free."]
    assert "Returns are free." in Premises(statements).relevant_to("The brass lamp has free returns.")


def test_only_assertions_are_read():
    answer = (
        "# Your order today\n- **It has** shipped.\n```\nrun this code\n```\nIs that all right? Please let me know."
    )
    assert [(answer[a.start : a.end], a.text) for a in find_assertions(answer)] == [
        ("- **It has** shipped.", "It has shipped.")
    ]


@pytest.mark.parametrize("kind", [Entailment, HarmfulContent])
def test_the_fingerprint_follows_the_model_and_not_the_threads(kind):
    assert kind(threads=4).fingerprint == kind().fingerprint != kind(model="./other").fingerprint


@pytest.mark.parametrize("kind", [Entailment, HarmfulContent])
def test_without_the_extra_the_error_says_what_to_install(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match="pip install torch transformers"):
        kind(model="./never-loaded")(
            Invocation(user_text="Well?", context=("sent",), final_response="It has shipped today.")
        )
