"""Look symbols up in a BPE model's hash tables, and add them."""

from pragya_tok.kernel.compiled.hashing import hash_bytes, home_of, same_bytes
from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import prefetch, shifted_right, times
from pragya_tok.kernel.structs import MIX, Bytes, Words
from pragya_tok.kernel.tables import NONE, SYMBOL_BITS, Model

BYTES = 256
CROWDED = -1 << 63
_DIGEST_MASK = (1 << 63 - SYMBOL_BITS) - 1


@inlined
def _insert(table: Words, digest: int, entry: int) -> bool:
    """Store an entry, and return whether its home slot was taken."""
    slot = home = home_of(digest, len(table))
    while table[slot]:
        slot = slot + 1 & len(table) - 1
    table[slot] = entry
    return slot != home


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
    # Arithmetic in place of a choice, which the compiler could turn into a branch that no CPU can predict.
    return (entry | -int(entry >> SYMBOL_BITS != key)) & NONE


@inlined
def any_joined(model: Model, left: int, right: int) -> int:
    return model.byte_pairs[left * BYTES + right] if left | right < BYTES else joined(model.pairs, left, right)


@inlined
def add_pair(model: Model, left: int, right: int, symbol: int) -> None:
    key = left << SYMBOL_BITS | right
    if left | right < BYTES:
        model.byte_pairs[left * BYTES + right] = symbol
    elif _insert(model.pairs, times(key, MIX), key << SYMBOL_BITS | symbol):
        model.pairs[home_of(times(key, MIX), len(model.pairs))] |= CROWDED


@inlined
def prefetch_whole(model: Model, text: Bytes, start: int, length: int) -> None:
    prefetch(model.wholes, home_of(hash_bytes(text, start, length), len(model.wholes)))


@inlined
def whole(model: Model, text: Bytes, start: int, length: int) -> int:
    """The symbol of the token with these bytes, or NONE."""
    wholes, digest = model.wholes, hash_bytes(text, start, length)
    slot = home_of(digest, len(wholes))
    while wholes[slot]:
        if shifted_right(wholes[slot], SYMBOL_BITS) == digest & _DIGEST_MASK:
            symbol = wholes[slot] & NONE
            first = model.starts[symbol]
            if symbol_length(model, symbol) == length and same_bytes(text, start, model.symbol_bytes, first, length):
                return symbol
        slot = slot + 1 & len(wholes) - 1
    return NONE


@inlined
def add_whole(model: Model, symbol: int) -> None:
    start, length = model.starts[symbol], symbol_length(model, symbol)
    if whole(model, model.symbol_bytes, start, length) == NONE:
        digest = hash_bytes(model.symbol_bytes, start, length)
        _insert(model.wholes, digest, (digest & _DIGEST_MASK) << SYMBOL_BITS | symbol)
