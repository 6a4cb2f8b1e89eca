"""Count the distinct pieces of a corpus, in memory that follows their number and has a cap."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from pragya_tok.corpus.reading import batched
from pragya_tok.kernel.cutting.automaton import Automaton
from pragya_tok.kernel.cutting.splitter import BacktrackingError
from pragya_tok.kernel.structs import SLACK, table_of_zeros
from pragya_tok.runtime.ragged import Array, gather, running_total
from pragya_tok.runtime.unicode import to_utf8
from pragya_tok.training.counting_kernel import (
    BACKTRACKS,
    BLOCK_FIELDS,
    COUNT,
    FULL,
    PIECES,
    PLACE,
    ROW,
    USED,
    Counts,
    add_counted,
    count_pieces,
)

logger = logging.getLogger("pragya_tok")

# A piece costs about as much memory as this many of its bytes do.
PIECE_COST = 8
OVERRUN = 1.5

Prepare = Callable[[Sequence[str]], Sequence[str]]


class Pieces(NamedTuple):
    piece_bytes: Array
    bounds: Array
    counts: Array

    def commonest(self, budget: int) -> "Pieces":
        """Of equally common pieces, those met first stay."""
        lengths = np.diff(self.bounds)
        order = np.argsort(-self.counts, kind="stable")
        kept = np.sort(order[: np.searchsorted((lengths[order] + PIECE_COST).cumsum(), budget, "right")])
        return Pieces(
            gather(self.piece_bytes, self.bounds[kept], lengths[kept]), running_total(lengths[kept]), self.counts[kept]
        )


def _slots(count: int) -> Array:
    return table_of_zeros(4 * count, np.int64).reshape(count, 4)


class Counter:
    """Whenever the pieces outgrow the budget by OVERRUN, and at the end, only the commonest that fit it are kept."""

    def __init__(self, automaton: Automaton, budget: int) -> None:
        self._splitter, self._budget = automaton.splitter, budget
        self._block = np.zeros(1, BLOCK_FIELDS)[0]
        self._state = np.zeros(5, np.int64)
        self._counts = Counts(_slots(1 << 17), np.zeros(1 << 23, np.uint8), self._state)
        self._has_dropped = False

    def count_all(self, groups: Iterable[tuple[Iterable[str], int]], prepare: Prepare) -> Pieces:
        """Each group is some texts, and how many times they count.

        One thread counts a batch while this one reads the next, so the order, and the result, never vary.
        """
        with ThreadPoolExecutor(1) as pool:
            counting: Future[None] | None = None
            for batch, times in ((batch, times) for texts, times in groups for batch in batched(texts)):
                parts = to_utf8(prepare(batch))
                packed = b"".join([*parts, bytes(SLACK)]), running_total(map(len, parts))
                if counting:
                    counting.result()
                counting = pool.submit(self._count, *packed, times)
            if counting:
                counting.result()
        if self._weight() > self._budget or self._has_dropped:
            logger.warning("The distinct pieces exceed %d MB, so the rarest were left out.", self._budget >> 20)
            return self._pieces().commonest(self._budget)
        return self._pieces()

    def _weight(self) -> int:
        return int(self._state[USED] + PIECE_COST * self._state[PIECES])

    def _count(self, text: bytes, bounds: Array, times: int) -> None:
        self._state[ROW:] = 0
        while (status := count_pieces(self._splitter, self._counts, text, bounds, self._block, times)) == FULL:
            slots, piece_bytes = len(self._counts.slots), self._counts.piece_bytes
            if self._state[USED] + len(text) > len(piece_bytes):
                grown = np.zeros(2 * (self._state[USED] + len(text)), np.uint8)
                grown[: self._state[USED]] = piece_bytes[: self._state[USED]]
                self._counts = self._counts._replace(piece_bytes=grown)
            elif self._weight() > OVERRUN * self._budget:
                self._drop_rare()
            else:
                self._refill(self._pieces(), slots * (16 if slots < 1 << 21 else 2))
        if status == BACKTRACKS:
            raise BacktrackingError
        if self._weight() > OVERRUN * self._budget:
            self._drop_rare()

    def _drop_rare(self) -> None:
        self._has_dropped = True
        self._refill(self._pieces().commonest(self._budget), len(self._counts.slots))

    def _pieces(self) -> Pieces:
        slots = self._counts.slots
        filled = np.flatnonzero(slots[:, COUNT])
        filled = filled[np.argsort(slots[filled, PLACE])]
        bounds = running_total(slots[filled, PLACE] & 0xFFFF)
        return Pieces(self._counts.piece_bytes[: bounds[-1]].copy(), bounds, slots[filled, COUNT])

    def _refill(self, pieces: Pieces, slots: int) -> None:
        if slots == len(self._counts.slots):
            self._counts.slots.fill(0)
        else:
            self._counts = self._counts._replace(slots=_slots(slots))
        self._state[:ROW] = 0
        add_counted(self._counts, np.pad(pieces.piece_bytes, (0, SLACK)), pieces.bounds, pieces.counts)
