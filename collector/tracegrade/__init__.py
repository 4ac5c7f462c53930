"""The tracegrade service and command."""
