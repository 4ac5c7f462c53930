"""Training on a store's labels, and grading with the model."""

import json
import random
import sys
import zlib
from contextlib import closing

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import otlp
from tests.support.pipeline import Pipeline
from tests.support.programs import wait_for
from tests.support.service import Service
from tests.support.turns import turn
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.store.filter import Filter
from tracegrade.store.migrate import open_store
from tracegrade.store.record import verdict_key
from tracegrade.store.reviews import Review, Reviews
from tracegrade.store.search import scan
from tracegrade.workflows.doctor.learned import check_learned
from tracegrade.workflows.doctor.report import DoctorReport
from tracegrade.workflows.reviews.saving import save_review
from tracegrade.workflows.train.agreement import agreement_of
from tracegrade.workflows.train.fitting import Example, _Encoder, _fitted
from tracegrade.workflows.train.labels import Labelled, labelled_turns
from tracegrade.workflows.train.run import train_on
from tracegrade_evals import Invocation, Learned, ToolCall
from tracegrade_evals.learned import features_of

GOOD, BAD = "Your parcel is booked for collection.", "Sadly the depot is unreachable today."
BOOKED = {"booked": {"type": "contains", "values": ["booked"]}}


def parcel(name, good, **options):
    return turn(
        name, "Collect my parcel", [("book", {"size": "small"}, {"ok": True})], GOOD if good else BAD, **options
    )


def fill(url, batch, count, reviewed_as=lambda good: good):
    """Store turns of which every third is bad, and review them."""
    with closing(open_store(url)) as database:
        pipeline = Pipeline(database, default_evaluators=False, evaluators=BOOKED)
        pipeline.send([span for n in range(count) for span in parcel(f"{batch} {n}", n % 3, service_version=batch)])
        pipeline.wait()
        for record in pipeline.records(version=batch):
            label = "good" if reviewed_as(record.invocation.final_response == GOOD) else "bad"
            Reviews(database).save(record.invocation.id, Review(label=label))
    return url


def command(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def train(url, out, source="review", *flags):
    return command("train", "--store", url, "--from", source, "--out", out, *flags)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return fill(f"sqlite:///{tmp_path_factory.mktemp('store') / 'store.db'}", "first", 45)


@pytest.fixture(scope="module")
def model(store, tmp_path_factory):
    out = tmp_path_factory.mktemp("project") / "models" / "solved.json"
    done = train(store, out)
    assert done.exit_code == 0, done.output
    assert "30 good and 15 bad labels from review, in 45 conversations" in done.stdout
    (out.parent.parent / "printed.yaml").write_text(done.stdout[done.stdout.index("evaluators:") :])
    return out


def labelled(answer, good, conversation, user=None):
    return Labelled(Invocation(final_response=answer, session_id=str(conversation), user_id=user), good)


def test_a_model_grades_in_score_rescore_and_gate_without_scikit_learn(model, store, tmp_path, monkeypatch):
    for name in ("sklearn", "scipy"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.chdir(tmp_path)
    config = model.parent.parent / "config.yaml"
    config.write_text("evaluators: {solved: {type: learned, model: models/solved.json}}")
    (tmp_path / "a.test.json").write_text(json.dumps([{"query": "Collect my parcel"}]))
    for good in (True, False):
        (tmp_path / "turn.pb").write_bytes(otlp.traces(parcel("new", good)))
        result = json.loads(command("score", "turn.pb", "--json", "--config", config).stdout)["results"][-1]
        assert (result["evaluator"], result["outcome"]) == ("solved", "pass" if good else "fail")
        gated = command("gate", "a.test.json", "--traces", "turn.pb", "--config", config)
        assert ("likely to be good" in gated.stdout) is not good, gated.stdout
    assert "weighing most against it: the answer's wording (" in result["reason"]
    assert any(f'"{word}"' in result["reason"] for word in ("sadly", "depot", "unreachable"))
    printed = model.parent.parent / "printed.yaml"
    assert "learned_review" in command("rescore", "--store", store, "--config", printed).stdout
    done = train(store, "other.json")
    assert (done.exit_code, "needs scikit-learn" in done.stderr) == (2, True)


def test_an_evaluator_gives_the_same_labels_and_the_same_file_each_time(model, store, tmp_path):
    report = json.loads(train(store, tmp_path / "m.json", "booked", "--json").stdout)
    assert (report["good"], report["bad"], report["quality"]["auroc"]["value"]) == (30, 15, 1)
    assert report["quality"]["brier"]["high"] < report["quality"]["brier_of_constant"]
    assert sum(band["turns"] for band in report["quality"]["calibration"]) == 45
    assert (tmp_path / "m.json").read_text().replace("booked", "review") == model.read_text()


def test_a_verdict_that_a_reviewer_marked_wrong_gives_the_other_label(tmp_path):
    with closing(open_store(fill(f"sqlite:///{tmp_path / 'store.db'}", "marked", 3))) as database:
        before = [each.good for each in labelled_turns(database, "booked", Filter())]
        for record in list(scan(database, Filter())):
            save_review(database, record.invocation.id, Review(), {verdict_key(record.results[0]): "wrong"})
        assert sorted(before) == [False, True, True]
        assert [not each.good for each in labelled_turns(database, "booked", Filter())] == before


def test_too_few_labels_leave_the_old_model_and_an_unknown_name_lists_the_known(model, store):
    before = model.read_bytes()
    done = train(store, model, "review", "--limit", 12)
    assert (done.exit_code, "needs 10 of each kind" in done.stdout, model.read_bytes()) == (1, True, before)
    assert "--from takes booked, review" in train(store, model, "boked").stderr
    assert "no stored invocation matches" in train(store, model, "review", "--service", "other").stderr


def test_labels_that_only_the_conversation_explains_are_no_better_than_chance():
    draw = random.Random(1)
    vocabulary = [f"word{n}" for n in range(40)]
    conversations = [(" ".join(draw.sample(vocabulary, 12)), draw.random() < 0.5, n) for n in range(60)]
    report, fitted = train_on([labelled(*each) for each in conversations for _ in range(5)], "review")
    assert fitted is None
    assert "no better than chance" in report.refusal
    assert "More labels would help" in report.refusal


def test_a_word_that_few_people_used_leaves_no_trace_in_the_model():
    turns = [labelled(GOOD if n % 2 else BAD, bool(n % 2), n, f"user {n}") for n in range(30)]
    turns += [labelled(f"{BAD} okonkwo", False, 100 + n, "one user") for n in range(8)]
    turns += [labelled(f"{BAD} hunter", False, 200) for _ in range(8)]
    _, fitted = train_on(turns, "review")
    kept = {
        word: zlib.crc32(word.encode()) % 2**18 in fitted.groups["answer"].buckets
        for word in ("depot", "okonkwo", "hunter")
    }
    assert kept == {"depot": True, "okonkwo": False, "hunter": False}
    assert not any(word in fitted.model_dump_json() for word in ("depot", "parcel", "user"))


def test_scoring_gives_the_chances_that_scikit_learn_does(monkeypatch):
    monkeypatch.setattr("tracegrade.workflows.train.fitting._INVERSE_PENALTIES", (3,))
    draw = random.Random(2)
    turns = [
        labelled(" ".join(draw.sample((GOOD if n % 2 else BAD).split() * 2, n % 9)), bool(n % 2), n) for n in range(60)
    ]
    _, fitted = train_on(turns, "review")
    examples = list(map(Example.of, turns))
    rows = _Encoder(examples).encode(examples)
    chances = [fitted.probability(fitted.effects(features_of(each.invocation))) for each in turns]
    assert chances == pytest.approx(_fitted(rows, examples, 3).predict_proba(rows)[:, 1], abs=0.002)


def test_the_version_follows_the_content_and_not_the_path_or_encoding(model, tmp_path):
    document, copy = json.loads(model.read_text()), tmp_path / "copy.json"
    for encoding in ("utf-8-sig", "utf-16"):
        copy.write_text(json.dumps(document, indent=2, sort_keys=True), encoding, newline="\r\n")
        assert Learned(model=copy).fingerprint == Learned(model=model).fingerprint
    copy.write_text(json.dumps({**document, "bias": 0.1}))
    assert Learned(model=copy).fingerprint != Learned(model=model).fingerprint


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "No such file"),
        (b"\x80\x04\x95", "is not JSON"),
        (b"[]", "is not a model"),
        ({"format": "tracegrade-learned-9"}, "train it again"),
        ({"bias": float("nan")}, "damaged: bias"),
        ({"counts": {}}, "is missing or unknown"),
    ],
)
def test_a_bad_model_file_is_refused_with_its_cause(model, tmp_path, change, cause):
    if isinstance(change, dict):
        change = json.dumps({**json.loads(model.read_text()), **change}).encode()
    if change:
        (tmp_path / "m.json").write_bytes(change)
    (tmp_path / "c.yaml").write_text("evaluators: {learned: {model: m.json}}")
    done = command("rescore", "--config", tmp_path / "c.yaml")
    assert (done.exit_code, cause in done.stderr, "evaluators.learned" in done.stderr) == (2, True, True), done.stderr


TEXT = st.text(st.characters(exclude_categories=()))
JSON = st.recursive(
    st.none() | st.floats() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=5
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(TEXT, JSON)
def test_any_turn_gets_a_score_and_a_reason_that_can_be_stored(model, text, value):
    invocation = Invocation(user_text=text, final_response=text * 500, tool_calls=(ToolCall(text, value, value),))
    result = Learned(model=model, threshold=1)(invocation)
    assert 0 <= result.score <= 1
    assert b"likely to be good" in result.reason.encode()


def test_the_features_of_this_format_stay_the_same():
    """Users' model files depend on them. To change them, change `FORMAT` too."""
    call = ToolCall("book", {"size": "Small", "count": 2}, {"slots": []}, error=True)
    terms, _ = features_of(Invocation(user_text="Café?", final_response="No.", tool_calls=(call,)))
    assert terms["answer"] == {zlib.crc32(b"no") % 2**18: "no"}
    assert {group: list(each.values()) for group, each in terms.items()} == {
        "answer": ["no"],
        "request": ["cafe"],
        "tools": ["book", "book first", "book last", "book failed", "only book"],
        "arguments": ["small", "2"],
        "results": ["empty"],
    }


def test_agreement_counts_only_new_labels_and_notices_when_they_disagree(model, tmp_path):
    url = fill(f"sqlite:///{tmp_path / 'store.db'}", "first", 45)

    def examined():
        with closing(open_store(url)) as database:
            check_learned(database, Config(evaluators={"learned": {"model": str(model)}}), report := DoctorReport([]))
        [agreement] = report.learned
        return (
            agreement.good,
            agreement.bad,
            agreement.auroc and agreement.auroc.value,
            [f.code for f in report.findings],
        )

    assert examined() == (0, 0, None, [])
    fill(url, "second", 15)
    assert examined() == (10, 5, 1, [])
    fill(url, "third", 45, reviewed_as=lambda good: not good)
    assert examined()[2:] == (pytest.approx(237.5 / (25 * 35)), ["stale_model"])


def test_turns_older_than_those_of_the_training_say_nothing_about_agreement(model, tmp_path):
    document = json.loads(model.read_text())
    document["training"]["since"] += 1
    (tmp_path / "m.json").write_text(json.dumps(document))
    with closing(open_store(fill(f"sqlite:///{tmp_path / 'store.db'}", "older", 6))) as database:
        counts = [
            agreement_of(database, "", Learned(model=file), Filter()).bad for file in (model, tmp_path / "m.json")
        ]
    assert counts == [2, 0]


def test_the_service_shows_agreement_and_takes_up_a_retrained_model(model, tmp_path):
    own = tmp_path / "m.json"
    own.write_bytes(model.read_bytes())
    url = fill(f"sqlite:///{tmp_path / 'store.db'}", "second", 30)
    config = {"evaluators": {"learned": {"model": "m.json"}}, "retention": {"days": 36_500}}
    with Service(tmp_path, config) as service:
        wait_for(lambda: service.metric("tracegrade_learned_auroc", labels="new") == 1, what="the gauge")
        assert "learned has an AUROC of 1.00" in command("doctor", "--url", service.web_url).stdout
        assert "The earlier model has an AUROC of 1.00" in train(url, own).stdout
        wait_for(lambda: service.metric("tracegrade_config_reloads_total", outcome="applied"), what="the reload")
        service.post(otlp.traces(parcel("live", False, service_version="live")))
        [graded] = service.wait_for_invocations(version="live", evaluator="learned", outcome="fail")
        assert graded["results"][-1]["version"] == Learned(model=own).fingerprint != Learned(model=model).fingerprint
