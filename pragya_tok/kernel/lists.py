"""Python lists of ids, made in compiled code out of ints that already exist."""

from functools import cache

import numpy as np

from pragya_tok.kernel.machine import Machine
from pragya_tok.runtime.ragged import ID, ListMaker, Ragged, Rows

SHARED_INTS = 1 << 18


class CompiledLists(ListMaker):
    def __init__(self, machine: Machine) -> None:
        self._make, self._ints = machine.make_lists, list(range(SHARED_INTS))
        self.addresses = np.fromiter(map(id, self._ints), np.int64, SHARED_INTS)

    def lists(self, ragged: Ragged) -> Rows:
        ids, offsets = np.ascontiguousarray(ragged.ids, ID), np.ascontiguousarray(ragged.offsets, np.int64)
        return self._make(self.addresses, ids, offsets, ids.ndim)


@cache
def lists_of(machine: Machine) -> CompiledLists:
    return CompiledLists(machine)
