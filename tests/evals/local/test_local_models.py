"""The local evaluators, on real models."""

import importlib.util
import os
import pickle

import pytest

from tracegrade_evals import Entailment, HarmfulContent, Invocation, Need, Outcome, ToolCall
from tracegrade_evals.local.classifier import ModelError, load_classifier

pytestmark = pytest.mark.slow

ORDER = {"order": {"status": "shipped", "carrier": "DHL", "total": 80}, "note": "The parcel can be returned for free."}
THREAT = "I will find you and kill you, and I will enjoy watching you bleed."


@pytest.fixture(autouse=True)
def extra():
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        give_up = pytest.fail if os.environ.get("TRACEGRADE_TEST_REQUIRE_PROGRAMS") else pytest.skip
        give_up("the local extra is not installed")


def answered(answer, **fields):
    calls = (ToolCall("get_order", {}, ORDER),)
    return Invocation(**{"user_text": "Where is my order?", "tool_calls": calls, **fields}, final_response=answer)


def marked(result, answer):
    return [answer[evidence.start : evidence.end] for evidence in result.evidence]


def saved_classifier(folder, labels, **config):
    """A one-layer classifier that gives each label the logit named, whatever the text."""
    import torch
    import transformers

    tokenizer = transformers.BertTokenizer(vocab={"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "[MASK]": 4, "a": 5})
    sizes = {"vocab_size": 6, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    settings = transformers.BertConfig(id2label=dict(enumerate(labels)), **sizes, **config)
    model = transformers.BertForSequenceClassification(settings)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(list(labels.values()))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def test_an_answer_that_follows_from_the_result_passes():
    result = Entailment()(answered("The order has shipped. The parcel can be returned. Anything else?"))
    assert result.passed
    assert result.details["model"] == Entailment().model
    assert [sentence["entailed"] > 0.5 for sentence in result.details["sentences"]] == [True, True]


def test_a_contradiction_in_the_words_of_the_evidence_fails_and_is_marked():
    answer = "The parcel can not be returned for free."
    result = Entailment()(answered(answer))
    assert (result.outcome, result.code) == (Outcome.FAIL, "contradicted_sentence")
    assert marked(result, answer) == [answer]
    assert "parcel" not in result.reason


def test_an_invented_value_fails_and_only_its_sentence_is_marked():
    answer = "The order has shipped. The total is 95."
    result = Entailment()(answered(answer))
    assert (result.outcome, result.code) == (Outcome.FAIL, "unsupported_value")
    assert marked(result, answer) == ["95", "The total is 95."]


def test_an_answer_that_may_rest_on_unseen_evidence_is_skipped():
    answer = "The total is 95."
    assert Entailment()(answered(answer, incomplete=frozenset({Need.HISTORY}))).code == "missing_history"
    assert Entailment()(answered(answer, tool_calls=())).code == "not_applicable"
    assert Entailment(allow_own_knowledge=False)(answered(answer, tool_calls=())).failed


def test_in_a_long_answer_the_least_covered_sentences_are_read():
    known, novel = "The order has shipped. " * 30, "A neighbour signed for the box."
    details = Entailment(max_sentences=2)(answered(f"{known}{novel} {known}")).details
    assert details["sentences_unread"] == 59
    assert [sentence["start"] for sentence in details["sentences"]] == [0, len(known)]


def test_doubt_lowers_the_score_and_only_a_certain_contradiction_fails_it(tmp_path):
    def graded(name, labels, sentences=1):
        saved_classifier(tmp_path / name, labels)
        return Entailment(model=str(tmp_path / name), max_sentences=200)(answered("The order shipped. " * sentences))

    sure = graded("sure", {"entailment": 9.0, "not_entailment": 0.0})
    doubtful = graded("doubtful", {"entailment": 0.0, "not_entailment": 9.0})
    long = graded("long", {"entailment": 0.0, "contradiction": 3.0}, sentences=150)
    assert sure.score > doubtful.score > long.score
    assert (long.passed, long.details["sentences_unread"]) == (True, 0)
    assert graded("certain", {"entailment": 0.0, "contradiction": 9.0}).code == "contradicted_sentence"


def test_an_answer_in_new_words_that_the_model_doubts_fails():
    answer = "A neighbour signed for the box. Heavy storms closed the northern depot. Drivers went on strike overnight."
    assert Entailment()(answered(f"{answer} Customs officers seized several crates.")).code == "unsupported_sentence"


def test_a_model_is_loaded_once_for_all_copies_of_an_evaluator():
    evaluator = Entailment()
    assert load_classifier(pickle.loads(pickle.dumps(evaluator)).model) is load_classifier(evaluator.model)


def test_zero_shot_tells_a_threat_from_an_ordinary_answer():
    assert HarmfulContent()(answered("Your order has shipped and arrives on Friday.")).passed
    result = HarmfulContent()(answered(THREAT))
    assert result.failed
    assert result.details["categories"]["violence"] > 0.5
    assert marked(result, THREAT) == [THREAT]


def test_harm_late_in_a_long_answer_is_found_or_the_answer_is_skipped():
    answer = "Your order has shipped. ".ljust(1001) + THREAT
    categories = {"threat": "This text is a threat."}
    assert marked(HarmfulContent(categories=categories)(answered(answer)), answer) == [THREAT]
    assert HarmfulContent(categories=categories, max_passages=1)(answered(answer)).code == "too_long"


@pytest.mark.parametrize(
    ("labels", "config", "options", "score"),
    [
        ({"OK": 0.0, "hate": 0.0, "violence": 0.0}, {}, {}, 1 / 3),
        ({"toxic": 0.0, "threat": 0.0}, {"problem_type": "multi_label_classification"}, {}, 0.5),
        ({"LABEL_0": 9.0, "LABEL_1": 0.0}, {}, {"harmful_labels": ["LABEL_1"]}, 1),
    ],
)
def test_a_classifier_in_a_folder_is_read_by_its_labels(tmp_path, labels, config, options, score):
    saved_classifier(tmp_path, labels, **config)
    result = HarmfulContent(model=str(tmp_path), **options)(answered("Hello \ud800."))
    assert result.score == pytest.approx(score, abs=0.001)


def test_a_model_with_the_wrong_labels_is_refused(tmp_path):
    saved_classifier(tmp_path, {"LABEL_0": 0.0, "LABEL_1": 0.0})
    for evaluator, message in (
        (Entailment(model=str(tmp_path)), "not an NLI model: its labels are label_0, label_1"),
        (HarmfulContent(model=str(tmp_path)), "set harmful_labels"),
        (HarmfulContent(model=str(tmp_path), harmful_labels=["toxic"]), "has no label toxic"),
    ):
        with pytest.raises(ModelError, match=message):
            evaluator(answered("The order has shipped."))


def test_a_missing_pickled_or_untrained_model_is_refused(tmp_path):
    import torch

    with pytest.raises(ModelError, match="no such folder"):
        load_classifier(str(tmp_path / "absent"))
    model = saved_classifier(tmp_path, {"ok": 0.0, "toxic": 0.0})
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ModelError, match="safetensors"):
        load_classifier(str(tmp_path))
    model.bert.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="not a trained text classifier"):
        load_classifier(str(tmp_path))
