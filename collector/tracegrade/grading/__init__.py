"""Runs the configured evaluators on an invocation, so that no fault of one harms another."""
