"""The release gate: scores runs of an agent against a suite of test cases, and says whether to ship."""

from tracegrade.errors import InputError
from tracegrade.workflows.gate.report import Report
from tracegrade.workflows.gate.run import gate

__all__ = ["InputError", "Report", "gate"]
