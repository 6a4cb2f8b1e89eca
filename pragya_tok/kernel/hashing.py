"""Hash and compare runs of bytes, a word at a time. Every buffer ends in `PADDING`, so a word may overhang."""

import numpy as np

from pragya_tok.kernel.jit import Bytes, Word, inlined, load_word, uint64

# Odd, with well-mixed bits: the high bits of a product depend on every bit of the other factor.
MIX = uint64(0x9E3779B97F4A7C15)
REMIX = uint64(0xD6E8FEB86659FD93)
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@inlined
def hash_bytes(data: Bytes, start: int, length: int) -> Word:
    digest = uint64(length) * REMIX
    while length > 8:
        digest = (digest ^ load_word(data, start)) * MIX
        digest ^= digest >> uint64(29)
        start += 8
        length -= 8
    digest = (digest ^ (load_word(data, start) & FIRST_BYTES[uint64(length)])) * MIX
    return (digest ^ digest >> uint64(29)) * REMIX


@inlined
def same_bytes(one: Bytes, one_start: int, other: Bytes, other_start: int, length: int) -> bool:
    while length > 8:
        if load_word(one, one_start) != load_word(other, other_start):
            return False
        one_start += 8
        other_start += 8
        length -= 8
    return (load_word(one, one_start) ^ load_word(other, other_start)) & FIRST_BYTES[uint64(length)] == 0
