"""Read and fill the `Cache`.

A key is as `key_of` gives it, with the chunk's flags in its top byte too. A value is up to four ids, with their count
in the top byte; or else a place, and SPILLED or LOCAL above the count. In `spill` the ids come first, and then a long
chunk's bytes, to which a hit is compared. LOCAL ids are in the workspace, and only good for one block.
"""

from pragya_tok.kernel.compiled.hashing import hash_key, same_bytes
from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import address_of, claim, load_acquiring, shifted_right, store_releasing
from pragya_tok.kernel.compiled.records import buffer_at
from pragya_tok.kernel.memory import SLOT_BITS, SLOT_WORDS, Cache
from pragya_tok.kernel.structs import Bytes, Words

LOW, HIGH, FIRST, SECOND = range(4)
TOP_BYTE, FLAG_SHIFT = 56, 60
BELOW_TOP_BYTE = (1 << TOP_BYTE) - 1
INLINE_IDS, SPILLED, LOCAL = 4, 5, 6
MISSING = -1
LONGEST_CACHED = 256
# As the high word of a key: the slot is being written.
_CLAIMED = 1
_PROBES = 16
_LAST_WORD = (SLOT_WORDS << SLOT_BITS) - 1

_bytes_at = buffer_at(Bytes)


@inlined
def bucket_of(low: int, high: int) -> int:
    """A bucket is one cache line of two slots."""
    return shifted_right(hash_key(low, high), 65 - SLOT_BITS) * 2 * SLOT_WORDS


@inlined
def find_in_bucket(slots: Words, bucket: int, low: int, high: int) -> tuple[int, int]:
    """A key's value, with MISSING as its second word if it is not in the bucket. No branch depends on which."""
    slot = bucket + SLOT_WORDS * ((load_acquiring(slots, bucket + HIGH) ^ high) | (slots[bucket + LOW] ^ low) != 0)
    is_missing = (load_acquiring(slots, slot + HIGH) ^ high) | (slots[slot + LOW] ^ low) != 0
    return slots[slot + FIRST], slots[slot + SECOND] | -int(is_missing)


@inlined
def find(slots: Words, slot: int, low: int, high: int) -> tuple[int, int]:
    """The same, also looking in the slots that follow the bucket."""
    for _ in range(_PROBES):
        found = load_acquiring(slots, slot + HIGH)
        if found == high and slots[slot + LOW] == low:
            return slots[slot + FIRST], slots[slot + SECOND]
        if not found:
            break
        slot = slot + SLOT_WORDS & _LAST_WORD
    return 0, MISSING


@inlined
def is_same_chunk(cache: Cache, place: int, second: int, text: Bytes, start: int, length: int) -> bool:
    """Whether a long chunk's value is its own, and not that of another with the same hash."""
    stored = _bytes_at(address_of(cache.spill, 0), 4 * len(cache.spill))
    return same_bytes(text, start, stored, 4 * (place + (second & BELOW_TOP_BYTE)), length)


@inlined
def remember(slots: Words, slot: int, low: int, high: int, first: int, second: int) -> None:
    for _ in range(_PROBES):
        found = load_acquiring(slots, slot + HIGH)
        if found == high and slots[slot + LOW] == low:
            return
        if not found and claim(slots, slot + HIGH, _CLAIMED):
            slots[slot + LOW], slots[slot + FIRST], slots[slot + SECOND] = low, first, second
            store_releasing(slots, slot + HIGH, high)
            return
        slot = slot + SLOT_WORDS & _LAST_WORD
