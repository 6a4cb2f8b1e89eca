"""Text to UTF-8, and positions in one to positions in the other."""

from collections.abc import Sequence

import numpy as np

from pragya_tok.runtime.ragged import Array


def well_formed(text: str) -> str:
    """The text with surrogate pairs joined and U+FFFD for each lone surrogate, as tiktoken reads it."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def to_utf8(texts: Sequence[str]) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except UnicodeEncodeError:
        return [well_formed(text).encode() for text in texts]


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def character_numbers(data: bytes) -> Array:
    """For each byte of UTF-8, the index of the character that it belongs to."""
    return (np.frombuffer(data, np.int8) >= -64).cumsum() - 1


def original_positions(text: str) -> Array:
    """For each position in `well_formed(text)`, its end included, the same position in `text`."""
    kinds = code_points(text) & 0xFFFFFC00
    second_halves = np.flatnonzero((kinds[:-1] == 0xD800) & (kinds[1:] == 0xDC00)) + 1
    return np.delete(np.arange(len(text) + 1), second_halves)


def without(text: str, unwanted: str) -> str:
    """The characters of `text` that are not among `unwanted`, however many those are."""
    points = code_points(text)
    return points[~np.isin(points, code_points(unwanted), kind="table")].tobytes().decode("utf-32-le")
