"""Sends requests to a running service over OTLP/HTTP."""
