"""Replaces sensitive values before they are stored."""
