"""The compiled loop that counts distinct pieces."""

from typing import Any, NamedTuple

import numpy as np

from pragya_tok.kernel.compiled.hashing import Bytes, hash_key, home_of, is_hashed, key_of, same_bytes
from pragya_tok.kernel.compiled.jit import compiled, inlined, step
from pragya_tok.kernel.compiled.operations import prefetch
from pragya_tok.kernel.cutting.splitter import (
    FREE_RESCANS,
    RESCANS_PER_BYTE,
    SPARE_EDGES,
    Splitter,
    find_pieces,
    unsigned,
)
from pragya_tok.kernel.structs import SLACK
from pragya_tok.runtime.ragged import Array

Record = Any  # of BLOCK_FIELDS

BLOCK = 1024
BLOCK_FIELDS = np.dtype([(name, np.int64, BLOCK + SPARE_EDGES) for name in ("edge", "low", "high", "bucket")])
# A longer piece is counted in parts, which also bounds the length of a token.
LONGEST_PIECE = 1024
DONE, FULL, BACKTRACKS = range(3)
LOW, HIGH, COUNT, PLACE = range(4)
PIECES, USED, ROW, AT, RESCANNED = range(5)


class Counts(NamedTuple):
    # Open addressing; by slot: a piece's key (LOW, HIGH), COUNT, and PLACE in `piece_bytes` above its length.
    slots: Array
    piece_bytes: Array  # the distinct pieces' bytes, in the order first met
    state: Array  # PIECES and the bytes USED; then how far counting has got in the present texts


split_block = inlined(find_pieces)


@inlined
def _add(counts: Counts, text: Bytes, start: int, length: int, times: int) -> None:
    slots = counts.slots
    low, high = key_of(text, start, length)
    slot = home_of(hash_key(low, high), len(slots))
    while slots[slot, LOW]:
        is_same = slots[slot, LOW] == low and slots[slot, HIGH] == high
        if is_same and (
            not is_hashed(low) or same_bytes(text, start, counts.piece_bytes, slots[slot, PLACE] >> 16, length)
        ):
            slots[slot, COUNT] += times
            return
        slot = slot + 1 & len(slots) - 1
    used = counts.state[USED]
    slots[slot, LOW], slots[slot, HIGH], slots[slot, COUNT], slots[slot, PLACE] = low, high, times, used << 16 | length
    for index in range(length):
        counts.piece_bytes[used + index] = text[start + index]
    counts.state[PIECES] += 1
    counts.state[USED] += length


@step
def _add_in_parts(counts: Counts, text: Bytes, start: int, stop: int, times: int) -> None:
    while start < stop:
        cut = min(stop, start + LONGEST_PIECE)
        while cut < stop and text[cut] & 0xC0 == 0x80:
            cut -= 1
        _add(counts, text, start, cut - start, times)
        start = cut


@inlined
def _count_block(counts: Counts, text: Bytes, block: Record, count: int, times: int) -> None:
    words = counts.slots.reshape(-1)
    for piece in range(count):
        low, high = key_of(text, block.edge[piece], block.edge[piece + 1] - block.edge[piece])
        block.low[piece], block.high[piece] = low, high
        block.bucket[piece] = 4 * home_of(hash_key(low, high), len(counts.slots))
        prefetch(words, block.bucket[piece])
    for piece in range(count):
        at, low, high = block.bucket[piece], block.low[piece], block.high[piece]
        # Most pieces are short, known, and in their home slot.
        if words[unsigned(at + LOW)] == low and words[unsigned(at + HIGH)] == high and not is_hashed(low):
            words[unsigned(at + COUNT)] += times
        else:
            _add_in_parts(counts, text, block.edge[piece], block.edge[piece + 1], times)


@compiled
def count_pieces(splitter: Splitter, counts: Counts, text: Bytes, bounds: Array, block: Record, times: int) -> int:
    """Count each piece `times`, going on from ROW and AT. Returns DONE, BACKTRACKS, or FULL if more room is needed."""
    state, edges = counts.state, block.edge
    while state[ROW] < len(bounds) - 1:
        end = bounds[state[ROW] + 1]
        while state[AT] < end:
            count, at, rescanned = split_block(splitter, text, state[AT], end, edges, BLOCK)
            size = edges[count] - edges[0]
            most_new = BLOCK + SPARE_EDGES + size // (LONGEST_PIECE - 3)
            needs_slots = 3 * (state[PIECES] + most_new) > 2 * len(counts.slots)
            if needs_slots or state[USED] + size + SLACK > len(counts.piece_bytes):
                return FULL
            state[AT], state[RESCANNED] = at, state[RESCANNED] + rescanned
            if state[RESCANNED] > RESCANS_PER_BYTE * len(text) + FREE_RESCANS:
                return BACKTRACKS
            _count_block(counts, text, block, count, times)
        state[ROW] += 1
    return DONE


@compiled
def add_counted(counts: Counts, piece_bytes: Array, bounds: Array, times: Array) -> None:
    for piece in range(len(times)):
        _add(counts, piece_bytes, bounds[piece], bounds[piece + 1] - bounds[piece], times[piece])
