"""The manual's examples, links and lists hold for today's product."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
import yaml

from tracegrade.cli import main
from tracegrade.config import Config, load_config
from tracegrade.metrics.registry import Metrics

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "examples").rglob("*.md"))]
JUDGE = {"base_url": "http://127.0.0.1:1/v1", "model": "any"}


def blocks(language):
    for page in PAGES:
        for number, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)):
            yield pytest.param(page, text, id=f"{page.stem}-{number}")


def commands():
    for block in blocks("sh"):
        for line in block.values[1].replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\w+=\S+ )*(?:\.venv/bin/)?tracegrade ([^|>&]*)", line):
                yield pytest.param(shlex.split(found[1], comments=True), id=block.id)


@pytest.mark.parametrize(
    ("page", "text"), [b for b in blocks("yaml") if yaml.safe_load(b.values[1]).keys() & Config.model_fields]
)
def test_a_config_example_loads(page, text, tmp_path):
    shutil.copytree(ROOT / "examples/adk_agent/suite", tmp_path / "evaluation")
    (tmp_path / "checks.py").write_text(
        next(b.values[1] for b in blocks("python") if b.values[1].startswith("# checks.py"))
    )
    example = yaml.safe_load(text)
    if page.stem in ("judge", "judged", "calibrate"):
        example.setdefault("judge", JUDGE)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(example))
    assert load_config(tmp_path / "config.yaml").model_fields_set == set(example)


@pytest.mark.parametrize("words", list(commands()))
def test_a_command_example_has_only_real_flags(words):
    command = main.commands[words[0]]
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags | {"--help"}


def test_the_notebook_example_runs():
    [example] = [block.values[1] for block in blocks("python") if "results = evaluate(" in block.values[1]]
    scope = {}
    exec(example, scope)
    assert scope["results"]["grounding"].failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path


def test_every_command_config_key_and_metric_is_described():
    configuration, metrics = ((ROOT / "docs" / name).read_text() for name in ("configuration.md", "metrics.md"))
    assert [name for name in main.list_commands(click.Context(main)) if f"tracegrade {name}" not in configuration] == []
    assert [key for key in Config.model_fields if f"{key}:" not in configuration] == []
    names = [family.name.removeprefix("tracegrade_") for family in Metrics(1).registry.collect()]
    assert [name for name in names if not name.startswith("process_") and f"`{name}" not in metrics] == []
