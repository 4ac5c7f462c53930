"""Finds personal data and secrets."""
