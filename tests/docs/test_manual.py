"""The manual's examples, links and lists hold for today's product."""

import importlib
import json
import os
import re
import shutil
import subprocess

import click
import pytest
import yaml
from click.testing import CliRunner

from tests.docs.blocks import BLOCKS, PAGES, ROOT, RUN, block, runs
from tests.support import otlp
from tests.support.programs import program
from tests.support.traffic import priced_turn
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.config.loading import objectives_in_force
from tracegrade.grading.plan import load_config
from tracegrade.metrics.registry import Metrics
from tracegrade.workflows.train.labels import Labelled
from tracegrade.workflows.train.run import train_on
from tracegrade_evals import Invocation, load_cases

NOT_RUN = {
    "it installs a package; the tests' own environment has it": [block("README.md", "pip install")],
    "it needs a Docker engine": [block("docs/operations.md", words) for words in ("docker build", "docker compose")],
    "it needs a Kubernetes cluster": [block("docs/operations.md", "kubectl create")],
    "it needs a framework that the tests do not install": [
        block("docs/connecting.md", words)
        for words in (
            "LangChainInstrumentor",
            "LangchainInstrumentor",
            "thread_id",
            "OpenAIAgentsInstrumentor",
            "trace_attributes",
            "instrument_all",
            "LlamaIndexInstrumentor",
            "SmolagentsInstrumentor",
            "registerTelemetry",
            "MESSAGE_CONTENT=true",
            "openai_v2 import OpenAIInstrumentor",
            "instrumentation.openai import OpenAIInstrumentor",
        )
    ],
    "it is a diagram": [
        each for each in BLOCKS if each.page == "docs/architecture.md" and each.language in ("", "text")
    ],
}
CONFIGS = [
    each for each in BLOCKS if each.language == "yaml" and yaml.safe_load(each.text).keys() & Config.model_fields
]
JUDGES_PAGE = "docs/judges.md"


def test_every_block_is_run_or_listed_with_a_reason():
    for module in ("test_commands", "test_readme"):
        importlib.import_module(f"tests.docs.{module}")
    run, listed = RUN | set(CONFIGS), {each for blocks in NOT_RUN.values() for each in blocks}
    assert [str(each) for each in BLOCKS if (each in run) == (each in listed)] == []


@pytest.mark.parametrize("example", CONFIGS, ids=str)
@runs("docs/custom-evaluators.md", checks="# checks.py")
def test_a_config_example_loads_and_grades(example, checks, tmp_path):
    shutil.copytree(ROOT / "examples/adk_agent/suite", tmp_path / "evaluation")
    (tmp_path / "checks.py").write_text(checks)
    if "type: learned" in example.text:
        turns = [Labelled(Invocation(final_response="no " * (n % 2), session_id=str(n)), not n % 2) for n in range(30)]
        (tmp_path / "solved.json").write_text(train_on(turns, "solved")[1].model_dump_json())
    given, file = yaml.safe_load(example.text), tmp_path / "config.yaml"
    if example.page == JUDGES_PAGE:
        given.setdefault("judge", {"base_url": "http://127.0.0.1:1/v1", "model": "any"})
    file.write_text(yaml.safe_dump(given))
    assert load_config(file).model_fields_set == set(given)
    if example.page == JUDGES_PAGE or given.get("emit"):
        return  # Grading would call an endpoint or download a model.

    (tmp_path / "turn.pb").write_bytes(otlp.traces(priced_turn("one")))
    done = CliRunner().invoke(main, ["score", str(tmp_path / "turn.pb"), "--json", "--config", str(file)])
    assert done.exit_code == 0, done.output
    outcomes = {result["evaluator"]: result["outcome"] for result in json.loads(done.stdout)["results"]}
    assert (outcomes["grounding"], "error" in outcomes.values()) == ("pass", False)
    assert outcomes.get("signs_off") == ("fail" if "signs_off" in example.text else None)


@runs("docs/configuration.md", defaults="grace_seconds")
def test_the_defaults_shown_are_the_defaults(defaults):
    shown = Config.model_validate(yaml.safe_load(defaults))
    assert shown.model_dump(exclude={"objectives"}) == Config().model_dump(exclude={"objectives"})
    assert shown.objectives == objectives_in_force(None, {"completed"})


@runs("docs/custom-evaluators.md", code="results = evaluate(")
def test_the_notebook_example(code):
    exec(code, scope := {})
    assert scope["results"]["grounding"].failed


@runs("docs/regressions.md", code="Detector()")
def test_the_detector_example(code):
    exec(code, scope := {})
    assert scope["active"] is False


@runs("docs/testing-releases.md", checks="names_the_refund")
def test_a_cases_own_checks(checks, tmp_path):
    turns = [{"user_content": {"parts": [{"text": text}]}} for text in ("Hello", "Refund it")]
    case = {"eval_id": "refund", "conversation": turns, **json.loads(f"{{{checks}}}")}
    (tmp_path / "a.evalset.json").write_text(json.dumps({"eval_set_id": "a", "eval_cases": [case]}))
    [loaded] = load_cases(tmp_path)
    assert [(check.type, check.turn) for check in loaded.checks] == [("response_match_score", None), ("regex", 2)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_flags_in_a_pages_commands_are_real(page):
    context = click.Context(main)
    for name, rest in re.findall(r"(?:`|^)tracegrade ([a-z]+) (--[^`\n#]*)", page.read_text(), re.M):
        flags = {flag for each in main.get_command(context, name).params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags | {"--help"}


@pytest.mark.parametrize(
    ("goal", "wanted"), [("demo", "."), ("run", "."), ("install", ".[dev,train]"), ("test", ".[dev,train]")]
)
def test_trying_the_product_installs_no_development_tools(goal, wanted):
    command = [program("make"), "--dry-run", "--always-make", goal]
    planned = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    assert f"--editable '{wanted}'" in planned


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path


def test_pages_named_in_code_and_deployment_files_exist():
    kinds = {".py", ".html", ".yml", ".yaml", ".json", ".txt"}
    folders = ("collector", "evaluators", "dashboards", "deploy", "examples")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in kinds]
    named = {path for file in files for path in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text())}
    assert "docs/connecting.md" in named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_every_command_config_key_and_metric_is_described():
    configuration, metrics = ((ROOT / "docs" / name).read_text() for name in ("configuration.md", "metrics.md"))
    assert [name for name in main.list_commands(click.Context(main)) if f"tracegrade {name}" not in configuration] == []
    assert [key for key in Config.model_fields if f"{key}:" not in configuration] == []
    names = [family.name.removeprefix("tracegrade_") for family in Metrics(1).registry.collect()]
    assert [name for name in names if not name.startswith("process_") and f"`{name}" not in metrics] == []
