"""Strings as compiled code reads them."""

from collections.abc import Mapping, Sequence

import numpy as np

from pragya_tok.kernel.machine import Machine
from pragya_tok.kernel.structs import MIX, SLACK, table_of_zeros
from pragya_tok.kernel.tables import Trie
from pragya_tok.runtime.ragged import Array, running_total


def padded(data: bytes) -> Array:
    return np.frombuffer(data + bytes(SLACK), np.uint8)


def pack(parts: Sequence[bytes]) -> tuple[Array, Array]:
    """The bytes end to end, and where each part starts."""
    return padded(b"".join(parts)), running_total(map(len, parts)).astype(np.int32)


def hashed(keys: Array, bits: int) -> Array:
    return (keys.astype(np.int64) * MIX).view(np.uint64) >> np.uint64(64 - bits)


def trie_of(machine: Machine, values: Mapping[str, int]) -> Trie:
    data, starts = pack([text.encode() for text in values])
    numbers, nodes = np.fromiter(values.values(), np.int32, len(values)), len(data)
    for _ in ("to count the nodes", "in a table of the right size"):
        slots = table_of_zeros(1 << (2 * nodes + 1).bit_length(), np.int64)
        nodes = machine.build_trie(slots, data, starts, numbers)
    return Trie(slots=slots)
