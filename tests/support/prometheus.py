"""A real Prometheus on a free loopback port."""

import json
import urllib.parse
from pathlib import Path

import yaml

from tests.support.programs import free_port, program, wait_for
from tests.support.servers import serving
from tests.support.service import fetch

DEPLOYED = Path(__file__).parents[2] / "deploy" / "prometheus"


class Prometheus:
    """The deployed config, run quickly. `targets` and `alertmanagers` are loopback ports."""

    def __init__(self, folder, targets, rule_files=(DEPLOYED / "rules.yml",), alertmanagers=()):
        self._program = program("prometheus")
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        config = yaml.safe_load((DEPLOYED / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = list(map(str, rule_files))
        config["scrape_configs"] = [{**config["scrape_configs"][0], **_on_loopback(targets)}]
        config["alerting"] = {"alertmanagers": [_on_loopback(alertmanagers)]}
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def __enter__(self):
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--enable-feature=exemplar-storage"]
        self._server = serving(self._program, free_port(), flags, self.folder)
        self.url = self._server.__enter__()
        return self

    def __exit__(self, *_):
        self._server.__exit__(None, None, None)

    def api(self, path, **parameters):
        reply = fetch(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert reply.status == 200, reply.body
        return json.loads(reply.body)["data"]

    def query(self, expression):
        """Return each series of an instant query as (labels, value)."""
        return [(each["metric"], float(each["value"][1])) for each in self.api("query", query=expression)["result"]]

    def wait_for(self, expression):
        return wait_for(lambda: self.query(expression), what=expression)


def _on_loopback(ports):
    return {"static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}]}
