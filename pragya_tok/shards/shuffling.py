"""A random order that takes no memory: each place's item is worked out from the place."""

import numpy as np

from pragya_tok.runtime.ragged import Array

_ROUNDS = 6


def shuffled(places: Array, count: int, seed: int) -> Array:
    """The item, from 0 to `count - 1`, at each place. Each run of `count` places has every item once, in its own order.

    A Feistel network shuffles the numbers of some even count of bits. One that comes out too large goes through again.
    """
    epochs, items = np.divmod(places.astype(np.uint64), np.uint64(count))
    keys = _mixed(_mixed(np.full(len(places), seed % (1 << 64), np.uint64)) + epochs)
    half = max((count - 1).bit_length() + 1, 2) // 2
    waiting = np.arange(len(places))
    while len(waiting):
        left, right = items[waiting] >> half, items[waiting] & (1 << half) - 1
        for number in range(_ROUNDS):
            left, right = right, left ^ _mixed(keys[waiting] + (right << 8 | number)) >> 64 - half
        items[waiting] = left << half | right
        waiting = waiting[items[waiting] >= count]
    return items.astype(np.int64)


def _mixed(values: Array) -> Array:
    """The SplitMix64 hash. It is written out because the order must never change with NumPy's generators."""
    values = values + 0x9E3779B97F4A7C15
    values = (values ^ values >> 30) * 0xBF58476D1CE4E5B9
    values = (values ^ values >> 27) * 0x94D049BB133111EB
    return values ^ values >> 31
