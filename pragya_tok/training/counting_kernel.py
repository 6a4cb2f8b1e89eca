"""The compiled loop that counts distinct pieces."""

from typing import Any, NamedTuple

from pragya_tok.kernel.cache import KEY_BYTES, key_of
from pragya_tok.kernel.encoding import BACKTRACKS, BLOCK, split_block
from pragya_tok.kernel.hashing import MIX, REMIX, same_bytes
from pragya_tok.kernel.jit import compiled, inlined, int64, prefetch, uint64
from pragya_tok.kernel.splitter import FREE_RESCANS, RESCANS_PER_BYTE, SPARE_EDGES, Splitter
from pragya_tok.ragged import Array

# A longer piece is counted in parts, which also bounds the length of a token.
LONGEST_PIECE = 1024
DONE, FULL = 0, 1
LOW, HIGH, COUNT, PLACE = range(4)
PIECES, USED, ROW, AT, RESCANNED = range(5)


class Counts(NamedTuple):
    slots: (
        Array  # open addressing; by slot: a piece's key (LOW, HIGH), COUNT, and PLACE in `spellings` above its length
    )
    spellings: Array  # the distinct pieces' bytes, in the order first met
    state: Array  # PIECES and the bytes USED; then how far counting has got in the present texts


@inlined
def _home(slots: Array, low: Any, high: Any) -> Any:
    return ((low * MIX + high * REMIX) >> uint64(32)) * uint64(len(slots)) >> uint64(32)


@inlined
def _add(counts: Counts, text: Any, start: int, length: int, times: Any) -> None:
    slots = counts.slots
    low, high = key_of(text, start, length)
    slot = _home(slots, low, high)
    while slots[slot, HIGH]:
        is_same = slots[slot, LOW] == low and slots[slot, HIGH] == high
        if is_same and (
            length <= KEY_BYTES or same_bytes(text, start, counts.spellings, int64(slots[slot, PLACE]) >> 16, length)
        ):
            slots[slot, COUNT] += uint64(times)
            return
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    used = counts.state[USED]
    slots[slot, LOW], slots[slot, HIGH], slots[slot, COUNT], slots[slot, PLACE] = low, high, times, used << 16 | length
    for index in range(length):
        counts.spellings[used + index] = text[start + index]
    counts.state[PIECES] += 1
    counts.state[USED] += length


@compiled
def count_pieces(splitter: Splitter, counts: Counts, text: Any, bounds: Array, edges: Array) -> int:
    """Go on from ROW and AT. Returns DONE, BACKTRACKS, or FULL if the tables need more room first."""
    state = counts.state
    while state[ROW] < len(bounds) - 1:
        end = bounds[state[ROW] + 1]
        while state[AT] < end:
            count, at, rescanned = split_block(splitter, text, state[AT], end, edges, BLOCK)
            size = edges[count] - edges[0]
            most_new = BLOCK + SPARE_EDGES + size // (LONGEST_PIECE - 3)
            if 2 * (state[PIECES] + most_new) > len(counts.slots) or state[USED] + size + 16 > len(counts.spellings):
                return FULL
            state[AT], state[RESCANNED] = at, state[RESCANNED] + rescanned
            if state[RESCANNED] > RESCANS_PER_BYTE * len(text) + FREE_RESCANS:
                return BACKTRACKS
            for piece in range(count):
                low, high = key_of(text, edges[piece], min(edges[piece + 1] - edges[piece], LONGEST_PIECE))
                prefetch(counts.slots.reshape(-1), _home(counts.slots, low, high) * uint64(4))
            for piece in range(count):
                start, stop = edges[piece], edges[piece + 1]
                while start < stop:
                    cut = min(stop, start + LONGEST_PIECE)
                    while cut < stop and text[cut] & 0xC0 == 0x80:
                        cut -= 1
                    _add(counts, text, start, cut - start, 1)
                    start = cut
        state[ROW] += 1
    return DONE


@compiled
def add_counted(counts: Counts, spellings: Array, bounds: Array, times: Array) -> None:
    for piece in range(len(times)):
        _add(counts, spellings, bounds[piece], bounds[piece + 1] - bounds[piece], times[piece])
