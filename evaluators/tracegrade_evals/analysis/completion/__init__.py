"""Finds the signs that a turn left its task undone."""
