"""Make and read Python lists in compiled code, which takes a fraction of the time that NumPy's `tolist` does.

Objects are passed by address, with the GIL held, and only CPython's stable API is called. A tuple of ints can be part
of no cycle, so the garbage collector is told to pass over those made here. Lists stay tracked, as users add to them.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pragya_tok.kernel.jit import (
    Bytes,
    Word,
    c_function,
    holding_the_gil,
    inlined,
    load_word,
    specialised,
    store_word,
    uint64,
)
from pragya_tok.kernel.packing import pack
from pragya_tok.runtime.ragged import ID, Array, ListMaker, Ragged, Rows

_new_list = c_function("PyList_New", 1)
_new_tuple = c_function("PyTuple_New", 1)
_new_int = c_function("PyLong_FromSsize_t", 1)
_repeat = c_function("PySequence_Repeat", 2)
_get_item = c_function("PyList_GetItem", 2)
_as_int = c_function("PyLong_AsSsize_t", 1)
_set_item = c_function("PyList_SetItem", 3, returns=False)
_set_in_tuple = c_function("PyTuple_SetItem", 3, returns=False)
_hold = c_function("Py_IncRef", 1, returns=False)
_untrack = c_function("PyObject_GC_UnTrack", 1, returns=False)
_error = c_function("PyErr_Occurred", 0)
_clear_error = c_function("PyErr_Clear", 0, returns=False)

NOT_INTS = -1
SHARED_OFFSETS = 1 << 16
USUAL_TOKEN = 16


@inlined
def _int(shared: Array, value: int) -> int:
    """A new reference to an int; `shared` holds the addresses of ready-made ones."""
    if uint64(value) >= uint64(len(shared)):
        return _new_int(value)
    _hold(shared[uint64(value)])
    return shared[uint64(value)]


@inlined
def _place(rows: int, index: int, row: int) -> Word:
    if row:
        _set_item(rows, index, row)
    return row


@holding_the_gil
def _fill_lists(rows: int, values: Array, offsets: Array, shared: Array) -> None:
    for index in range(len(offsets) - 1):
        part = values[offsets[index] : offsets[index + 1]]
        row = _place(rows, index, _new_list(len(part)))
        for at in range(len(part) if row else 0):
            _set_item(row, at, _int(shared, part[at]))


@holding_the_gil
def _fill_spans(rows: int, values: Array, offsets: Array, shared: Array) -> None:
    for index in range(len(offsets) - 1):
        part = values[offsets[index] : offsets[index + 1]]
        row = _place(rows, index, _new_list(len(part)))
        for at in range(len(part) if row else 0):
            span = _new_tuple(2)
            if not span:
                return
            _untrack(span)
            _set_in_tuple(span, 0, _int(shared, part[at, 0]))
            _set_in_tuple(span, 1, _int(shared, part[at, 1]))
            _set_item(row, at, span)


@holding_the_gil
def _fill_repeats(rows: int, single: int, lengths: Array) -> None:
    for index in range(len(lengths)):
        _place(rows, index, _repeat(single, lengths[index]))


@holding_the_gil
def _join(ids: int, count: int, token_bytes: Bytes, starts: Array, out: Array) -> int:
    """Returns the length of the ids' bytes, even if `out` is too short for them; or NOT_INTS."""
    size = 0
    for index in range(count):
        id = _as_int(_get_item(ids, index))
        if id == -1 and _error():
            _clear_error()
            return NOT_INTS
        if uint64(id) < uint64(len(starts) - 1):
            start, length = starts[uint64(id)], starts[uint64(id + 1)] - starts[uint64(id)]
            done = 0
            while size + length + USUAL_TOKEN <= len(out):
                store_word(out, size + done, load_word(token_bytes, start + done))
                store_word(out, size + done + 8, load_word(token_bytes, start + done + 8))
                done += USUAL_TOKEN
                if done >= length:
                    break
            size += length
    return size


class CompiledLists(ListMaker):
    """A failed allocation leaves Python's error set, which the interpreter raises as the compiled call returns."""

    def __init__(self, vocabulary_size: int) -> None:
        self._ints = list(range(max(vocabulary_size, SHARED_OFFSETS)))
        self._shared = np.fromiter(map(id, self._ints), np.int64)
        some_ids, offsets = np.zeros(0, ID), np.zeros(1, np.int64)
        self._lists = specialised(_fill_lists, 0, some_ids, offsets, self._shared)
        self._spans = specialised(_fill_spans, 0, some_ids.reshape(0, 2), offsets, self._shared)
        self._repeats = specialised(_fill_repeats, 0, 0, offsets)
        self._join = specialised(_join, 0, 0, b"", offsets, np.zeros(0, np.uint8))

    def lists(self, ragged: Ragged) -> Rows:
        rows: list[list[int]] = [[]] * (len(ragged.offsets) - 1)
        fill = self._lists if ragged.ids.ndim == 1 else self._spans
        fill(
            id(rows), np.ascontiguousarray(ragged.ids, ID), np.ascontiguousarray(ragged.offsets, np.int64), self._shared
        )
        return rows

    def repeats(self, value: int, lengths: Array) -> Rows:
        rows: list[list[int]] = [[]] * len(lengths)
        single = [value]
        self._repeats(id(rows), id(single), np.ascontiguousarray(lengths, np.int64))
        return rows

    def joiner(self, token_bytes: Sequence[bytes]) -> Callable[[list[int]], bytes | None]:
        """A function from a `list` of ids to their bytes, or to `None` if it holds anything but ints."""
        data, starts = pack(token_bytes)

        def join(ids: list[int], room: int = 0) -> bytes | None:
            out = np.empty((room or 8 * len(ids)) + USUAL_TOKEN, np.uint8)
            size = self._join(id(ids), len(ids), data, starts, out)
            if size + USUAL_TOKEN > len(out):
                return join(ids, size)
            return None if size == NOT_INTS else out[:size].tobytes()

        return join
