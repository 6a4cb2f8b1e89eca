"""Make and read Python lists, which takes a fraction of the time that NumPy's `tolist` does. The GIL is held.

A failed allocation gives 0 with Python's error set, which is how a C function raises it.
"""

from pragya_tok.kernel.compiled import cpython
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import load_word, store_word
from pragya_tok.kernel.memory import NOT_INTS, USUAL_TOKEN
from pragya_tok.kernel.structs import Bytes, Ints, Words
from pragya_tok.kernel.tables import Texts


@inlined
def _int(shared: Words, value: int) -> int:
    """A new reference to an int; `shared` holds the addresses of ready-made ones."""
    if not 0 <= value < len(shared):
        return cpython.new_int(value)
    cpython.hold(shared[value])
    return shared[value]


@step
def list_of_ints(shared: Words, values: Ints, start: int, end: int) -> int:
    row = cpython.new_list(end - start)
    for at in range(start, end if row else start):
        cpython.set_in_list(row, at - start, _int(shared, values[at]))
    return row


@step
def list_of_pairs(shared: Words, values: Ints, start: int, end: int) -> int:
    """A tuple of ints can be part of no cycle, so the garbage collector is told to pass over these."""
    row = cpython.new_list(end - start)
    for at in range(start, end if row else start):
        pair = cpython.new_tuple(2)
        if not pair:
            cpython.let_go(row)
            return 0
        cpython.untrack(pair)
        cpython.set_in_tuple(pair, 0, _int(shared, values[2 * at]))
        cpython.set_in_tuple(pair, 1, _int(shared, values[2 * at + 1]))
        cpython.set_in_list(row, at - start, pair)
    return row


@step
def join_tokens(texts: Texts, skipped: Bytes, ids: int, first: int, out: Bytes) -> int:
    """Returns the length of the bytes of a list's ids from `first` on, even if `out` is too short; or NOT_INTS."""
    data, starts, size = texts.data, texts.starts, 0
    for index in range(first, cpython.list_size(ids)):
        id = cpython.as_int(cpython.list_item(ids, index))
        if id == -1 and cpython.error():
            cpython.clear_error()
            return NOT_INTS
        if 0 <= id < len(skipped) and not skipped[id]:
            start, length, done = starts[id], starts[id + 1] - starts[id], 0
            while size + length + USUAL_TOKEN <= len(out):
                store_word(out, size + done, load_word(data, start + done))
                store_word(out, size + done + 8, load_word(data, start + done + 8))
                done += USUAL_TOKEN
                if done >= length:
                    break
            size += length
    return size
