"""Finds where an answer says or implies that something was done."""
