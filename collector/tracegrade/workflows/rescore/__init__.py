"""Tries a config on stored traffic."""
