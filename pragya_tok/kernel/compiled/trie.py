"""Walk and fill a `Trie`."""

from pragya_tok.kernel.compiled.hashing import home_of
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import times
from pragya_tok.kernel.structs import MIX, Bytes, Ints, Words
from pragya_tok.kernel.tables import NO_VALUE, VALUE_BITS

ROOT = 0
_VALUE_MASK = (1 << VALUE_BITS) - 1


@inlined
def _slot_for(slots: Words, key: int) -> int:
    slot = home_of(times(key, MIX), len(slots))
    while slots[slot] >> VALUE_BITS != key and slots[slot]:
        slot = slot + 1 & len(slots) - 1
    return slot


@inlined
def child_of(slots: Words, node: int, byte: int) -> tuple[int, int]:
    """The child, or 0 if there is none; and its value, or NO_VALUE."""
    slot = _slot_for(slots, (node << 8 | byte) + 1)
    return slot + 1 if slots[slot] else 0, (slots[slot] & _VALUE_MASK) + NO_VALUE


@step
def fill_trie(slots: Words, data: Bytes, starts: Ints, values: Ints) -> int:
    """Returns the count of nodes. Of two equal strings, the later wins."""
    count = 0
    for index in range(len(values)):
        node = ROOT
        for at in range(starts[index], starts[index + 1]):
            key = (node << 8 | data[at]) + 1
            node = _slot_for(slots, key) + 1
            if not slots[node - 1]:
                slots[node - 1] = key << VALUE_BITS
                count += 1
        if node:
            slots[node - 1] = slots[node - 1] & ~_VALUE_MASK | values[index] - NO_VALUE
    return count
