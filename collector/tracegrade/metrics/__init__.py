"""Prometheus metrics. Workers keep tallies, and the parent process owns the registry."""
