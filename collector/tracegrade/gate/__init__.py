"""The release gate: scores runs of an agent against a suite of test cases, and says whether to ship."""

from tracegrade.errors import InputError
from tracegrade.gate._gate import gate
from tracegrade.gate._report import Report

__all__ = ["InputError", "Report", "gate"]
