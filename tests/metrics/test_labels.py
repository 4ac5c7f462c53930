from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.tallies import tally_batch
from tracegrade.metrics.labels import MAX_CHARACTERS, AgentLabels, label_value
from tracegrade.metrics.registry import Metrics
from tracegrade.text import OVERFLOW
from tracegrade_evals import Invocation, Outcome, Result, ToolCall


def named(labels, *agent_keys):
    labels.count(dict.fromkeys(agent_keys, 1))
    return [labels(each) for each in agent_keys]


def test_endless_names_end_in_the_overflow_value_and_earlier_ones_keep_theirs():
    labels = AgentLabels(8)
    assert len(set(named(labels, *((f"service-{n}", None, None) for n in range(1000))))) == 8 + 8 + 1
    assert labels(("service-3", None, None)) == ("service-3", "unknown", "unknown")
    assert labels(("service-999", None, None)) == (OVERFLOW,) * 3


def test_one_service_with_endless_agent_names_leaves_room_for_the_others():
    labels = AgentLabels(8)
    assert ("noisy", OVERFLOW, OVERFLOW) in named(labels, *(("noisy", None, f"agent-{n}") for n in range(1000)))
    assert named(labels, ("quiet", "prod", "helper")) == [("quiet", "prod", "helper")]


def test_a_busy_agent_takes_over_the_series_of_an_idle_name():
    metrics = Metrics(4)
    for name, count in (("idle", 1), ("busy", 10)):
        invocation = Invocation(service="shop", agent=name, tool_calls=(ToolCall("find"),))
        metrics.record(tally_batch(*[(invocation, [Result("e", Outcome.FAIL, 0.0)])] * count))
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]
    assert {sample.labels.get("agent") for sample in samples} == {None, "busy"}


def test_long_values_are_cut_and_stay_distinct():
    first, second = label_value("x" * 500 + "a"), label_value("x" * 500 + "b")
    assert (len(first), first != second) == (MAX_CHARACTERS, True)


@given(st.text(st.characters() | st.sampled_from('"\\\n\0\ud800{}'), max_size=150))
def test_any_name_gives_an_exposition_that_parses_back(name):
    metrics = Metrics(10)
    invocation = Invocation(service=name, version=name, tool_calls=(ToolCall(name),), trace_id="ab")
    metrics.record(tally_batch((invocation, [Result("e", Outcome.FAIL, 0.0, code=name)])))
    families = {
        family.name: family for family in text_string_to_metric_families(generate_latest(metrics.registry).decode())
    }
    [sample] = families["tracegrade_invocations"].samples
    assert (sample.labels["service"], sample.value) == (label_value(name), 1)
