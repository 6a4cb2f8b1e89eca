"""Text in a form in which every character can be seen, and none can pass for another."""

import unicodedata

from pragya_tok.cli.terminal import visible

_DOTTED_CIRCLE = "\u25cc"
_SHORT = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": "\\\\", '"': r"\"", _DOTTED_CIRCLE: r"\u25cc"}


def escaped(text: str, in_quotes: bool = True) -> str:
    r"""A byte that is only part of a character is `\xe0`. A mark with no letter before it stands on a dotted circle."""
    shown = visible("".join(char if char == '"' and not in_quotes else _escaped(char) for char in text))
    return _DOTTED_CIRCLE + shown if shown and unicodedata.category(shown[0]).startswith("M") else shown


def _escaped(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) & 0xFF:02x}"
    if char in _SHORT or char.isprintable():
        return _SHORT.get(char, char)
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"
