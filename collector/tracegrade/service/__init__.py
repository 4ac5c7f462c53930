"""The running service: its ports, its workers and its periodic tasks."""
