"""A real Alertmanager on a free loopback port, and the webhook that it calls."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

from tests.support.programs import free_port, program
from tests.support.servers import serving
from tests.support.service import fetch

CONFIG = Path(__file__).parents[2] / "deploy" / "alertmanager" / "alertmanager.yml"


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Alertmanager:
    """The deployed config, run quickly. `notifications` holds what its webhook or Slack receivers were sent."""

    def __init__(self, folder, slack=False):
        self._slack = slack
        self._program = program("prometheus-alertmanager", "alertmanager")
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.notifications = []

    def __enter__(self):
        with ExitStack() as stack:
            webhook = stack.enter_context(HTTPServer(("127.0.0.1", 0), _Webhook))
            webhook.notifications = self.notifications
            threading.Thread(target=webhook.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(webhook.shutdown)
            config = yaml.safe_load(CONFIG.read_text())
            config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
            url = f"http://127.0.0.1:{webhook.server_port}/"
            slack = {"slack_configs": [{"api_url": url, "send_resolved": True}]}
            receiver = slack if self._slack else {"webhook_configs": [{"url": url}]}
            config["receivers"] = [{"name": each["name"], **receiver} for each in config["receivers"]]
            config["templates"] = [str(CONFIG.parent / pattern) for pattern in config["templates"]]
            (self.folder / "config.yml").write_text(yaml.safe_dump(config))
            self.port = free_port()
            flags = ["--config.file=config.yml", "--storage.path=data", "--cluster.listen-address="]
            self.url = stack.enter_context(serving(self._program, self.port, flags, self.folder))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def post(self, alerts):
        reply = fetch(f"{self.url}/api/v2/alerts", json.dumps(alerts).encode(), {"Content-Type": "application/json"})
        assert reply.status == 200, reply.body

    def delivered(self, name):
        return [
            alert for each in self.notifications for alert in each["alerts"] if alert["labels"]["alertname"] == name
        ]
