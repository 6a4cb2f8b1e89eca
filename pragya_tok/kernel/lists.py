"""Python lists of ids, made in compiled code out of ints that already exist."""

import sys
from functools import cache

import numpy as np

from pragya_tok.kernel.machine import Machine
from pragya_tok.kernel.memory import PAIR_LENGTHS, PAIR_STARTS, SharedInts
from pragya_tok.runtime.ragged import ID, Array, ListMaker, Ragged, Rows

SHARED_INTS = 1 << 18
# In a reference count, these bits make an object immortal from Python 3.12 on, and before that outlast any program.
_FOR_EVER = 3 << 30 if sys.version_info >= (3, 12) else 1 << 60


class CompiledLists(ListMaker):
    def __init__(self, machine: Machine) -> None:
        ints = list(range(SHARED_INTS))
        addresses, pairs = (
            np.fromiter(map(id, ints), np.int64, SHARED_INTS),
            np.zeros(PAIR_STARTS * PAIR_LENGTHS, np.int64),
        )
        self.ints = SharedInts(layout=machine.layout, addresses=addresses, pairs=pairs, for_ever=_FOR_EVER)
        self._make = machine.make_lists
        machine.pin_ints(self.ints.address)
        # Until it has seen a block this large freed, glibc hands a batch's memory back to the system after every call,
        # and getting it again takes as long as the encoding does.
        np.empty(31 << 20, np.uint8)

    def lists(self, ragged: Ragged) -> Rows:
        ids, offsets = np.ascontiguousarray(ragged.ids, ID), np.ascontiguousarray(ragged.offsets, np.int64)
        return self._make(self.ints.address, ids, offsets, ids.ndim)

    def repeats(self, value: int, offsets: Array) -> Rows:
        return self._make(self.ints.address, np.array([value], ID), np.ascontiguousarray(offsets, np.int64), 0)


@cache
def lists_of(machine: Machine) -> CompiledLists:
    return CompiledLists(machine)
