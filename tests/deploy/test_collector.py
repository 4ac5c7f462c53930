"""No Collector runs here: these follow the files' wiring, and hold them to the service's limits."""

import pytest
import yaml

from tests.support.deployment import DEPLOY
from tracegrade.config import Config


def reached(config, receiver, signal):
    """The exporters that can get what enters through that receiver or connector."""
    found = set()
    for name, pipeline in config["service"]["pipelines"].items():
        if name.split("/")[0] == signal and receiver in pipeline["receivers"]:
            assert set(pipeline.get("processors", [])) <= set(config["processors"])
            for exporter in pipeline["exporters"]:
                found |= reached(config, exporter, signal) if exporter in config.get("connectors", {}) else {exporter}
    return found


@pytest.mark.parametrize("name", ["tee.yaml", "shards.yaml"])
def test_traces_and_logs_reach_both_destinations_in_a_form_that_the_service_takes(name):
    config = yaml.safe_load((DEPLOY / "collector" / name).read_text())
    exporters = config["exporters"]
    assert len({each["endpoint"] for each in exporters.values()}) == 2
    assert reached(config, "otlp", "traces") == reached(config, "otlp", "logs") == set(exporters)
    for exporter in [each for key, each in exporters.items() if key != "otlp_http/backend"]:
        assert exporter["compression"] == "gzip"
        assert exporter["sending_queue"]["batch"]["max_size"] <= Config().limits.request_bytes


def test_a_services_logs_go_to_the_shard_that_has_its_traces():
    connectors = yaml.safe_load((DEPLOY / "collector/shards.yaml").read_text())["connectors"]
    assert str(connectors["routing/traces"]).replace("traces/", "logs/") == str(connectors["routing/logs"])
