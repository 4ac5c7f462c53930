"""Compares two releases, models or periods, from the rollups alone."""
