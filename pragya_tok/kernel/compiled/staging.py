"""Read a stretch of a `str` from Python's own memory, as UTF-8 with a class for each byte. It needs no GIL."""

from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import (
    address_of,
    bit_count,
    copy_memory,
    prefetch_address,
    store_word,
    trailing_zeros,
    word_at,
)
from pragya_tok.kernel.compiled.records import buffer_at
from pragya_tok.kernel.compiled.utf8 import is_later_byte
from pragya_tok.kernel.compiled.vectors import (
    WIDTH,
    load_narrowed_ints,
    load_narrowed_shorts,
    load_vector,
    look_up_ascii,
    store_vector,
    top_bits,
)
from pragya_tok.kernel.memory import FOR_LIBRARY, ObjectLayout, Workspace
from pragya_tok.kernel.structs import SLACK, Bytes, Shorts, Unsigned
from pragya_tok.kernel.tables import NO_CHARACTER, SURROGATE, Cutter

# The address of a string's characters, and the bytes that each takes: 1, 2 or 4, or ASCII.
Characters = tuple[int, int]
ASCII = 0
# Staged text starts here, so that a vector may start before it.
BEGIN = SLACK
_READ_AHEAD = 1024

_bytes_at, _shorts_at, _ints_at = buffer_at(Bytes), buffer_at(Shorts), buffer_at(Unsigned)


@inlined
def is_exact_str(layout: ObjectLayout, string: int) -> bool:
    return word_at(string + layout.type_at) == layout.str_type


@inlined
def length_of(layout: ObjectLayout, string: int) -> int:
    return word_at(string + layout.length_at)


@inlined
def characters_of(layout: ObjectLayout, string: int) -> Characters:
    state = word_at(string + layout.state_at)
    if state & 0x40:
        return string + layout.ascii_at, ASCII
    return string + layout.others_at, state >> 2 & 7


@inlined
def _put(cutter: Cutter, encoded: Bytes, text: Bytes, classes: Bytes, at: int, point: int) -> int:
    """Write one character, and return its entry of `encoded`."""
    if point < 0x10000:
        entry = encoded[point]
        store_word(text, at, entry)
    else:
        later = (point >> 12 & 0x3F) << 8 | (point >> 6 & 0x3F) << 16 | (point & 0x3F) << 24
        store_word(text, at, 0x808080F0 | later | point >> 18)
        entry = (cutter.classes[point] * 0x01010101 | NO_CHARACTER * 0x01010100) << 32 | 4 << 24
    store_word(classes, at, entry >> 32)
    return entry


def _stager(buffer_of: object, load_narrowed: object) -> object:
    """One function for each width of character."""

    def stage_wide(cutter: Cutter, space: Workspace, address: int, start: int, end: int) -> int:
        source = buffer_of(address, end)  # type: ignore[operator]
        text, classes, table, encoded = space.text, space.classes, cutter.ascii_rows, cutter.encoded
        at, seen = BEGIN, 0
        while start < end:
            count = min(WIDTH, end - start)
            if count == WIDTH:
                narrow = load_narrowed(source, start)  # type: ignore[operator]
                others = top_bits(narrow)
                if bit_count(others) <= 4:
                    store_vector(text, at, narrow)
                    store_vector(classes, at, look_up_ascii(table, 0, narrow))
                    if not others:
                        at, start = at + WIDTH, start + WIDTH
                        continue
                    plain = trailing_zeros(others)
                    at, start, count = at + plain, start + plain, trailing_zeros(~(others >> plain))
            for index in range(start, start + count):
                entry = _put(cutter, encoded, text, classes, at, source[index])
                at, seen = at + (entry >> 24 & 7), seen | entry
            start += count
        if seen & SURROGATE:
            space.status = FOR_LIBRARY
        return at

    stage_wide.__qualname__ += f"_{id(buffer_of)}"
    return step(stage_wide)


_stage_latin = _stager(_bytes_at, load_vector)
_stage_shorts = _stager(_shorts_at, load_narrowed_shorts)
_stage_ints = _stager(_ints_at, load_narrowed_ints)


@step
def stage(cutter: Cutter, space: Workspace, characters: Characters, start: int, end: int) -> int:
    """Put the characters from `start` to `end` into the workspace from BEGIN on, and return where they end."""
    address, width = characters
    if width == 1:
        return _stage_latin(cutter, space, address, start, end)  # type: ignore[operator]
    if width == 2:
        return _stage_shorts(cutter, space, address, start, end)  # type: ignore[operator]
    if width == 4:
        return _stage_ints(cutter, space, address, start, end)  # type: ignore[operator]
    text, classes, table, source = space.text, space.classes, cutter.ascii_rows, _bytes_at(address, end)
    at, stop = BEGIN, BEGIN + end - start
    while start + WIDTH <= end:
        prefetch_address(address + start + _READ_AHEAD)
        store_vector(text, at, load_vector(source, start))
        store_vector(classes, at, look_up_ascii(table, 0, load_vector(text, at)))
        at, start = at + WIDTH, start + WIDTH
    copy_memory(address_of(text, at), address + start, end - start)  # The string has no slack.
    store_vector(classes, at, look_up_ascii(table, 0, load_vector(text, at)))
    return stop


@step
def number_characters(space: Workspace, stop: int, first: int) -> None:
    """Note for each staged byte which character it belongs to."""
    text, starts, ends = space.text, space.origin_starts, space.origin_ends
    for at in range(BEGIN, stop):
        first += not is_later_byte(text[at])
        starts[at], ends[at] = first - 1, first
