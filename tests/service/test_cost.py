"""A running service prices turns, takes up new prices without an alarm, and warns when the agent gets dearer."""

import functools
import itertools
import json

import pytest
import yaml

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service
from tests.support.spans import agent, chat, says, user

pytestmark = pytest.mark.slow


def send(service, name, count, version, cached):
    for n in range(count):
        counts = {"gen_ai.usage.cache_read.input_tokens": cached, "gen_ai.usage.reasoning.output_tokens": 4}
        spans = [agent(1), chat(2, 1, [user(f"Order {n}?")], says("Sent."), tokens=(1000, 10), attributes=counts)]
        traces = otlp.traces(otlp.in_trace(f"{name} {n}", spans, service_name="shop", service_version=version))
        assert service.post(traces).status == 200
    [last] = service.wait_for_invocations(trace_id=otlp.trace_id(f"{name} {count - 1}"))
    service.drain()
    return last


def regressions(service):
    return json.loads(service.get("/api/v1/regressions").body)["regressions"]


def test_a_lost_cache_is_a_regression_and_a_new_price_is_not(tmp_path):
    with Service(tmp_path, {"prices": {"model": {"input": 1, "cached_input": 0.1, "output": 2}}}) as service:
        first = send(service, "first", 300, "1", 900)
        assert first["usage"]["cost_usd"] == 0.00021
        page = service.get(f"/invocations/{first['id']}").body.decode()
        assert "1,000 in (900 read from the cache), 10 out (4 reasoning)" in page
        assert "$0.00021" in page

        [file] = tmp_path.glob("*.yaml")
        config = yaml.safe_load(file.read_text()) | {
            "prices": {"model": {"input": 10, "cached_input": 1, "output": 20}}
        }
        file.write_text(json.dumps(config))
        probes = itertools.count()
        wait_for(
            lambda: send(service, f"probe {next(probes)}", 1, "1", 900)["usage"]["cost_usd"] == 0.0021, what="prices"
        )
        send(service, "repriced", 300, "1", 900)
        baseline = functools.partial(service.metric, "tracegrade_baseline", measure="cost_usd")
        wait_for(lambda: baseline() == pytest.approx(0.0021, rel=0.05), what="the new baseline")
        assert regressions(service) == []

        send(service, "uncached", 200, "2", 0)
        [found] = wait_for(lambda: regressions(service), what="a regression")
        assert found["evaluator"] == "behaviour:cost"
        page = service.get(f"/regressions/{found['id']}").body.decode()
        assert "Cost per invocation rose from $0.0021 to $0.010" in page
        assert "goes with version 2" in page
