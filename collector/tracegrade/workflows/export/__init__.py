"""Turns stored invocations into evalsets."""
