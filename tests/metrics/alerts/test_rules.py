import json
import re
import urllib.parse

import pytest
from click.testing import CliRunner

from tests.metrics.alerts import promtool
from tests.metrics.alerts.cases import CASES, graded
from tests.metrics.alerts.promtool import AGENT_LABELS, At, Case, Fires, alerts_in, series
from tests.support.prometheus import DEPLOYED
from tracegrade.cli import main
from tracegrade.service.web.pages.runbook_page import runbook_html

RULES = (DEPLOYED / "rules.yml").read_text()
NAMES = {alert["alert"] for alert in alerts_in(RULES)}


def generate(folder, config, *flags):
    (folder / "config.yaml").write_text(json.dumps(config, ensure_ascii=False), "utf-8")
    return CliRunner().invoke(main, ["rules", "--config", str(folder / "config.yaml"), *flags])


def test_the_committed_rules_are_the_generated_ones():
    assert CliRunner().invoke(main, ["rules"]).stdout == RULES, "run: tracegrade rules > deploy/prometheus/rules.yml"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_committed_rules(tmp_path, case):
    promtool.check(tmp_path, RULES, case)


def test_every_alert_has_a_firing_and_a_quiet_case():
    moments = [moment for case in CASES for moment in case.moments]
    assert {alert.name for moment in moments for alert in moment.fires} == NAMES
    assert {name for moment in moments for name in moment.quiet} == NAMES


def test_every_alert_has_a_runbook_entry():
    assert set(re.findall(r'<h2 id="(\w+)">\w+</h2>\n<(?!h2)', runbook_html())) == {name.lower() for name in NAMES}


def test_the_runbook_page_links_only_to_itself_and_names_the_manuals_other_pages():
    page = runbook_html()
    assert {f'id="{target[1:]}"' in page for target in re.findall(r'href="([^"]*)"', page)} == {True}
    assert "read token (<code>docs/security.md#clients</code>)" in page


def objective_alert(name, severity, target, **agent_labels):
    labels = {**AGENT_LABELS, **agent_labels}
    who = "{agent} in {service} ({environment})".format(**labels)
    return Fires(
        "TracegradeObjectiveBurning",
        f"grounding of {who} passed 20% in the last 1h, against a target of {target}",
        {**labels, "evaluator": "grounding", "objective": name},
        "/invocations?" + urllib.parse.urlencode({**labels, "evaluator": "grounding", "outcome": "fail"}),
        severity,
    )


def test_each_objective_keeps_its_own_scope_target_and_count(tmp_path):
    objectives = {
        "grounding": {"target": 0.5, "environment": "prod", "severity": "critical"},
        "strict": {"evaluator": "grounding", "target": 0.999, "service": ["a.c", "shop"]},
        "patient": {"evaluator": "grounding", "target": 0.9, "min_count": 100_000},
        "lax": {"evaluator": "grounding", "target": 0.1},
    }
    inputs = [
        series("up", "1x9"),
        *graded((9, 100, 0.8), evaluator="grounding"),
        *graded((9, 100, 0.8), evaluator="grounding", service="abc", environment="staging"),
        *graded((9, 100, 0.8), evaluator="completed"),
    ]
    alerts = [objective_alert("grounding", "critical", "50%"), objective_alert("strict", "warning", "99.9%")]
    rules = generate(tmp_path, {"objectives": objectives}).stdout
    promtool.check(tmp_path, rules, Case("own objectives", inputs, [At("8m", alerts)]))


@pytest.mark.parametrize("text", ["a\"b\\c'd`e", "{{ $value }} {", "a: b #c", "(x|y).*[", "caf\xe9 \U0001f6d2", "1e3"])
def test_users_text_stays_text(tmp_path, text):
    objective = {"evaluator": "grounding", "target": 0.9, "service": text, "agent": [text, "x"], "severity": text}
    base_url, runbook_url = "https://example.com/{{.}}/{", "https://example.com/?page={{x}}"
    flags = ["--job", text, "--base-url", base_url + "/", "--runbook-url", runbook_url]
    rules = generate(tmp_path, {"objectives": {text: objective}}, *flags).stdout
    inputs = [
        series("up", "1x9", job=text),
        *graded((9, 100, 0.8), evaluator="grounding", service=text, agent=text),
        *graded((9, 100, 0.8), evaluator="grounding", service=text, agent="y"),
    ]
    alert = objective_alert(text, text, "90%", service=text, agent=text)
    promtool.check(tmp_path, rules, Case("text", inputs, [At("8m", [alert])]), base_url, runbook_url)


@pytest.mark.parametrize("config", [{"objectives": {}}, {"evaluators": {"completed": False}}])
def test_the_default_objective_can_be_left_out(tmp_path, config):
    names = {alert["alert"] for alert in alerts_in(generate(tmp_path, config).stdout)}
    assert names == NAMES - {"TracegradeObjectiveBurning"}


@pytest.mark.parametrize(
    ("objectives", "flags", "cause"),
    [
        ({"groundng": {"target": 0.9}}, [], "objectives.groundng: no evaluator called 'groundng'"),
        ({"grounding": {"target": 95}}, [], "objectives.grounding.target"),
        ({"grounding": None}, [], "objectives.grounding.target"),
        ({"grounding": {"target": 0.9, "min_count": 0}}, [], "objectives.grounding.min_count"),
        ({"grounding": {"target": 0.9, "severity": "a\nb"}}, [], "not one line"),
        ({"grounding": {"target": 0.9, "agnt": "a"}}, [], "agnt"),
        ({}, ["--base-url", "example.com"], "http://"),
        ({}, ["--runbook-url", "https://example.com/#a"], "'#'"),
        ({}, ["--job", ""], "--job"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, objectives, flags, cause):
    done = generate(tmp_path, {"objectives": objectives}, *flags)
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
