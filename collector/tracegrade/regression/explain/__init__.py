"""Finds what a regression goes with, and the invocations that show it."""
