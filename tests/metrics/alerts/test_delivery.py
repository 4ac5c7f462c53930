"""From spans to a webhook, with nothing simulated but the agent."""

import dataclasses
import json

import pytest

from tests.support.alertmanager import Alertmanager
from tests.support.programs import wait_for
from tests.support.prometheus import Prometheus
from tests.support.service import Service, run
from tracegrade.cli.demo.agent import SERVICE, SupportAgent, Target
from tracegrade.cli.demo.conversations import HEALTHY, REGRESSED

pytestmark = pytest.mark.slow


def work(service, release, invocations):
    """Return once the service has graded all of it, and the detectors have read it."""
    before = service.metric("tracegrade_invocations_total")
    # Even the good release reveals a card now and then, which rightly pages.
    agent = SupportAgent(
        dataclasses.replace(release, reveals_card=0), Target(service.otlp_url, service.web_url), seed=1
    )
    agent.work_until(invocations)
    agent.close()
    wait_for(lambda: service.metric("tracegrade_invocations_total") == before + agent.invocations)
    service.drain()


def test_healthy_traffic_is_silent_and_a_bad_release_is_named(tmp_path):
    with Service(tmp_path / "service") as service, Alertmanager(tmp_path / "alertmanager") as manager:
        rules = tmp_path / "rules.yml"
        rules.write_text(run("rules", "--base-url", service.web_url, check=True).stdout)
        with Prometheus(tmp_path / "prometheus", [service.web_port], [rules], [manager.port]) as server:
            work(service, HEALTHY, 500)
            server.wait_for('tracegrade_baseline_warmup_ratio{evaluator="grounding"} == 1')
            [(_, now)] = server.query("vector(time())")
            server.wait_for(f"timestamp(agent:tracegrade_invocations:increase15m) > {now + 2}")
            assert server.query("ALERTS") == []  # Not even one that is pending.
            assert manager.notifications == []

            work(service, REGRESSED, 300)
            [alert, *_] = wait_for(
                lambda: [
                    each
                    for each in manager.delivered("TracegradeRegression")
                    if each["labels"]["evaluator"] == "grounding"
                ],
                what="a webhook",
            )
            assert {rule["health"] for group in server.api("rules")["groups"] for rule in group["rules"]} == {"ok"}

        labels, annotations = alert["labels"], alert["annotations"]
        assert (labels["service"], labels["severity"]) == (SERVICE, "critical")
        assert "pass rate went from 9" in annotations["summary"]
        assert annotations["summary"].endswith(f"={REGRESSED.version}")
        assert annotations["evidence_url"] == f"{service.web_url}/regressions/{labels['id']}"
        assert json.loads(service.get(f"/api/v1/regressions/{labels['id']}").body)["active"]
