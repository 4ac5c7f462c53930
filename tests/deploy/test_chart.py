import json
import subprocess
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from tests.support.deployment import DEPLOY, ROOT, TOKENS, parsed
from tests.support.programs import program
from tracegrade.cli import main
from tracegrade.grading.plan import load_config
from tracegrade.service.access.policy import host_names

CHART = DEPLOY / "helm/tracegrade"
SECRETS = {
    "tokens": {f"{name.split('_')[1].lower()}-token": value for name, value in TOKENS.items()},
    "database": {"url": "postgresql://tracegrade@database/tracegrade"},
}
SQLITE = {"access": {"secret": "tokens"}}
POSTGRESQL = {**SQLITE, "store": {"postgresql": {"secret": "database"}}, "replicas": 3}
EVERYTHING = {
    **POSTGRESQL,
    "roles": {"split": True, "evaluate": {"replicas": 5, "resources": {"limits": {"memory": "8Gi"}}}},
    "tls": {"secret": "certificate"},
    "config": {"retention": {"days": 30}, "limits": {"request_bytes": 134217728}, "evalsets": ["cases.json"]},
    "configFiles": {"cases.json": json.dumps([{"query": "Is {{ this }} text?", "reference": "Yes."}])},
    "env": [{"name": "JUDGE_KEY", "value": "a-key"}],
    "volumes": [{"name": "models", "emptyDir": {}}],
    "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    "podLabels": {"team": "agents"},
    "tolerations": [{"operator": "Exists"}],
    **{part: {"enabled": True} for part in ("serviceMonitor", "prometheusRule", "dashboards")},
}
SET_UPS = {
    "sqlite": SQLITE,
    "anonymous": {"access": {"allowAnonymous": True, "allowedHosts": ["tracegrade.example.com"]}},
    "postgresql": POSTGRESQL,
    "everything": EVERYTHING,
}


def helm(values, *args):
    command = [program("helm"), *args, CHART, "--values=-"]
    text = values if isinstance(values, str) else json.dumps(values)
    return subprocess.run(command, input=text, capture_output=True, text=True)


def rendered(values, kind=None):
    done = helm(values, "template", "tracegrade")
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each and kind in (None, each["kind"])]


def value_of(variable):
    if "value" in variable:
        return variable["value"]
    reference = variable["valueFrom"]["secretKeyRef"]
    return SECRETS[reference["name"]][reference["key"]]


@pytest.mark.parametrize("values", SET_UPS.values(), ids=SET_UPS)
def test_each_set_up_lints_and_gives_the_service_what_it_can_read(values, tmp_path):
    linted = helm(values, "lint", "--strict")
    assert linted.returncode == 0, linted.stdout
    objects = {(each["kind"], each["metadata"]["name"]): each for each in rendered(values)}
    for name, text in objects["ConfigMap", "tracegrade"]["data"].items():
        (tmp_path / name).write_text(text)
    deployments = [each for (kind, _), each in objects.items() if kind == "Deployment"]
    assert len(deployments) == (2 if "roles" in values else 1)
    for deployment in deployments:
        pod = deployment["spec"]["template"]["spec"]
        [container] = pod["containers"]
        assert pod["enableServiceLinks"] is False
        assert {each["name"] for each in container["volumeMounts"]} == {each["name"] for each in pod["volumes"]}

        environment = {each["name"]: value_of(each) for each in container["env"]}
        options = parsed(container["args"], environment)
        assert options["allow_anonymous"] != (set(TOKENS) <= set(environment))
        assert bool(host_names(options["allowed_host"])) == options["allow_anonymous"]
        assert bool(options["tls_cert"]) == bool(options["tls_key"]) == ("tls" in values)
        assert options["store_url"].startswith("postgresql://" if "store" in values else "sqlite:////data/")
        config = load_config(tmp_path / options["config_path"].relative_to("/etc/tracegrade"))
        assert config.retention.days == (30 if "config" in values else 7)
        assert container["ports"][-1] == {"name": "web", "containerPort": options["web_port"]}
        assert container["readinessProbe"]["httpGet"]["scheme"] == ("HTTPS" if "tls" in values else "HTTP")
    assert (("PersistentVolumeClaim", "tracegrade") in objects) == ("store" not in values)


def test_senders_reach_only_receivers_and_prometheus_reaches_every_role():
    pods = [each["spec"]["template"] for each in rendered(EVERYTHING, "Deployment")]
    labels = [pod["metadata"]["labels"] for pod in pods]
    reached = {
        service["metadata"]["name"]: {
            each["app.kubernetes.io/component"]
            for each in labels
            if service["spec"]["selector"].items() <= each.items()
        }
        for service in rendered(EVERYTHING, "Service")
    }
    assert reached == {"tracegrade": {"receive"}, "tracegrade-metrics": {"receive", "evaluate"}}
    assert [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in pods] == ["8Gi", "2Gi"]


def test_only_a_change_that_cannot_be_reloaded_restarts_the_pods():
    def deployment(**config):
        return rendered({**SQLITE, "config": config}, "Deployment")

    assert deployment(evaluators={"grounding": False}, traces={"sample_rate": 0.5}) == deployment()
    assert deployment(limits={"label_sets": 50}) != deployment()
    assert deployment(traces={"grace_seconds": 1}) != deployment()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({**SQLITE, "replicas": 2}, "SQLite serves one replica"),
        ({**SQLITE, "roles": {"split": True}}, "SQLite serves one replica"),
        ({}, "Set access.secret"),
        ({**SQLITE, "replicaCount": 2}, "replicaCount"),
        ({**SQLITE, "prometheusRule": {"enabled": True}, "config": {"objectives": {}}}, "tracegrade rules"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(values, cause):
    done = helm(values, "template", "tracegrade")
    assert done.returncode != 0
    assert cause in done.stderr


def test_the_rules_are_the_generators(tmp_path):
    url = "https://tracegrade.example.com"
    [rule] = rendered({**EVERYTHING, "webUrl": f"{url}/"}, "PrometheusRule")
    assert rule["spec"] == yaml.safe_load(CliRunner().invoke(main, ["rules", f"--base-url={url}"]).stdout)
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rule["spec"]))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)

    own = CliRunner().invoke(main, ["rules", "--runbook-url=https://example.com/runbook"]).stdout
    [rule] = rendered({**SQLITE, "prometheusRule": {"enabled": True, "rules": own}}, "PrometheusRule")
    assert rule["spec"] == yaml.safe_load(own)


def test_the_dashboards_are_the_repositorys():
    maps = [each for each in rendered(EVERYTHING, "ConfigMap") if "grafana_dashboard" in each["metadata"]["labels"]]
    held = {name: json.loads(text) for each in maps for name, text in each["data"].items()}
    assert held == {f"tracegrade-{path.name}": json.loads(path.read_text()) for path in ROOT.glob("dashboards/*.json")}
    assert held


def test_the_chart_names_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_a_judges_choices_keep_the_words_yes_and_no():
    values = """
    access: {secret: tokens}
    config:
      evaluators:
        grounding: false
        tool_loops: {threshold: 1}
        polite: {type: judge, criteria: Is it polite, choices: {yes: 1, partly: 0.5, no: 0}}
    """
    [config_map] = rendered(values, "ConfigMap")
    evaluators = yaml.safe_load(config_map["data"]["tracegrade.yaml"])["evaluators"]
    assert evaluators["polite"]["choices"] == {"yes": 1, "partly": 0.5, "no": 0}
    assert (evaluators["grounding"], evaluators["tool_loops"]) == (False, {"threshold": 1})
