"""Receives OTLP requests and reads trace files, masks them, and commits them to the store."""
