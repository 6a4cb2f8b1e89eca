"""Read and fill the `Cache`.

An entry is a row or more of four words. It opens with a key, as `key_of` gives it. A few ids are packed into the rest
of that row, `id_bytes` each, with their count in its last byte. Or else that byte is UNPACKED, and the ids follow as
ints, and after them the bytes of a chunk whose key is only a hash, to which a hit is compared.

A slot of the index holds an entry's place, below a tag: some bits of its key's hash. Two slots are a bucket.
"""

from pragya_tok.kernel.compiled.hashing import same_bytes
from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import address_of, choose, load_acquiring, shifted_right, store_releasing
from pragya_tok.kernel.compiled.records import buffer_at
from pragya_tok.kernel.compiled.vectors import (
    load_packed_shorts,
    load_packed_triples,
    load_vector,
    nonzero,
    store_packed_shorts,
    store_packed_triples,
    store_vector,
)
from pragya_tok.kernel.memory import BUCKET_BITS, ENTRY_BITS, ROW_WORDS
from pragya_tok.kernel.structs import SLACK, Bytes, Ints, Words

_LOW, _HIGH, _FIRST, _SECOND = range(ROW_WORDS)
_LAST_BYTE = 56
UNPACKED = 0xFF
# The first entry, to which an empty slot leads. Its key is no chunk's.
ABSENT = 0
_PROBES = 8
_ENTRY_MASK, _TAG_MASK = (1 << ENTRY_BITS) - 1, (1 << 32) - (1 << ENTRY_BITS)

_bytes_at, _ints_at = buffer_at(Bytes), buffer_at(Ints)


@inlined
def bucket_of(digest: int) -> int:
    return shifted_right(digest, 64 - BUCKET_BITS)


@inlined
def likely_entry(index: Words, digest: int) -> int:
    """The entry that has this hash, if it is in its own bucket; or else another. No branch depends on which."""
    slots = load_acquiring(index, bucket_of(digest))
    return choose((slots ^ digest) & _TAG_MASK != 0, shifted_right(slots, 32), slots) & _ENTRY_MASK


@inlined
def has_key(entries: Words, entry: int, low: int, high: int) -> bool:
    return (entries[entry + _LOW] ^ low) | (entries[entry + _HIGH] ^ high) == 0


@inlined
def find(index: Words, entries: Words, digest: int, low: int, high: int) -> int:
    """The key's entry, or ABSENT."""
    for probe in range(_PROBES):
        slots = load_acquiring(index, bucket_of(digest) + probe)
        for slot in (slots, slots >> 32):
            entry = slot & _ENTRY_MASK
            if entry == ABSENT or (not (slot ^ digest) & _TAG_MASK and has_key(entries, entry, low, high)):
                return entry
    return ABSENT


@inlined
def publish(index: Words, digest: int, entry: int) -> None:
    """Let every thread find an entry that has been written. If two share a bucket just then, one entry is lost."""
    slot = digest & _TAG_MASK | entry
    for bucket in range(bucket_of(digest), bucket_of(digest) + _PROBES):
        slots = load_acquiring(index, bucket)
        if not slots >> 32:
            store_releasing(index, bucket, choose(slots == 0, slot, slots | slot << 32))
            return


@inlined
def packed_count(entries: Words, entry: int) -> int:
    """The count of an entry's ids, or UNPACKED."""
    return _bytes_at(address_of(entries, entry), 8 * ROW_WORDS)[8 * ROW_WORDS - 1]


@inlined
def unpack(entries: Words, entry: int, id_bytes: int, target: Ints, at: int) -> None:
    if id_bytes == 2:
        store_vector(target, at, load_packed_shorts(entries, entry + _FIRST))
    else:
        store_vector(target, at, load_packed_triples(entries, entry + _FIRST))


@inlined
def unpacked_ids(entries: Words, entry: int) -> tuple[Ints, int]:
    """The ids of an entry that is UNPACKED, and their count."""
    count = entries[entry + _FIRST]
    return _ints_at(address_of(entries, entry + ROW_WORDS), count + SLACK), count


@inlined
def stored_bytes(entries: Words, entry: int, length: int) -> Bytes:
    return _bytes_at(address_of(entries, entry + ROW_WORDS) + 4 * entries[entry + _FIRST], length + SLACK)


@inlined
def is_same_chunk(entries: Words, entry: int, text: Bytes, start: int, length: int) -> bool:
    """Whether a hashed key's entry is this chunk's, and not that of another with the same hash."""
    return same_bytes(text, start, stored_bytes(entries, entry, length), 0, length)


@inlined
def can_pack(ids: Ints, count: int, id_bytes: int) -> bool:
    high_bytes = 0xCCCCCCCC if id_bytes == 2 else 0x88888888
    return (count * id_bytes < 16) & (nonzero(load_vector(ids, 0)) & high_bytes & (1 << 4 * min(count, 8)) - 1 == 0)


@inlined
def unpacked_size(count: int, length: int) -> int:
    """In words, for an entry with this many ids and stored bytes."""
    return ROW_WORDS * (1 + (4 * count + length + 31 >> 5))


@inlined
def write_packed(entries: Words, entry: int, low: int, high: int, ids: Ints, count: int, id_bytes: int) -> None:
    entries[entry + _LOW], entries[entry + _HIGH] = low, high
    if id_bytes == 2:
        store_packed_shorts(entries, entry + _FIRST, load_vector(ids, 0), count)
    else:
        store_packed_triples(entries, entry + _FIRST, load_vector(ids, 0), count)


@inlined
def start_unpacked(entries: Words, entry: int, low: int, high: int, count: int) -> None:
    entries[entry + _LOW], entries[entry + _HIGH] = low, high
    entries[entry + _FIRST], entries[entry + _SECOND] = count, -1 << _LAST_BYTE
