"""Generates the Prometheus rules."""
