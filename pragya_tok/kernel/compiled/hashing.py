"""Hash and compare runs of bytes, a word at a time. Every buffer has slack at its end, so a word may overhang."""

from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import load_word, plus, shifted_right, times
from pragya_tok.kernel.memory import KEY_BYTES
from pragya_tok.kernel.structs import MIX, REMIX
from pragya_tok.runtime.ragged import Array

Bytes = bytes | Array

# In the top byte of a key, in place of a length.
IS_LONG = -1 << 63


@inlined
def first_bytes(word: int, count: int) -> int:
    """The first 1 to 8 bytes."""
    return word & shifted_right(-1, 64 - 8 * count)


@inlined
def hash_bytes(data: Bytes, start: int, length: int) -> int:
    digest = times(length, REMIX)
    while length > 8:
        digest = times(digest ^ load_word(data, start), MIX)
        digest ^= shifted_right(digest, 29)
        start += 8
        length -= 8
    digest = times(digest ^ first_bytes(load_word(data, start), length), MIX)
    return times(digest ^ shifted_right(digest, 29), REMIX)


@inlined
def same_bytes(one: Bytes, one_start: int, other: Bytes, other_start: int, length: int) -> bool:
    while length > 8:
        if load_word(one, one_start) != load_word(other, other_start):
            return False
        one_start += 8
        other_start += 8
        length -= 8
    return first_bytes(load_word(one, one_start) ^ load_word(other, other_start), length) == 0


@inlined
def key_of(text: Bytes, start: int, length: int) -> tuple[int, int]:
    """Two words: up to KEY_BYTES bytes, with their length in the top byte; or a hash, and IS_LONG with the length."""
    if length > KEY_BYTES:
        return hash_bytes(text, start, length), IS_LONG | length
    high = load_word(text, start + 8) & (1 << 8 * max(length - 8, 0)) - 1
    return first_bytes(load_word(text, start), min(length, 8)), high | length << 56


@inlined
def hash_key(low: int, high: int) -> int:
    return plus(times(low, MIX), times(high, REMIX))


@inlined
def home_of(digest: int, size: int) -> int:
    """A place in a table of this size, from the digest's high bits."""
    return shifted_right(times(shifted_right(digest, 32), size), 32)
