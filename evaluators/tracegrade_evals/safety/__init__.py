"""Evaluators for leaks, prompt injection and refusals, and the masking of sensitive data."""

from tracegrade_evals.analysis.personal.placeholders import is_masked, without_keys
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, SensitiveKind
from tracegrade_evals.analysis.personal.text_masking import TextMasker
from tracegrade_evals.analysis.text.flatten import flatten

__all__ = ["ALL_KINDS", "SensitiveKind", "TextMasker", "flatten", "is_masked", "without_keys"]
