"""Writes cases in Python, and runs them with `promtool test rules`."""

import json
import subprocess
from dataclasses import dataclass, field

import yaml

from tests.support.programs import program

AGENT_LABELS = {"service": "shop", "environment": "prod", "agent": "support"}


def alerts_in(rules):
    return [rule for group in yaml.safe_load(rules)["groups"] for rule in group["rules"] if "alert" in rule]


def series(name, values, instance="a", job="tracegrade", **labels):
    pairs = {"job": job, "instance": instance, **labels}
    text = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in pairs.items())
    return {"series": f"{name}{{{text}}}", "values": values}


def growing(*stretches):
    """A counter's values from 0. Each stretch is (steps, growth per step); only whole events are counted."""
    total, values = 0, [0]
    for steps, growth in stretches:
        for _ in range(steps):
            total += growth
            values.append(int(total + 1e-9))
    return " ".join(map(str, values))


@dataclass
class Fires:
    name: str
    summary: str
    labels: dict = field(default_factory=dict)
    evidence: str = "/"
    severity: str = "warning"


@dataclass
class At:
    """Exactly these alerts fire. `quiet` names the ones that the case is meant to tempt."""

    time: str
    fires: tuple = ()
    quiet: tuple = ()


@dataclass
class Case:
    name: str
    series: list
    moments: list
    step: str = "1m"


def check(folder, rules, case, base_url="http://127.0.0.1:9464", runbook_url="http://127.0.0.1:9464/runbook"):
    defined = {alert["alert"]: alert for alert in alerts_in(rules)}

    def expected(alert):
        rule = defined[alert.name]
        return {
            "exp_labels": {"severity": alert.severity, "topic": rule["labels"]["topic"], **alert.labels},
            "exp_annotations": {
                "summary": alert.summary,
                "description": rule["annotations"]["description"],
                "evidence_url": base_url + alert.evidence,
                "runbook_url": f"{runbook_url}#{alert.name.lower()}",
            },
        }

    checks = []
    for moment in case.moments:
        firing = {alert.name for alert in moment.fires}
        assert firing <= defined.keys()
        assert set(moment.quiet) <= defined.keys() - firing
        for name in defined:
            alerts = [expected(alert) for alert in moment.fires if alert.name == name]
            checks.append({"eval_time": moment.time, "alertname": name, "exp_alerts": alerts})
    test = {"name": case.name, "interval": case.step, "input_series": case.series, "alert_rule_test": checks}
    document = {"rule_files": ["rules.yml"], "evaluation_interval": case.step, "tests": [test]}
    (folder / "rules.yml").write_text(rules, "utf-8")
    (folder / "test.yml").write_text(yaml.safe_dump(document))
    command = [program("promtool"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
