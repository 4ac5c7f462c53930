"""A far cheaper test than a regular expression of whether text could hold a kind of value."""

from __future__ import annotations

import string


class Shape:
    """Reduces text to one byte a character: the symbol of its class, or a space. `skip` is left out."""

    def __init__(self, classes: dict[str, str], skip: str = "") -> None:
        symbols = {char: symbol for symbol, members in classes.items() for char in members}
        self._table = bytes(ord(symbols.get(chr(code), " ")) for code in range(256))
        self._skip = skip.encode()

    def __call__(self, text: str) -> bytes:
        return text.encode("ascii", "replace").translate(self._table, self._skip)


letters_and_digits = Shape({"a": string.ascii_letters, "0": string.digits})
joined_digits = Shape({"0": string.digits}, skip=" .-()")
token_characters = Shape({"x": string.ascii_letters + string.digits + "_-"})
