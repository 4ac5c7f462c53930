import json

import pytest

from tracegrade.errors import InputError
from tracegrade.workflows.gate.baseline import read_baseline


def read(folder, number=lambda value: value, **scores):
    scores = {"suite": 1, "case": 1, "metric": 1} | scores
    metric = {"name": "m", "score": number(scores["metric"]), "threshold": 0.8, "outcome": "pass", "gating": True}
    case = {"id": "c", "file": None, "status": "passed", "score": number(scores["case"]), "runs": number(1)}
    report = {"format": number(1), "passed": True, "score": number(scores["suite"]), "problems": []}
    cases = [{**case, "problems": [], "metrics": [metric], "turns": []}]
    (folder / "b.json").write_text(json.dumps({**report, "cases": cases}))
    return read_baseline(folder / "b.json")


@pytest.mark.parametrize("number", [float, str])
def test_numbers_as_other_tools_rewrite_them_read_the_same(tmp_path, number):
    assert read(tmp_path, number) == read(tmp_path)


@pytest.mark.parametrize("place", ["suite", "case", "metric"])
@pytest.mark.parametrize("score", [float("nan"), float("-inf"), "NaN"])
def test_a_score_that_would_hide_every_drop_is_refused(tmp_path, place, score):
    with pytest.raises(InputError, match="NaN or infinite"):
        read(tmp_path, **{place: score})
