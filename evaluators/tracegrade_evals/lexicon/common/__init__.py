"""Notation that belongs to no language: numbers, identifiers, markup, keys and field names."""
