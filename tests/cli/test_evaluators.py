import json
import os

import pytest

from tests.support import otlp
from tests.support.service import run
from tests.support.turns import quote
from tracegrade_evals.catalog import BUILT_IN

OWN = '''
async def short(invocation, most: int = 5):
    """The answer is short."""
    return len(invocation.final_response) <= most
'''
CONFIG = """
default_evaluators: false
evaluators:
  overall: {type: aggregate, weights: {by_file: 1, by_module: 1, installed: 2}, threshold: 0.5}
  by_file: {type: "evaluators/own.py:short"}
  by_module: {type: "evaluators.own:short", most: 50}
  installed: {most: 50}
"""


@pytest.fixture
def project(tmp_path):
    """A user's folder, and a package that registers an entry point. Commands run from elsewhere."""
    files = {
        "project/evaluators/own.py": OWN,
        "project/config.yaml": CONFIG,
        "site/plugin.py": OWN,
        "site/plugin-1.dist-info/METADATA": "Name: plugin\nVersion: 1\n",
        "site/plugin-1.dist-info/entry_points.txt": "[tracegrade.evaluators]\ninstalled = plugin:short\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "traces.pb").write_bytes(otlp.traces(quote("a")))
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([os.environ.get("PYTHONPATH", ""), str(tmp_path / "site")])}
    return lambda *args: run(*args, "--config=project/config.yaml", cwd=tmp_path, env=env)


def test_own_evaluators_load_by_file_module_and_entry_point_and_can_be_aggregated(project):
    done = project("score", "--json", "traces.pb")
    results = {each["evaluator"]: (each["outcome"], each["score"]) for each in json.loads(done.stdout)["results"]}
    assert results == {
        "by_file": ("fail", 0),
        "by_module": ("pass", 1),
        "installed": ("pass", 1),
        "overall": ("pass", 0.75),
    }


def test_every_evaluator_is_listed_with_a_description_for_itself_and_each_built_in_option(project):
    listed = {each["type"]: each for each in map(json.loads, project("evaluators", "--json").stdout.splitlines())}
    assert set(listed) == {*BUILT_IN, "installed", "evaluators/own.py:short", "evaluators.own:short"}
    assert all(each["description"] for each in listed.values())
    assert all(option["description"] for name in BUILT_IN for option in listed[name]["options"]["properties"].values())


def test_one_evaluator_is_shown_by_its_name_in_the_config(project):
    lines = [" ".join(line.split()) for line in project("evaluators", "by_file").stdout.splitlines()]
    assert lines[:2] == ["evaluators/own.py:short on as by_file", "The answer is short."]
    assert "most integer = 5" in lines
    assert project("evaluators", "groundin").returncode == 2
