"""Merge pieces' bytes into tokens.

A piece lies in a lane of the scratch array: a linked list of parts from `base + 1` on, between two NONE symbols.
Each merge waits for a table look-up that mostly misses the CPU's cache, so many lanes take turns and wait together.
"""

import numpy as np

from pragya_tok.kernel.bpe.tables import NONE, Tables, joined, prefetch_pair
from pragya_tok.kernel.jit import VECTOR, Bytes, Word, inlined, int64, smallest_of_vector, step, uint64
from pragya_tok.runtime.ragged import Array

# The scratch array's rows. MADE is what joining a part to the next would make, above the part's place in its lane,
# so that the smallest is the leftmost of the earliest merges.
SYMBOL, AFTER, BEFORE, MADE, TREE = range(5)
PLACE_BITS = uint64(11)
PLACE_MASK = uint64((1 << 11) - 1)
NO_MERGE = NONE << 11
LONGEST_LANE = 256
ONE = uint64(1)


def scratch_for(length: int) -> Array:
    return np.empty((5, length + 2 * VECTOR), np.uint32)


@inlined
def lane_width(length: int) -> int:
    return (length + 1 + VECTOR) & -VECTOR


@inlined
def open_lane(tables: Tables, text: Bytes, start: int, length: int, scratch: Array, base: int) -> None:
    first = uint64(base)
    for vector in range(first, first + uint64(lane_width(length)), uint64(VECTOR)):
        for offset in range(VECTOR):
            scratch[MADE, vector + uint64(offset)] = NO_MERGE
    last, previous = first, uint64(0)
    for index in range(uint64(start), uint64(start + length)):
        byte = uint64(text[index])
        if tables.ids[byte] >= 0:
            scratch[MADE, last] = _offer(tables.byte_pairs[previous << uint64(8) | byte], last, first)
            scratch[AFTER, last], scratch[BEFORE, last + ONE] = last + ONE, last
            last += ONE
            scratch[SYMBOL, last] = previous = byte
    scratch[AFTER, last] = last + ONE
    scratch[SYMBOL, first] = scratch[SYMBOL, last + ONE] = NONE
    scratch[MADE, first] = NO_MERGE


@inlined
def settle_lane(symbol: int, scratch: Array, base: int) -> None:
    """A lane of one part, which needs no merging."""
    scratch[SYMBOL, base + 1], scratch[AFTER, base + 1], scratch[SYMBOL, base + 2] = symbol, base + 2, NONE


@inlined
def read_lane(ids: Array, scratch: Array, base: int, out: Array, at: int) -> int:
    """Write the ids of a lane's parts to `out[at:]`, and return their count."""
    count, part = 0, uint64(base + 1)
    while scratch[SYMBOL, part] != NONE:
        out[uint64(at + count)] = ids[scratch[SYMBOL, part]]
        part = uint64(scratch[AFTER, part])
        count += 1
    return count


@inlined
def _offer(symbol: Word, part: Word, base: Word) -> Word:
    return uint64(symbol) << PLACE_BITS | (part - base) & PLACE_MASK


@inlined
def _join(pairs: Array, scratch: Array, left: Word, symbol: Word) -> Word:
    """Join a part to the next, which is returned, and start fetching what its neighbours would make with it."""
    right = uint64(scratch[AFTER, left])
    ahead = uint64(scratch[AFTER, right])
    prefetch_pair(pairs, symbol, scratch[SYMBOL, ahead])
    prefetch_pair(pairs, scratch[SYMBOL, scratch[BEFORE, left]], symbol)
    scratch[SYMBOL, left], scratch[AFTER, left], scratch[BEFORE, ahead] = symbol, ahead, left
    scratch[MADE, right] = NO_MERGE
    return right


@inlined
def _renew_offers(pairs: Array, scratch: Array, base: Word, part: Word) -> None:
    symbol, behind = scratch[SYMBOL, part], uint64(scratch[BEFORE, part])
    with_next = joined(pairs, symbol, scratch[SYMBOL, scratch[AFTER, part]])
    with_previous = joined(pairs, scratch[SYMBOL, behind], symbol)
    scratch[MADE, part], scratch[MADE, behind] = _offer(with_next, part, base), _offer(with_previous, behind, base)


@step
def merge_lanes(pairs: Array, scratch: Array, lanes: Array, count: int) -> None:
    """Finish the first `count` lanes; each is listed as its end in the high half and its base in the low."""
    made, bests = scratch[MADE], scratch[TREE]
    while count:
        for index in range(uint64(count)):
            vector, end = _base(lanes[index]), uint64(lanes[index] >> 32)
            best = smallest_of_vector(made, vector)
            while vector + uint64(VECTOR) < end:
                vector += uint64(VECTOR)
                best = min(best, smallest_of_vector(made, vector))
            bests[index] = best
        unfinished = uint64(0)
        for index in range(uint64(count)):
            lanes[unfinished], bests[unfinished] = lanes[index], bests[index]
            unfinished += uint64(bests[index] < NO_MERGE)
        for index in range(unfinished):
            _join(pairs, scratch, _base(lanes[index]) + (bests[index] & PLACE_MASK), bests[index] >> PLACE_BITS)
        for index in range(unfinished):
            _renew_offers(pairs, scratch, _base(lanes[index]), _base(lanes[index]) + (bests[index] & PLACE_MASK))
        count = int64(unfinished)


@inlined
def _base(lane: int) -> Word:
    return uint64(lane & 0xFFFFFFFF)


@step
def merge_alone(tables: Tables, text: Bytes, start: int, length: int, scratch: Array) -> None:
    """Merge one piece of any length in the lane at 0, in O(n log n): a tournament tree finds each next merge."""
    open_lane(tables, text, start, length, scratch, 0)
    leaves = length + 2
    for node in range(leaves - 1, 0, -1):
        _play(scratch, node, leaves)
    while scratch[MADE, scratch[TREE, 1]] < NO_MERGE:
        left = uint64(scratch[TREE, 1])
        right = _join(tables.pairs, scratch, left, scratch[MADE, left] >> PLACE_BITS)
        _renew_offers(tables.pairs, scratch, uint64(0), left)
        for part in (right, left, uint64(scratch[BEFORE, left])):
            node = (leaves + int64(part)) >> 1
            while node:
                _play(scratch, node, leaves)
                node >>= 1


@inlined
def _play(scratch: Array, node: int, leaves: int) -> None:
    scratch[TREE, node] = min(_entrant(scratch, 2 * node, leaves), _entrant(scratch, 2 * node + 1, leaves)) & 0xFFFFFFFF


@inlined
def _entrant(scratch: Array, node: int, leaves: int) -> int:
    """The earliest merge under a node: the symbol that it makes in the high 32 bits, and its left part in the low.

    Making symbol 300 at part 2 is `300 << 32 | 2`, so the smallest entrant is the leftmost of the earliest merges.
    Node `n` has the children `2n` and `2n + 1`, and node `leaves + i` is part `i`.
    """
    part = int64(scratch[TREE, node]) if node < leaves else node - leaves
    return int64(scratch[MADE, part] >> PLACE_BITS) << 32 | part
