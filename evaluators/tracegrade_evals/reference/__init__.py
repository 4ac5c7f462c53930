"""Evaluators that compare an invocation with what was expected."""
