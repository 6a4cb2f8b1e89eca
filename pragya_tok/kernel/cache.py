"""One thread's memory of the pieces that it has seen."""

from typing import NamedTuple

import numpy as np

from pragya_tok.kernel.hashing import MIX, REMIX, hash_bytes, same_bytes
from pragya_tok.kernel.jit import Bytes, Word, inlined, int64, load_word, prefetch, store_word, uint64
from pragya_tok.kernel.packing import table_of_zeros
from pragya_tok.runtime.ragged import Array

BUCKET_BITS = 18
BUCKET_WORDS, SLOT_WORDS = 8, uint64(4)
SPILL_SIZE = 1 << 22
KEY_BYTES = 15
INLINE_IDS = 4
TOP_BYTE = uint64(56)
BELOW_TOP_BYTE = uint64((1 << 56) - 1)
SPILLED, MISSING = uint64(0xFE), uint64(0xFF)
# Room past the last id, as ids are copied four at a time.
OUT_SLACK = 4

_LOW_MASKS = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(KEY_BYTES + 1)], np.uint64)
_HIGH_MASKS = np.array([(1 << 8 * max(length - 8, 0)) - 1 for length in range(KEY_BYTES + 1)], np.uint64)
_1, _2, _3 = uint64(1), uint64(2), uint64(3)


class Cache(NamedTuple):
    """16 MB of slots and 16 MB of spill, touched only as they fill; when the spill is full, both start again.

    A bucket is one cache line of two slots, the newer first. A slot is two words of key and two of value.
    The key is the piece's bytes, with their length in the top byte; for a longer piece, its hash and its length.
    The value is up to four ids, with their count in the top byte; or else a place in `spill`, then SPILLED above the
    count. In `spill` the ids come first, then a longer piece's bytes, to which a hit is compared.
    """

    slots: Array
    spill: Array  # element 0 is the last place in use

    @classmethod
    def empty(cls) -> "Cache":
        return cls(table_of_zeros(BUCKET_WORDS << BUCKET_BITS, np.uint64), table_of_zeros(SPILL_SIZE, np.int32))


@inlined
def key_of(text: Bytes, start: int, length: int) -> tuple[Word, Word]:
    size = uint64(length)
    if size > KEY_BYTES:
        return hash_bytes(text, start, length), size
    return load_word(text, start) & _LOW_MASKS[size], load_word(text, start + 8) & _HIGH_MASKS[size] | size << TOP_BYTE


@inlined
def prefetch_bucket(cache: Cache, low: Word, high: Word) -> Word:
    """Start fetching a key's bucket, and return it."""
    bucket = (low * MIX + high * REMIX) >> uint64(64 - BUCKET_BITS) << _3
    prefetch(cache.slots, bucket)
    return bucket


@inlined
def find(cache: Cache, bucket: Word, low: Word, high: Word) -> tuple[Word, Word]:
    """A key's value, with MISSING in its top byte if there is none. No branch depends on which."""
    slots = cache.slots
    slot = bucket + SLOT_WORDS * uint64((slots[bucket] ^ low) | (slots[bucket + _1] ^ high) != 0)
    is_missing = (slots[slot] ^ low) | (slots[slot + _1] ^ high) != 0
    return slots[slot + _2], slots[slot + _3] | uint64(-int64(is_missing))


@inlined
def is_same_piece(cache: Cache, place: Word, tag: Word, text: Bytes, start: int, length: int) -> bool:
    """Whether a spilled value is this piece's, and not that of another with the same hash."""
    stored = 4 * int64(place + (tag & BELOW_TOP_BYTE))
    return length <= KEY_BYTES or same_bytes(text, start, cache.spill.view(np.uint8), stored, length)


@inlined
def write_ids(cache: Cache, first: Word, second: Word, out: Array, at: int) -> int:
    """Write a value's ids to `out[at:]`, and return their count."""
    if second >> TOP_BYTE != SPILLED:
        store_word(out, at, first)
        store_word(out, at + 2, second & BELOW_TOP_BYTE)
        return int64(second >> TOP_BYTE)
    place, count = int64(first), int64(second & BELOW_TOP_BYTE)
    index = 0
    while index < count:
        store_word(out, at + index, load_word(cache.spill, place + index))
        store_word(out, at + index + 2, load_word(cache.spill, place + index + 2))
        index += 4
    return count


@inlined
def make_room(cache: Cache, size: int) -> None:
    if cache.spill[0] + size > len(cache.spill):
        cache.slots[:] = 0
        cache.spill[0] = 0


@inlined
def free_place(cache: Cache) -> int:
    return cache.spill[0] + 1


@inlined
def keep_value(cache: Cache, count: int, text: Bytes, start: int, length: int) -> tuple[Word, Word]:
    """The value for a piece whose `count` ids were just written at `free_place`."""
    spill, place = cache.spill, free_place(cache)
    if length <= KEY_BYTES and count <= INLINE_IDS:
        return load_word(spill, place), load_word(spill, place + 2) & BELOW_TOP_BYTE | uint64(count) << TOP_BYTE
    copied = 0
    while length > KEY_BYTES and 4 * copied < length:
        store_word(spill, place + count + copied, load_word(text, start + 4 * copied))
        copied += 2
    spill[0] += count + copied
    return uint64(place), uint64(count) | SPILLED << TOP_BYTE


@inlined
def remember(cache: Cache, bucket: Word, low: Word, high: Word, first: Word, second: Word) -> None:
    slots = cache.slots
    for word in (uint64(0), _1, _2, _3):
        slots[bucket + SLOT_WORDS + word] = slots[bucket + word]
    slots[bucket], slots[bucket + _1], slots[bucket + _2], slots[bucket + _3] = low, high, first, second
