"""OTLP: its encodings, its transports, and the spans and log records it carries."""
