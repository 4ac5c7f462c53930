"""Test cases in Google ADK's evalset format: loading them, matching invocations to them, and pseudonymising them."""

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.evalset.cases import ADK_METRICS, DEFAULT_THRESHOLDS, Case, Criterion
from tracegrade_evals.evalset.criteria import read_checks
from tracegrade_evals.evalset.document import EvalsetError, read_json
from tracegrade_evals.evalset.loading import CRITERIA_FILE, criteria_file_in, load_cases, read_cases
from tracegrade_evals.evalset.masked_values import written_as_in
from tracegrade_evals.evalset.matching import CaseIndex, Match, normalised
from tracegrade_evals.evalset.pseudonyms import Pseudonymiser, pseudonym_kinds
from tracegrade_evals.evalset.schema import MultiRunConfig, RunRule

__all__ = [
    "ADK_METRICS",
    "CRITERIA_FILE",
    "DEFAULT_THRESHOLDS",
    "Case",
    "CaseIndex",
    "Criterion",
    "EvalsetError",
    "Match",
    "MultiRunConfig",
    "Pseudonymiser",
    "RunRule",
    "criteria_file_in",
    "load_cases",
    "normalised",
    "pseudonym_kinds",
    "read_cases",
    "read_checks",
    "read_json",
    "snake_case",
    "written_as_in",
]
