import pytest

from tests.support.spans import span
from tracegrade.assembly.dialects import parse_span


@pytest.mark.parametrize("further_keys", [0, 100])
def test_spans_that_differ_only_in_their_provider_keep_their_own_dialects(further_keys):
    common = {"gen_ai.operation.name": "chat", **{f"app.{number}": number for number in range(further_keys)}}
    providers = ("strands-agents", "other", ["a", "list"], "strands-agents")
    spans = [span(1, None, "chat", attributes={**common, "gen_ai.provider.name": each}) for each in providers]
    assert [parse_span(each, ()).framework for each in spans] == ["strands", None, None, "strands"]
