"""Make and read Python lists, which takes a fraction of the time that NumPy's `tolist` does. The GIL is held.

A failed allocation gives 0 with Python's error set, which is how a C function raises it.
"""

from pragya_tok.kernel.compiled import cpython
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import load_word, prefetch_address, store_word
from pragya_tok.kernel.compiled.records import buffer_at
from pragya_tok.kernel.memory import NOT_INTS, PAIR_LENGTHS, PAIR_STARTS, USUAL_TOKEN, SharedInts
from pragya_tok.kernel.structs import Bytes, Ints, Words
from pragya_tok.kernel.tables import Texts

# What each item of a row is made of: the one value that all rows have, a value, or two values as a tuple.
REPEATS, INTS, PAIRS = range(3)

_words_at = buffer_at(Words)


@step
def pin(shared: SharedInts) -> None:
    for value in range(len(shared.addresses)):
        _words_at(shared.addresses[value], 1)[0] |= shared.for_ever


@inlined
def _int(addresses: Words, value: int) -> int:
    """A new reference to an int."""
    if not 0 <= value < len(addresses):
        return cpython.new_int(value)
    prefetch_address(addresses[value])  # Whoever reads or frees the list will want it.
    return addresses[value]


@inlined
def _pair(shared: SharedInts, first: int, second: int) -> int:
    """A tuple of ints can be part of no cycle, so the garbage collector is told to pass over it."""
    is_shared, place = (
        0 <= first < PAIR_STARTS and 0 <= second - first < PAIR_LENGTHS,
        PAIR_LENGTHS * first + second - first,
    )
    if is_shared and shared.pairs[place]:
        return shared.pairs[place]
    pair = cpython.new_tuple(2)
    if pair:
        cpython.untrack(pair)
        items = _words_at(pair + shared.layout.items_at, 2)
        items[0], items[1] = _int(shared.addresses, first), _int(shared.addresses, second)
        if is_shared:
            _words_at(pair, 1)[0] |= shared.for_ever
            shared.pairs[place] = pair
    return pair


@step
def fill_list(shared: SharedInts, row: int, values: Ints, start: int, end: int, kind: int) -> bool:
    """Give an empty list its items. Returns whether there was memory enough."""
    count, addresses = end - start, shared.addresses
    memory = cpython.allocate(8 * count)
    if not memory:
        cpython.out_of_memory()
        return False
    items, done = _words_at(memory, count), 0
    if kind == REPEATS and 0 <= values[0] < len(addresses):
        item = addresses[values[0]]
        while done < count:
            items[done], done = item, done + 1
    while done < count:
        at = (start + done) * kind
        items[done] = item = _pair(shared, values[at], values[at + 1]) if kind == PAIRS else _int(addresses, values[at])
        if not item:
            break
        done += 1
    fields = _words_at(row + shared.layout.list_items_at, 2)
    fields[0], fields[1], _words_at(row + shared.layout.length_at, 1)[0] = memory, count, done
    return done == count


@step
def list_of_lists(shared: SharedInts, values: Ints, offsets: Words, kind: int) -> int:
    """Making lists sets the garbage collector off, so all are made while they have no items for it to go through."""
    rows = cpython.new_list(len(offsets) - 1)
    for index in range(len(offsets) - 1 if rows else 0):
        row = cpython.new_list(0)
        if not row:
            return cpython.given_up(rows)
        cpython.set_in_list(rows, index, row)
    was_collecting = cpython.stop_collecting()  # Or each 700 tuples would set it off.
    for index in range(len(offsets) - 1 if rows else 0):
        if not fill_list(shared, cpython.list_item(rows, index), values, offsets[index], offsets[index + 1], kind):
            rows = cpython.given_up(rows)
            break
    if was_collecting & 1:
        cpython.start_collecting()
    return rows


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
