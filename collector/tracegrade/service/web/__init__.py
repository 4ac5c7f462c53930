"""The web port: health, metrics and the API."""
