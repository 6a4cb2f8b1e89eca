"""Hash and compare runs of bytes, many at a time. Every buffer has SLACK at its end, so a read may overhang."""

from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import choose, load_word, plus, shifted_right, times, trailing_zeros
from pragya_tok.kernel.compiled.vectors import WIDTH, differing, load_vector, nonzero
from pragya_tok.kernel.memory import KEY_BYTES
from pragya_tok.kernel.structs import MIX, REMIX
from pragya_tok.runtime.ragged import Array

Bytes = bytes | Array

# As the first byte of a key. A short key holds inverted UTF-8, which has no byte below 0x0B.
_HASHED = 2


@inlined
def first_bytes(word: int, count: int) -> int:
    """The first 1 to 8 bytes."""
    return word & shifted_right(-1, 64 - 8 * count)


@inlined
def _mixed(digest: int, one: int, other: int) -> int:
    digest = plus(times(digest ^ one, MIX), times(other ^ shifted_right(other, 32), REMIX))
    return digest ^ shifted_right(digest, 29)


@inlined
def hash_bytes(data: Bytes, start: int, length: int) -> int:
    """Its last word ends with its last byte, so that most runs take the same branches."""
    digest, last = times(length, REMIX), start + length - 8
    if length <= 8:
        return _mixed(digest, first_bytes(load_word(data, start), length), 0)
    while True:
        digest = _mixed(digest, load_word(data, min(start, last)), load_word(data, min(start + 8, last)))
        digest = _mixed(digest, load_word(data, min(start + 16, last)), load_word(data, min(start + 24, last)))
        start += 32
        if start >= last + 8:
            return digest


@inlined
def same_bytes(one: Bytes, one_start: int, other: Bytes, other_start: int, length: int) -> bool:
    done = 0
    while True:
        unlike = nonzero(differing(load_vector(one, one_start + done), load_vector(other, other_start + done)))
        if unlike or done + WIDTH >= length:
            return done + trailing_zeros(unlike | 1 << WIDTH) >= length
        done += WIDTH


@inlined
def hashed_key(text: Bytes, start: int, length: int, flags: int) -> tuple[int, int]:
    return hash_bytes(text, start, length) & ~0xFF | _HASHED, flags << 32 | length


@inlined
def is_hashed(low: int) -> bool:
    return low & 0xFF == _HASHED


@inlined
def key_of(text: Bytes, start: int, length: int) -> tuple[int, int]:
    """Two words, of which the first is not 0: up to KEY_BYTES bytes, inverted and filled up with zeros; or a hash."""
    if length > KEY_BYTES:
        return hashed_key(text, start, length, 0)
    high = choose(length > 8, first_bytes(~load_word(text, start + 8), max(length - 8, 1)), 0)
    return first_bytes(~load_word(text, start), min(length, 8)), high


@inlined
def hash_key(low: int, high: int) -> int:
    return plus(times(low, MIX), times(high, REMIX))


@inlined
def home_of(digest: int, size: int) -> int:
    """A place in a table of this size, a power of two, from the digest's high bits."""
    return shifted_right(digest, 64 - trailing_zeros(size))
