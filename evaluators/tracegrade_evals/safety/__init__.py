"""Evaluators for leaks, prompt injection and refusals, and the functions that find and mask sensitive data."""

from tracegrade_evals.analysis.personal.placeholders import placeholder
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, SensitiveKind, find_sensitive
from tracegrade_evals.analysis.personal.text_masking import TextMasker
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.passages import replace_spans

__all__ = ["ALL_KINDS", "SensitiveKind", "TextMasker", "find_sensitive", "flatten", "placeholder", "replace_spans"]
