"""Deletes what is old, what does not fit, and what someone asks to have forgotten."""
