"""Finds and erases the traces of a user or a conversation."""
