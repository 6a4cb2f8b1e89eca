"""Look symbols up in a BPE model's hash tables, and add them."""

from pragya_tok.kernel.compiled.hashing import first_bytes, hash_bytes, home_of, same_bytes
from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import choose, load_word, prefetch, times
from pragya_tok.kernel.structs import MIX, Bytes, Ints, Words
from pragya_tok.kernel.tables import NONE, SYMBOL_BITS, Model

BYTES = 256
CROWDED, _CROWDED_WHOLE = -1 << 63, 1 << 31


@inlined
def symbol_length(model: Model, symbol: int) -> int:
    return model.starts[symbol + 1] - model.starts[symbol]


@inlined
def prefetch_pair(pairs: Words, left: int, right: int) -> None:
    prefetch(pairs, home_of(times(left << SYMBOL_BITS | right, MIX), len(pairs)))


@inlined
def joined(pairs: Words, left: int, right: int) -> int:
    """The symbol that two symbols make, or NONE. They are not both bytes, so their key is not an empty entry's."""
    key = left << SYMBOL_BITS | right
    slot = home_of(times(key, MIX), len(pairs))
    entry = pairs[slot]
    if entry & CROWDED:
        while entry and (entry & ~CROWDED) >> SYMBOL_BITS != key:
            slot = slot + 1 & len(pairs) - 1
            entry = pairs[slot]
        entry &= ~CROWDED
    return choose(entry >> SYMBOL_BITS == key, entry & NONE, NONE)


@inlined
def any_joined(model: Model, left: int, right: int) -> int:
    return model.byte_pairs[left * BYTES + right] if left | right < BYTES else joined(model.pairs, left, right)


@inlined
def add_pair(model: Model, left: int, right: int, symbol: int) -> None:
    key = left << SYMBOL_BITS | right
    if left | right < BYTES:
        model.byte_pairs[left * BYTES + right] = symbol
        return
    pairs = model.pairs
    slot = home = home_of(times(key, MIX), len(pairs))
    while pairs[slot]:
        pairs[home] |= CROWDED
        slot = slot + 1 & len(pairs) - 1
    pairs[slot] = key << SYMBOL_BITS | symbol


@inlined
def _whole_key(wholes: Words, text: Bytes, start: int, length: int) -> tuple[int, int]:
    """The first word of a token's entry, and where the search for it starts."""
    key = hash_bytes(text, start, length) if length > 8 else first_bytes(load_word(text, start), length)
    return key, home_of(times(key ^ key >> 32, MIX), len(wholes)) & ~1


@inlined
def prefetch_whole(model: Model, text: Bytes, start: int, length: int) -> None:
    prefetch(model.wholes, _whole_key(model.wholes, text, start, length)[1])


@inlined
def whole(model: Model, text: Bytes, start: int, length: int) -> int:
    """The second word of the entry of the token with these bytes, or 0."""
    wholes = model.wholes
    key, slot = _whole_key(wholes, text, start, length)
    is_crowded = wholes[slot + 1] & _CROWDED_WHOLE
    while True:
        found = choose((wholes[slot] ^ key) | (wholes[slot + 1] & 15 ^ min(length, 9)) == 0, wholes[slot + 1], 0)
        if found & 15 == 9:
            symbol = found >> 4 & NONE
            first = model.starts[symbol]
            if symbol_length(model, symbol) == length and same_bytes(text, start, model.symbol_bytes, first, length):
                return found
            found = 0
        if not is_crowded or found or not wholes[slot + 1]:
            return found
        slot = slot + 2 & len(wholes) - 1


@inlined
def id_of(ids: Ints, symbol: int) -> int:
    listed = min(symbol, len(ids) - 1)
    return ids[listed] + symbol - listed


@inlined
def add_whole(model: Model, symbol: int) -> None:
    wholes, start, length = model.wholes, model.starts[symbol], symbol_length(model, symbol)
    if not whole(model, model.symbol_bytes, start, length):
        key, home = _whole_key(wholes, model.symbol_bytes, start, length)
        slot = home
        while wholes[slot + 1]:
            wholes[home + 1] |= _CROWDED_WHOLE
            slot = slot + 2 & len(wholes) - 1
        wholes[slot], wholes[slot + 1] = key, id_of(model.ids, symbol) << 32 | symbol << 4 | min(length, 9)
