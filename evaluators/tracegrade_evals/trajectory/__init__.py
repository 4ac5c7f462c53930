"""Evaluators of what an agent did with its tools."""
