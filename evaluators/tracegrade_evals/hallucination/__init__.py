"""Evaluators that check an answer against its evidence."""
