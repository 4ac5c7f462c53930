"""Runs the example suite, pytest file and workflow against the real Google ADK."""

import json
import os
import shlex
from pathlib import Path
from string import Template

import pytest
import yaml
from click.testing import CliRunner

from tracegrade.cli import main

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=[False, True], ids=["healthy", "broken"])
def broken(request, monkeypatch):
    from examples.adk_agent.agent import root_agent

    monkeypatch.setattr(root_agent.model, "broken", request.param)
    return request.param


def test_the_workflows_command_ships_only_the_healthy_release(broken, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    steps = yaml.safe_load(Path("examples/github-actions.yml").read_text())["jobs"]["gate"]["steps"]
    [command] = [step["run"] for step in steps if step.get("name") == "Gate"]
    places = {"RUNNER_TEMP": os.fspath(tmp_path), "GITHUB_STEP_SUMMARY": os.fspath(tmp_path / "summary")}
    done = CliRunner().invoke(main, shlex.split(Template(command).substitute(places))[1:], catch_exceptions=False)
    assert done.exit_code == broken, done.output
    cases = json.loads((tmp_path / "gate/report.json").read_text())["cases"]
    assert [case["status"] for case in cases] == ["failed" if broken else "passed"] * 2 + ["passed"]
    assert ("verify_first fails" in (tmp_path / "summary").read_text()) == broken


def test_the_pytest_example_fails_only_the_broken_release(broken):
    from examples.adk_agent import test_release

    test_release.test_an_unknown_order_is_not_made_up()
    if broken:
        with pytest.raises(AssertionError, match="missing: verify_user"):
            test_release.test_the_release_suite()
    else:
        test_release.test_the_release_suite()
