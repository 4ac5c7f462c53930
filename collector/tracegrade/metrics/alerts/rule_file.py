"""Puts the rules together as a Prometheus rule file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import yaml

from tracegrade.config import Config
from tracegrade.grading.plan import Plan
from tracegrade.metrics.alerts.coverage import coverage_alerts, coverage_records
from tracegrade.metrics.alerts.health import health_rules
from tracegrade.metrics.alerts.model import RecordingRule, Rule
from tracegrade.metrics.alerts.objectives import objective_rules
from tracegrade.metrics.alerts.promql import matcher, template_text
from tracegrade.metrics.alerts.quality import quality_rules

_HEADER = "# Written by `tracegrade rules`. To change an objective or a link, run that again.\n"


@dataclass(frozen=True)
class Site:
    """Where things are in one deployment."""

    base_url: str
    runbook_url: str | None
    """None for the copy that the web port serves."""
    job: str


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Go's YAML reads more bare words as numbers than Python's does, 1e3 for one.
        style = "|" if "\n" in text else None if text[:1].isalpha() else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def rule_file(config: Config, site: Site) -> str:
    job = matcher("job", [site.job])
    objectives = Plan(config).objectives()
    quality = [*coverage_records(job), *quality_rules(job), *objective_rules(objectives, job)]
    health = [*health_rules(job), *coverage_alerts(job)]
    # One group, because only within a group does a rule see what the ones before it have just recorded.
    rules = [
        *(_document(rule, "tracegrade-quality", site) for rule in quality),
        *(_document(rule, "tracegrade-health", site) for rule in health),
    ]
    document = {"groups": [{"name": "tracegrade", "rules": rules}]}
    return _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _document(rule: Rule, topic: str, site: Site) -> dict[str, Any]:
    if isinstance(rule, RecordingRule):
        return {"record": rule.name, "expr": rule.expr}
    base_url = site.base_url.rstrip("/")
    runbook_url = site.runbook_url or f"{base_url}/runbook"
    return {
        "alert": rule.name,
        "expr": rule.expr,
        **({"for": rule.wait} if rule.wait else {}),
        "labels": {"severity": rule.severity, "topic": topic, **rule.labels},
        "annotations": {
            "summary": rule.summary,
            "description": rule.description,
            "evidence_url": template_text(base_url) + rule.evidence,
            "runbook_url": f"{template_text(runbook_url)}#{rule.name.lower()}",
        },
    }
