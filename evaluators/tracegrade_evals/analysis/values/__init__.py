"""Finds the values that an answer asserts, and looks for them in its evidence."""
