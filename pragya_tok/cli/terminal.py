"""Standard input and output. They are UTF-8 whatever the locale, and users' text cannot steer a terminal."""

import os
import re
import sys
from itertools import zip_longest

# Control characters, line separators, the marks that reorder text, and surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """The text with each character that a terminal would act on, but for newline and tab, written as its escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def write(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def say(text: str = "") -> None:
    write(visible(text) + "\n")


def complain(text: str) -> None:
    print(visible(text), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def text_from(argument: str | None) -> str:
    """The argument, or else all of standard input. In an ASCII locale, an argument arrives as escaped bytes."""
    if argument is None and sys.stdin.isatty():
        raise ValueError("Give the input as an argument, or pipe it in.")
    try:
        if argument is None:
            return sys.stdin.buffer.read().decode("utf-8-sig")
        return os.fsencode(argument).decode() if re.search("[\udc80-\udcff]", argument) else argument
    except UnicodeDecodeError as error:
        raise ValueError(f"The input is not UTF-8 text (at byte {error.start}). Convert it to UTF-8.") from None


def width_of(text: str) -> int:
    """In a terminal's columns."""
    from wcwidth import wcswidth

    return len(text) if text.isascii() else max(wcswidth(text), 0)


def table(rows: list[list[str]], left: int) -> str:
    """The first `left` columns are set to the left, and the rest to the right."""
    widths = [max(map(width_of, column)) for column in zip_longest(*rows, fillvalue="")]
    lines = (
        "  ".join(
            cell + " " * (width - width_of(cell)) if place < left else " " * (width - width_of(cell)) + cell
            for place, (cell, width) in enumerate(zip(row, widths, strict=False))
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
