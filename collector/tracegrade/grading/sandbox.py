"""Runs users' own evaluators in a process that can be killed."""

from __future__ import annotations

import time
from multiprocessing.connection import Connection

import msgspec

from tracegrade.config import Config
from tracegrade.config.model import EvaluatorEntry
from tracegrade.grading.checks import Check, checks_of, make_check
from tracegrade.grading.child_process import Child
from tracegrade.heartbeat import heartbeat
from tracegrade_evals import Invocation, Need, Reference, Result
from tracegrade_evals.abridging import AbridgedTurn

# Users' modules may load a model when they are imported.
_START_SECONDS = 120
_RESULT = msgspec.json.Decoder(Result)


class Sandbox:
    """A child process that runs one check at a time. It starts on first use, and again after a timeout or crash."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: Child | None = None
        self._sent: Invocation | None = None
        self._start_seconds = 0.0

    def run(self, check: Check, invocation: Invocation, reference: Reference | None) -> tuple[Result, float]:
        """Return the result, and the seconds lost if the process had to be ended."""
        if not check.built_in and _needs_what_was_cut(check, invocation):
            return check.skip("missing_history", "it needs all of an earlier turn, which is large and abridged"), 0.0
        started = time.monotonic()
        try:
            child = self._child or self._start()
            started = time.monotonic()
            settings = (check.name, check.evaluator.fingerprint), check.type, check.options
            child.pipe.send((settings, None if invocation is self._sent else invocation, reference))
            self._sent = invocation
            return _RESULT.decode(self._receive(child, check.entry.timeout_seconds)), 0.0
        except TimeoutError:
            self.close()
            result = check.timed_out()
        except (EOFError, OSError):
            result = check.error("crashed", f"its process ended with {self.close(timeout=1)}")
        except BaseException:
            self.close()  # End it, or its late reply would be taken for the next invocation's.
            raise
        return result, time.monotonic() - started + self._start_seconds

    def close(self, timeout: float = 0) -> str:
        """End the process, giving it that long to exit, and return how it ended."""
        child, self._child, self._sent = self._child, None, None
        return child.end(timeout) if child else "no start"

    def _start(self) -> Child:
        started = time.monotonic()
        child = self._child = Child(own_group=True)
        child.run(_serve, self._config)
        self._receive(child, _START_SECONDS)
        self._start_seconds = time.monotonic() - started
        return child

    def _receive(self, child: Child, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while not child.pipe.poll(min(1.0, max(0.0, deadline - time.monotonic()))):
            if time.monotonic() >= deadline:
                raise TimeoutError
            heartbeat()
        return child.pipe.recv_bytes()


def _needs_what_was_cut(check: Check, invocation: Invocation) -> bool:
    needs = check.evaluator.needs
    return Need.HISTORY in needs and any(
        isinstance(turn, AbridgedTurn) and not turn.shortened.isdisjoint(needs) for turn in invocation.history
    )


def _serve(pipe: Connection, config: Config) -> None:
    checks = {(check.name, check.evaluator.fingerprint): check for check in checks_of(config)}
    pipe.send_bytes(b"")
    invocation = Invocation()
    while True:
        (key, type_name, options), sent, reference = pipe.recv()
        invocation = sent or invocation
        if key not in checks:  # A test case has given it other options.
            checks[key] = make_check(config, key[0], type_name, options, EvaluatorEntry(), "case")
        check = checks[key]
        try:
            encoded = msgspec.json.encode(check.evaluator(invocation, reference), enc_hook=_as_json)
            _RESULT.decode(encoded)
        except BaseException as error:
            encoded = msgspec.json.encode(check.raised(error))
        pipe.send_bytes(encoded)


def _as_json(value: object) -> object:
    """Convert NumPy's values, which are common in a result's details."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a result holds a {type(value).__name__}, which is not JSON")
