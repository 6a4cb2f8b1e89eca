"""Ask a reference library's own regex engine which characters a set holds.

Python's `unicodedata` follows another Unicode version, so it would give other pieces for newer scripts.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property, lru_cache

import numpy as np

from pragya_tok.kernel.cutting.syntax import Chars, Dialect
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import code_points

CODE_POINTS = 0x110000
# Planes 4 to 13 are unassigned and 15 and 16 are private. Unless a set names characters there, it treats each of
# those stretches alike, and the first character speaks for the rest.
_UNIFORM = ((0x40000, 0xDFFFF), (0xE1000, 0xEFFFF), (0xF0000, 0xFFFFD), (0x100000, 0x10FFFD))
_NAMES_HIGH_CHARACTERS = re.compile(r"\\[xu]\{0*[4-9a-fA-F]\w{4}|\\[xu]\{\w{6}|\\U|(?i:nchar)|[\U00040000-\U0010ffff]")
_ASCII_IN_ANY_CASE = re.compile(r"\(\?i:\[?[a-zA-Z]+\]?\)")


class Prober:
    """`matched(pattern, text)` returns the characters of `text` that the engine's matches cover."""

    def __init__(self, dialect: Dialect, matched: Callable[[str, str], str]) -> None:
        self.dialect = dialect
        self._matched = matched
        self._probe = lru_cache(64)(self._ask)

    def members(self, chars: Chars) -> Array:
        """One bool for each code point."""
        if chars.only is None:
            return np.unpackbits(self._probe(chars.source)).view(bool)
        mask = np.zeros(CODE_POINTS, bool)
        mask[ord(chars.only)] = True
        return mask

    @cached_property
    def _letters(self) -> str:
        """All that an ASCII letter can match when case is ignored. Asking about these few is much quicker."""
        return self._matched("(?i:[a-z])", sample_characters())

    def _ask(self, source: str) -> Array:
        uniform = () if _NAMES_HIGH_CHARACTERS.search(source) else _UNIFORM
        mask = np.zeros(CODE_POINTS, bool)
        candidates = self._letters if _ASCII_IN_ANY_CASE.fullmatch(source) else sample_characters(uniform)
        mask[code_points(self._matched(f"(?:{source})+", candidates))] = True
        for first, last in uniform:
            mask[first : last + 1] = mask[first]
        return np.packbits(mask)


def runs(mask: Array) -> list[tuple[int, int]]:
    """The first and last index of each stretch of `True`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(first, after - 1) for first, after in zip(edges[::2], edges[1::2], strict=True)]


@cache
def sample_characters(uniform: tuple[tuple[int, int], ...] = _UNIFORM) -> str:
    """Every character in order, less all but the first of each uniform stretch."""
    wanted = np.ones(CODE_POINTS, bool)
    wanted[0xD800:0xE000] = False
    for first, last in uniform:
        wanted[first + 1 : last + 1] = False
    return np.flatnonzero(wanted).astype("<u4").tobytes().decode("utf-32-le")
