"""Saves reviews, and measures evaluators by the marks in them."""
