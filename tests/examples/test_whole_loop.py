"""From a bad trace, through the page and its download, to a gate that stops the same release."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.support.adk import run_with_adk
from tests.support.browser import browser_page
from tests.support.service import Service, run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
BROKEN, MENDED = {"BROKEN_RELEASE": "1"}, {}


def correct_on_the_page(service, first_turn, suite):
    with browser_page() as page:
        page.goto(f"{service.web_url}/invocations?outcome=fail")
        page.get_by_role("link", name="Please refund it").click()
        assert page.locator("mark").first.inner_text() == "$95.00"
        corrected = page.url
        page.fill("#answer", "I have refunded $42.50 for order A-1001.")
        page.get_by_label("These calls are right").check()
        with page.expect_navigation():
            page.get_by_role("button", name="Save review").click()

        # The customer should have been verified in the turn before.
        page.goto(f"{service.web_url}/invocations/{first_turn['id']}")
        page.get_by_label("Good", exact=True).check()
        page.locator(".spare [id^=name-]").first.fill("verify_user")
        page.locator(".spare [id^=args-]").first.fill('{"customer_id": "C-2041"}')
        page.locator("[id^=position-]").first.fill("3")
        with page.expect_navigation():
            page.get_by_role("button", name="Save review").click()

        page.goto(corrected)
        page.get_by_role("link", name="Preview", exact=True).click()
        assert page.inner_text("#totals").startswith("1 case, 0 drafts")
        page.get_by_label("Evalset id").fill("refunds")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download evalset").click()
        with zipfile.ZipFile(download.value.path()) as archive:
            archive.extractall(suite)


def test_a_corrected_trace_fails_the_broken_agent_and_passes_the_mended_one(tmp_path):
    config = yaml.safe_load((ROOT / "examples/adk_agent/tracegrade.yaml").read_text())
    suite = tmp_path / "suite"
    with Service(tmp_path / "service", config) as service:
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": service.otlp_url}
        ran = run_with_adk("examples.adk_agent", [BROKEN | endpoint, MENDED | endpoint], cwd=ROOT)
        assert [code for code, _ in ran] == [0, 0], ran
        service.wait_for_invocations(4)
        correct_on_the_page(service, service.invocations(version="1.1.0-broken")[-1], suite)

        evalset = suite / "refunds.evalset.json"
        [case] = json.loads(evalset.read_text())["eval_cases"]
        assert (len(case["conversation"]), "95" in json.dumps(case["conversation"][1]["final_response"])) == (2, False)

        gated = [run("gate", suite, "--store", service.store, "--version", each) for each in ("1.1.0-broken", "1.0.0")]
        assert [each.returncode for each in gated] == [1, 0], gated
        assert "verify_user" in gated[0].stdout

    # `adk eval` keeps its history in the agent's folder.
    agent = shutil.copytree(ROOT / "examples/adk_agent", tmp_path / "agents" / "refunds")
    broken, mended = run_with_adk(
        "google.adk.cli",
        [{**each, "HOME": str(tmp_path)} for each in (BROKEN, MENDED)],
        cwd=tmp_path,
        arguments=["eval", agent, evalset, "--config_file_path", suite / "test_config.json"],
        preload="google.adk.evaluation.local_eval_service",
    )
    assert "Tests passed: 0\n  Tests failed: 1" in broken[1]
    assert (mended[0], "Tests passed: 1\n  Tests failed: 0" in mended[1]) == (0, True), mended[1]
