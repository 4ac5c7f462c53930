import subprocess
from datetime import UTC, datetime

import pytest

from tests.metrics.alerts.promtool import AGENT_LABELS, alerts_in
from tests.support.alertmanager import CONFIG, Alertmanager
from tests.support.programs import program, wait_for
from tests.support.prometheus import DEPLOYED

LABELS = {rule["alert"]: rule["labels"] for rule in alerts_in((DEPLOYED / "rules.yml").read_text())}
HEALTH = {name for name, labels in LABELS.items() if labels["topic"] == "tracegrade-health"}


def alert(name, summary="", **labels):
    labels = {key: value for key, value in {"alertname": name, **LABELS[name], **labels}.items() if value}
    return {"labels": labels, "annotations": {"summary": summary}}


def amtool(*args):
    done = subprocess.run([program("amtool"), *args], capture_output=True, text=True, timeout=30)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def manager(tmp_path):
    with Alertmanager(tmp_path) as running:
        yield running


def test_only_critical_alerts_reach_the_pager():
    amtool("check-config", CONFIG)
    for topic, severity in {(labels["topic"], labels["severity"]) for labels in LABELS.values()}:
        found = amtool("config", "routes", "test", f"--config.file={CONFIG}", f"topic={topic}", f"severity={severity}")
        assert found == ("pager" if severity == "critical" else "chat")


@pytest.mark.parametrize("cause", ["TracegradeDown", "TracegradeStoreFailing"])
def test_an_outage_pages_once_and_hides_no_leak(manager, cause):
    symptoms = [alert(name, service=service) for name in HEALTH - {"TracegradeDown", cause} for service in "ab"]
    manager.post([alert(cause), *symptoms])
    wait_for(lambda: manager.notifications)
    manager.post([alert("TracegradeDataLeak", **AGENT_LABELS)])
    wait_for(lambda: manager.delivered("TracegradeDataLeak"))
    sent = [
        (each["receiver"], [one["labels"]["alertname"] for one in each["alerts"]]) for each in manager.notifications
    ]
    assert sent == [("pager", [cause]), ("pager", ["TracegradeDataLeak"])]


def test_a_bad_release_pages_once_although_its_suspect_changes(manager):
    def regressions(suspect):
        return [
            alert("TracegradeRegression", suspect, evaluator=name, **AGENT_LABELS)
            for name in ("grounding", "completed")
        ]

    symptoms = [
        alert("TracegradeBehaviourChanged", evaluator="behaviour:steps", **AGENT_LABELS),
        alert("TracegradeObjectiveBurning", evaluator="completed", **AGENT_LABELS),
    ]
    manager.post([*regressions("none"), *symptoms])
    wait_for(lambda: manager.notifications)
    # The other agent's alert is not muted, and by the time it is sent, the first group has been looked at again.
    manager.post([*regressions("version=2"), alert("TracegradeBehaviourChanged", **{**AGENT_LABELS, "agent": "other"})])
    wait_for(lambda: manager.delivered("TracegradeBehaviourChanged"))
    sent = [(each["receiver"], each["groupLabels"]["agent"], len(each["alerts"])) for each in manager.notifications]
    assert sent == [("pager", "support", 2), ("chat", "other", 1)]


def test_a_cause_mutes_only_its_own_symptoms(manager):
    kept = [
        alert("TracegradeBacklogGrowing"),
        alert("TracegradeContentMissing", **AGENT_LABELS),
        alert("TracegradeNothingScored", **{**AGENT_LABELS, "agent": "other"}),
        alert("TracegradeSpansRefused", reason="too_large"),
    ]
    muted = [
        alert("TracegradeAgentSilent", **AGENT_LABELS),
        alert("TracegradeNothingScored", **AGENT_LABELS),
        alert("TracegradeSpansRefused", reason="overloaded"),
    ]
    manager.post([*kept, *muted])
    [notification] = wait_for(lambda: manager.notifications)
    sent = sorted((each["labels"] for each in notification["alerts"]), key=lambda labels: labels["alertname"])
    assert sent == [each["labels"] for each in kept]


def test_a_plain_slack_receiver_gets_levels_suspect_and_link_as_text_and_then_the_end(tmp_path):
    summary = "grounding: pass rate went from 95% to 60%. Top suspect: version=`*2*\n<!channel> & <http://x|y>"
    fired = alert("TracegradeRegression", summary, evaluator="grounding", **{**AGENT_LABELS, "agent": "<!here>"})
    fired["annotations"] |= {"evidence_url": "http://127.0.0.1/i?a=1&b=|>", "runbook_url": "http://127.0.0.1/runbook#r"}
    with Alertmanager(tmp_path, slack=True) as manager:
        manager.post([fired])
        wait_for(lambda: manager.notifications)
        manager.post([{**fired, "endsAt": datetime.now(UTC).isoformat()}])
        wait_for(lambda: len(manager.notifications) == 2)
    firing, resolved = (each["attachments"][0] for each in manager.notifications)
    said = (
        "`grounding: pass rate went from 95% to 60%. Top suspect: version='*2* &lt;!channel&gt; &amp; &lt;http://x|y&gt;`\n"
        "<http://127.0.0.1/i?a=1&amp;b=%7C&gt;|Evidence> · <http://127.0.0.1/runbook#r|Runbook>"
    )
    assert firing["title"] == "Firing: TracegradeRegression for &lt;!here&gt; in shop (prod)"
    assert firing["text"].strip() == f"*TracegradeRegression* (critical)\n{said}"
    assert firing["fallback"].startswith("Firing: `grounding: pass rate went from 95% to 60%.")
    assert (resolved["title"], resolved["color"]) == (firing["title"].replace("Firing", "Resolved"), "good")
    assert resolved["text"].strip() == f"*TracegradeRegression* has ended. It last said:\n{said}"
