import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.deployment import DEPLOY, TOKENS, parsed
from tests.support.programs import program
from tests.support.service import Service, run
from tracegrade.grading.plan import load_config

pytestmark = pytest.mark.slow

SECRETS = {**TOKENS, "GRAFANA_PASSWORD": "a-password"}


def compose_config(secrets):
    command = [program("docker-compose"), f"--file={DEPLOY / 'compose.yaml'}", f"--env-file={os.devnull}"]
    command += ["--profile=demo", "config", "--format=json"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"], **secrets}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose_config(SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def outside(service, path):
    """The repository's file that the container sees at that path."""
    binds = [mount for mount in service["volumes"] if mount["type"] == "bind"]
    [mount] = [mount for mount in binds if Path(path).is_relative_to(mount["target"])]
    found = Path(mount["source"]) / Path(path).relative_to(mount["target"])
    assert found.exists()
    return found


def config_file(service):
    return outside(service, service["command"][0].removeprefix("--config.file="))


def test_it_does_not_start_without_a_token():
    done = compose_config({**SECRETS, "TRACEGRADE_READ_TOKEN": ""})
    assert done.returncode != 0
    assert "TRACEGRADE_READ_TOKEN" in done.stderr


def test_ports_stay_on_loopback_and_every_mount_exists(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for each in services.values() for mount in each.get("volumes", []) if mount["type"] == "bind"]
    assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)
    assert [name for name, each in services.items() if each.get("profiles")] == ["demo"]


def test_the_parts_find_each_other(services):
    serve = parsed(["serve"], services["tracegrade"]["environment"])
    demo = parsed(services["demo"]["command"], services["demo"]["environment"])
    assert demo["endpoint"] == f"http://tracegrade:{serve['http_port']}"
    assert demo["url"] == f"http://tracegrade:{serve['web_port']}"
    assert "verify_first" in load_config(outside(services["tracegrade"], serve["config_path"])).evaluators

    [job] = yaml.safe_load(config_file(services["prometheus"]).read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"tracegrade:{serve['web_port']}"]}]
    [secret] = services["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"

    grafana = services["grafana"]
    provisioning = outside(grafana, "/etc/grafana/provisioning/dashboards/tracegrade.yml")
    [provider] = yaml.safe_load(provisioning.read_text())["providers"]
    home = outside(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home.parent == outside(grafana, provider["options"]["path"])


def test_prometheus_and_alertmanager_accept_their_files(services, tmp_path):
    text = config_file(services["prometheus"]).read_text()
    (tmp_path / "prometheus.yml").write_text(text.replace("/run/secrets", str(tmp_path)))
    (tmp_path / "read_token").write_text("a-token")
    (tmp_path / "rules.yml").symlink_to(outside(services["prometheus"], "/etc/prometheus/rules.yml"))
    subprocess.run([program("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True)
    subprocess.run([program("amtool"), "check-config", config_file(services["alertmanager"])], check=True)


def test_the_demo_reaches_a_running_service_with_the_stacks_config_and_tokens(services, tmp_path):
    config = yaml.safe_load((DEPLOY / "compose/config/tracegrade.yaml").read_text())
    with Service(tmp_path, config, env=services["tracegrade"]["environment"]) as service:
        addresses = [f"--endpoint=http://127.0.0.1:{service.http_port}", f"--url=http://127.0.0.1:{service.web_port}"]
        done = run("demo", "--seconds=1", *addresses, env={**os.environ, **services["demo"]["environment"]})
    assert done.returncode == 0, done.stderr
    for name in ("grounding", "thumbs", "verify_first"):
        assert f"{name} pass rate fell" in done.stdout
