"""Users' regular expressions, for the service. RE2 runs them, in linear time."""

from tracegrade_evals.analysis.text.patterns import Pattern, search

__all__ = ["Pattern", "search"]
