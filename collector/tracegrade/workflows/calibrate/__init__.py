"""Measures an evaluator against labelled invocations."""
