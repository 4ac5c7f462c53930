"""Keeps control codes in senders' text away from terminals and scrapers."""

from __future__ import annotations


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)
