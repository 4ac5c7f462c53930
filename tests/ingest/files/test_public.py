import pytest

from tests.support.shared import SHARED, needs_shared
from tracegrade.grading.plan import load_config
from tracegrade.ingest.files import read_exports
from tracegrade.store.filter import Filter
from tracegrade.store.search import scan
from tracegrade.workflows.score import graded_store

pytestmark = needs_shared
TRACES = SHARED / "public" / "traces"


def test_every_public_trace_file_is_read_whole():
    paths = sorted(TRACES.iterdir())
    assert paths
    for path in paths:
        exports = list(read_exports([path]))
        assert sum(export.accepted for export in exports) > 0, path
        assert not any(export.rejected for export in exports), path


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("jaeger_adk_helm.json", ["helm_list_releases"]),
        ("tempo_adk_batches.json", ["helm_list_releases"]),
        ("jaeger_adk_k8s.json", []),
    ],
)
def test_an_export_from_a_trace_store_gives_one_whole_invocation(name, calls):
    with graded_store(read_exports([TRACES / name]), load_config(None)) as graded:
        [record] = scan(graded.database, Filter())
    assert ([call.name for call in record.invocation.tool_calls], record.invocation.partial) == (calls, False)
