"""An OpenAI-compatible endpoint on loopback that answers from a script."""

import itertools
import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tracegrade_evals import Judge

_serial = itertools.count()


@dataclass
class Response:
    """`body` is bytes, text or JSON data. `drip` is the wait after each byte, of the head too if `drip_head`."""

    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0
    drip_head: bool = False


@dataclass
class Received:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body.get("messages", ())) or self.body.get("input")


def completion(text, *, finish_reason="stop", usage=None, model="scripted", delay=0, **message):
    """A chat completion. `usage` is (input tokens, output tokens)."""
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
    body = {"object": "chat.completion", "model": model, "choices": [choice]}
    if usage:
        body["usage"] = dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), usage, strict=False))
    return Response(body=body, delay=delay)


def moderation(flagged, **scores):
    return Response(body={"results": [{"flagged": flagged, "category_scores": scores}]})


def failure(status, /, message="failed", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


class ScriptedJudge:
    """The script is a list of replies whose last repeats, or a function from a Received to a reply.

    A reply is the model's text, a dict for the model to say as JSON, or a Response.
    """

    def __init__(self, script, tls=None):
        self.script = script
        self.requests = []
        self.max_at_once = 0
        self.hang_ups = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.scripted = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        # Clients remember an endpoint by its URL, and ports are reused.
        self.base_url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/{next(_serial)}/v1"

    def judge(self, **options):
        return Judge(**{"base_url": self.base_url, "model": "scripted", **options})

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, connection):
        with self._lock:
            position = len(self.requests)
            self.requests.append(request)
            self._at_once += 1
            self.max_at_once = max(self.max_at_once, self._at_once)
        try:
            reply = self.script(request) if callable(self.script) else self.script[min(position, len(self.script) - 1)]
            if not isinstance(reply, Response):
                reply = completion(reply if isinstance(reply, str) else json.dumps(reply))
            self._delay(reply.delay, connection)
        finally:
            with self._lock:
                self._at_once -= 1
        try:
            self._write(reply, connection)
        except OSError:
            self.hang_ups += 1

    def _delay(self, seconds, connection):
        """Wait that long, unless the server stops or the client hangs up."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self._closed.is_set():
            if select.select([connection], [], [], min(left, 0.05))[0]:
                self.hang_ups += 1
                return

    def _write(self, reply, connection):
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close"}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | reply.headers).items())
        whole = f"HTTP/1.1 {reply.status} Scripted\r\n{lines}\r\n".encode() + body
        at_once = len(whole) if not reply.drip else 0 if reply.drip_head else len(whole) - len(body)
        connection.sendall(whole[:at_once])
        for byte in whole[at_once:]:
            connection.sendall(bytes([byte]))
            if self._closed.wait(reply.drip):
                return


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.scripted.answer(Received(self.path, dict(self.headers), body, time.monotonic()), self.connection)
