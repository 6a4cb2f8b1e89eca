"""Lay texts out as compiled code reads them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pragya_tok.kernel.cutting.automaton import CUT_SEARCH, Automaton
from pragya_tok.runtime.ragged import Array, running_total
from pragya_tok.runtime.threads import LARGEST_SHARE, shares
from pragya_tok.runtime.unicode import to_utf8

# Compiled code reads whole words, which may overhang the last byte.
PADDING = bytes(16)
HUGE_PAGE = 2 << 20


def table_of_zeros(size: int, dtype: type[np.generic]) -> Array:
    """For random access: NumPy asks for huge pages from 4 MB on, and only aligned ones spare the address look-ups."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros((-(-length // HUGE_PAGE) + 1) * HUGE_PAGE, np.uint8)
    return memory[-memory.ctypes.data % HUGE_PAGE :][:length].view(dtype)


def pack(parts: Sequence[bytes]) -> tuple[bytes, Array]:
    return b"".join([*parts, PADDING]), running_total(map(len, parts))


class Share(NamedTuple):
    """One thread's next job: some whole texts, or the `part` of one long text."""

    texts: Sequence[str]
    part: slice | None = None

    def pack(self) -> tuple[bytes, Array]:
        return pack(to_utf8([self.texts[0][self.part]] if self.part else self.texts))

    @property
    def continues(self) -> bool:
        return bool(self.part and self.part.start)


def divide(texts: Sequence[str], automaton: Automaton | None) -> list[Share]:
    """Shares of like size. Given the automaton, long texts are cut too, where that cannot change their pieces."""
    offsets = list(accumulate(map(len, texts), initial=0))
    result = []
    for rows in shares(offsets):
        if automaton and rows.stop and offsets[rows.start + 1] - offsets[rows.start] > LARGEST_SHARE:
            result += [Share([texts[rows.start]], part) for part in _parts(texts[rows.start], automaton)]
            rows = slice(rows.start + 1, rows.stop)
        result.append(Share(texts[rows]))
    return result


def _parts(text: str, automaton: Automaton) -> list[slice]:
    count = -(-len(text) // LARGEST_SHARE)
    targets = np.linspace(0, len(text) - CUT_SEARCH, count, endpoint=False, dtype=np.int64)[1:].tolist()
    cuts = [cut for target in targets if (cut := automaton.safe_cut(text, target))]
    return [slice(start, end) for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
