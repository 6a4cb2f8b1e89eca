"""The functions of CPython's C API that compiled code calls. Every argument and result is a number or an address."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.compiled.operations import call, nothing, operation, word, word_at
from pragya_tok.kernel.compiled.records import WORD


def _function(name: str, arguments: int, returns: bool = True) -> Any:
    def generate(builder: Any, *values: Any) -> Any:
        return call(builder, name, WORD if returns else ir.VoidType(), *values)

    generate.__name__ = name
    return operation(word if returns else nothing, *[word] * arguments)(generate)


new_list, new_tuple = _function("PyList_New", 1), _function("PyTuple_New", 1)
new_int, as_int = _function("PyLong_FromSsize_t", 1), _function("PyLong_AsSsize_t", 1)
list_size, tuple_size = _function("PyList_Size", 1), _function("PyTuple_Size", 1)
list_item, tuple_item = _function("PyList_GetItem", 2), _function("PyTuple_GetItem", 2)
set_in_list = _function("PyList_SetItem", 3, False)
allocate, out_of_memory = _function("PyMem_Malloc", 1), _function("PyErr_NoMemory", 0)
hold, let_go = _function("Py_IncRef", 1, False), _function("Py_DecRef", 1, False)
untrack = _function("PyObject_GC_UnTrack", 1, False)
stop_collecting, start_collecting = _function("PyGC_Disable", 0), _function("PyGC_Enable", 0)
error, clear_error = _function("PyErr_Occurred", 0), _function("PyErr_Clear", 0, False)
release_gil, take_gil = _function("PyEval_SaveThread", 0), _function("PyEval_RestoreThread", 1, False)
# These need no GIL.
acquire_lock, release_lock = _function("PyThread_acquire_lock", 2, False), _function("PyThread_release_lock", 1, False)
acquire_lock_within = _function("PyThread_acquire_lock_timed", 3, False)
_get_buffer, _release_buffer = _function("PyObject_GetBuffer", 3, False), _function("PyBuffer_Release", 1, False)


@operation(word)
def _buffer_view(builder: Any) -> Any:
    return builder.ptrtoint(cgutils.alloca_once(builder, ir.ArrayType(WORD, 16)), WORD)


@inlined
def memory_of(array: int) -> tuple[int, int]:
    """The address and size in bytes of a contiguous array, which the caller keeps alive."""
    view = _buffer_view()
    _get_buffer(array, view, 0)
    address, size = word_at(view), word_at(view + 16)
    _release_buffer(view)
    return address, size


@inlined
def given_up(result: int) -> int:
    let_go(result)
    return 0


@inlined
def argument(arguments: int, index: int) -> int:
    return word_at(arguments + 8 * index)


@inlined
def int_argument(arguments: int, index: int) -> int:
    return as_int(argument(arguments, index))
