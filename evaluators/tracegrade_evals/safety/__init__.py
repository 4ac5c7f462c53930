"""Evaluators of what an agent gave away, was told to do, or would not do."""
