"""The triage pages, rendered on the server."""
