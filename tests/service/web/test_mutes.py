"""Marks and mutes in a running service, from the page, the API and the config."""

import json

import pytest

from tests.support import otlp
from tests.support.browser import browser_page
from tests.support.programs import wait_for
from tests.support.service import Service, fetch
from tests.support.turns import quote

pytestmark = pytest.mark.slow
CONFIG = {"mutes": [{"evaluator": "grounding", "pattern": r"\$77"}]}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), CONFIG) as running:
        running.post(otlp.traces([*quote("a", "$95"), *quote("b", "$96"), *quote("c", "$77")]))
        running.wait_for_invocations(3)
        yield running


def api(service, path, body=None, method=None):
    reply = fetch(f"{service.web_url}/api/v1/{path}", body and json.dumps(body).encode(), method=method)
    return reply.status, reply.body and json.loads(reply.body)


def wait_for_failures(service, count):
    def counts():
        agents = api(service, "overview")[1]["agents"]
        summed = [
            each["failed"] for agent in agents for each in agent["evaluators"] if each["evaluator"] == "grounding"
        ]
        return summed, len(service.invocations(evaluator="grounding", outcome="fail"))

    wait_for(lambda: counts() == ([count], count), what=f"{count} failures")


def test_a_muted_failure_is_a_pass_in_the_metrics_and_only_the_config_lifts_its_own(service):
    wait_for(lambda: service.metric("tracegrade_evaluations_total", evaluator="grounding") == 3, what="metrics")
    assert service.metric("tracegrade_evaluations_total", evaluator="grounding", outcome="fail") == 2
    [mute] = api(service, "mutes")[1]["mutes"]
    assert (mute["source"], mute["muted"], api(service, f"mutes/{mute['id']}", method="DELETE")[0]) == (
        "config",
        1,
        400,
    )


def test_the_api_previews_adds_and_lifts_a_mute(service):
    found = api(service, "mutes/preview?evaluator=grounding&pattern=95")[1]
    assert (found["matches"], found["failures"]) == (1, 2)
    assert api(service, "mutes", {"evaluator": "groundng", "code": "a"})[0] == 400
    mute = api(service, "mutes", {"evaluator": "grounding", "pattern": "95"})[1]
    wait_for_failures(service, 1)
    assert [api(service, f"mutes/{mute['id']}", method="DELETE")[0] for _ in range(2)] == [204, 404]
    wait_for_failures(service, 2)


def test_a_reviewer_marks_a_verdict_and_mutes_its_kind_without_javascript(service):
    failed = service.invocations(evaluator="grounding", outcome="fail")[0]["id"]
    with browser_page(java_script_enabled=False) as page:
        page.goto(f"{service.web_url}/invocations/{failed}")
        page.get_by_label("grounding is wrong").check()
        page.get_by_role("button", name="Save review").click()
        wait_for_failures(service, 1)
        assert "Precision on this agent: 0%" in page.inner_text("#verdicts")
        page.get_by_role("link", name="Mute failures like this").first.click()
        assert "2 of 2 stored failures" in page.get_by_role("status").inner_text()
        page.get_by_label("Why it is a false alarm").fill("<b>quotes</b>")
        page.get_by_role("button", name="Mute these").click()
        wait_for_failures(service, 0)
        assert "<b>quotes</b>" in page.inner_text("table")
        page.get_by_role("button", name="Lift").click()
        wait_for_failures(service, 1)
        page.goto(f"{service.web_url}/invocations/{failed}")
        page.get_by_label("grounding is unmarked").check()
        page.get_by_label("Bad", exact=True).check()
        page.get_by_role("button", name="Save review").click()
        wait_for_failures(service, 2)
