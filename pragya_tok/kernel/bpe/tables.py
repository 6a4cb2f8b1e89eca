"""A vocabulary as hash tables, and the look-ups in them.

Symbols are numbered so that the smallest is the next to make: 0 to 255 are the bytes, and merge `i` makes 256 + `i`.
"""

from typing import NamedTuple

from pragya_tok.kernel.hashing import MIX, hash_bytes, same_bytes
from pragya_tok.kernel.jit import Bytes, Word, inlined, int64, prefetch, uint64
from pragya_tok.runtime.ragged import Array

BYTES = 256
SYMBOL_BITS = uint64(21)
NONE = (1 << 21) - 1
SYMBOL_MASK = uint64(NONE)
CROWDED = uint64(1 << 63)


class Tables(NamedTuple):
    ids: Array  # by symbol
    byte_pairs: Array  # by left byte * 256 + right byte: the symbol they make, or NONE
    # Open addressing. From the top, an entry holds CROWDED (some pair that hashes here is further on), then the
    # left, right and made symbol.
    pairs: Array
    wholes: Array  # open addressing by a token's bytes: the low bits of their hash, then its symbol
    token_bytes: Array  # the tokens' bytes, end to end
    starts: Array  # by symbol - 256


@inlined
def _home(digest: Word, table: Array) -> Word:
    return (digest >> uint64(32)) * uint64(len(table)) >> uint64(32)


@inlined
def _next_slot(slot: Word, table: Array) -> Word:
    return (slot + uint64(1)) & uint64(len(table) - 1)


@inlined
def _insert(table: Array, digest: Word, entry: Word) -> bool:
    """Store an entry, and return whether its home slot was taken."""
    slot = home = _home(digest, table)
    while table[slot]:
        slot = _next_slot(slot, table)
    table[slot] = entry
    return slot != home


@inlined
def symbol_length(tables: Tables, symbol: int) -> int:
    return 1 if symbol < BYTES else tables.starts[symbol - BYTES + 1] - tables.starts[symbol - BYTES]


@inlined
def _pair_key(left: Word, right: Word) -> Word:
    return uint64(left) << SYMBOL_BITS | uint64(right)


@inlined
def prefetch_pair(pairs: Array, left: Word, right: Word) -> None:
    prefetch(pairs, _home(_pair_key(left, right) * MIX, pairs))


@inlined
def joined(pairs: Array, left: Word, right: Word) -> Word:
    """The symbol that two symbols make, or NONE. They are not both bytes, so their key is not an empty entry's."""
    key = _pair_key(left, right)
    slot = _home(key * MIX, pairs)
    entry = pairs[slot]
    if entry & CROWDED:
        while entry and (entry & ~CROWDED) >> SYMBOL_BITS != key:
            slot = _next_slot(slot, pairs)
            entry = pairs[slot]
        entry &= ~CROWDED
    # Arithmetic in place of a choice, which the compiler could turn into a branch that no CPU can predict.
    return (entry | uint64(-int64(entry >> SYMBOL_BITS != key))) & SYMBOL_MASK


@inlined
def add_pair(tables: Tables, left: int, right: int, symbol: int) -> None:
    key = _pair_key(left, right)
    if left < BYTES and right < BYTES:
        tables.byte_pairs[left * BYTES + right] = symbol
    elif _insert(tables.pairs, key * MIX, key << SYMBOL_BITS | uint64(symbol)):
        tables.pairs[_home(key * MIX, tables.pairs)] |= CROWDED


@inlined
def prefetch_whole(tables: Tables, text: Bytes, start: int, length: int) -> None:
    prefetch(tables.wholes, _home(hash_bytes(text, start, length), tables.wholes))


@inlined
def whole(tables: Tables, text: Bytes, start: int, length: int) -> int:
    """The symbol of the token with these bytes, or NONE."""
    digest = hash_bytes(text, start, length)
    slot = _home(digest, tables.wholes)
    while tables.wholes[slot]:
        if tables.wholes[slot] >> SYMBOL_BITS == digest << SYMBOL_BITS >> SYMBOL_BITS:
            symbol = int64(tables.wholes[slot] & SYMBOL_MASK)
            first = tables.starts[symbol - BYTES]
            if symbol_length(tables, symbol) == length and same_bytes(text, start, tables.token_bytes, first, length):
                return symbol
        slot = _next_slot(slot, tables.wholes)
    return NONE


@inlined
def add_whole(tables: Tables, symbol: int) -> None:
    start, length = tables.starts[symbol - BYTES], symbol_length(tables, symbol)
    if whole(tables, tables.token_bytes, start, length) == NONE:
        digest = hash_bytes(tables.token_bytes, start, length)
        _insert(tables.wholes, digest, digest << SYMBOL_BITS | uint64(symbol))
