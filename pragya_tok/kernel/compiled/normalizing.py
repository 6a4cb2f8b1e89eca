"""The steps that rewrite a span. The new text goes after all that is in use, and keeps its origins for offsets."""

from pragya_tok.kernel.compiled.hashing import same_bytes
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import load_word, store_word
from pragya_tok.kernel.compiled.spans import add_span, has_room
from pragya_tok.kernel.compiled.utf8 import character_at, stripped_end, stripped_start
from pragya_tok.kernel.memory import FOR_LIBRARY, NO_TOKEN, Workspace
from pragya_tok.kernel.structs import SLACK, Bytes, Words
from pragya_tok.kernel.tables import (
    CHANGES,
    ENDS,
    HAS_NO_WIDTH,
    IS_ORDERED,
    IS_RARE,
    JOINS,
    LEFT,
    NOT_ANCHOR,
    RIGHT,
    STARTS,
    UNLESS_PRESENT,
    VANISHES_AFTER_CR,
    Characters,
    Step,
)

_CR = 13
_LONGEST_TEXT = 127


@inlined
def _copy_bytes(source: Bytes, start: int, length: int, text: Bytes, at: int) -> None:
    for offset in range(0, length, 8):
        store_word(text, at + offset, load_word(source, start + offset))


@step
def _keep(space: Workspace, start: int, end: int, at: int) -> int:
    """Copy some text as it is to `at`, and return where it ends."""
    if not has_room(space, at + end - start + _LONGEST_TEXT):
        return space.text_used
    _copy_bytes(space.text, start, end - start, space.text, at)
    if space.columns > 1:
        starts, ends = space.origin_starts, space.origin_ends
        for offset in range(end - start):
            starts[at + offset], ends[at + offset] = starts[start + offset], ends[start + offset]
    return at + end - start


@inlined
def _put(space: Workspace, source: Bytes, start: int, length: int, at: int, origin: tuple[int, int]) -> int:
    """Write new text, for which `_keep` has left room."""
    _copy_bytes(source, start, length, space.text, at)
    if space.columns > 1:
        for place in range(at, at + length):
            space.origin_starts[place], space.origin_ends[place] = origin
    return at + length


@inlined
def _origin(space: Workspace, at: int) -> tuple[int, int]:
    return (space.origin_starts[at], space.origin_ends[at]) if space.columns > 1 else (0, 0)


@inlined
def _finish(space: Workspace, start: int, kept: int, end: int, at: int, tag: int) -> None:
    """Add the span, whose text before `kept` has been rewritten up to `at`."""
    if kept > start or at > space.text_used:
        start, end = space.text_used, _keep(space, kept, end, at)
        space.text_used = end
    add_span(space, start, end, tag, NO_TOKEN)


@step
def _is_listed(values: Words, wanted: int) -> bool:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low < len(values) and values[low] == wanted


@step
def map_characters(space: Workspace, characters: Characters, start: int, end: int, tag: int) -> None:
    text, entries = space.text, characters.entries
    at, kept, written = start, start, space.text_used
    anchor, trail, deletion_is_odd_at = 0, 0, start
    while at < end:
        point, width = character_at(text, at)
        entry = entries[point] if point < len(entries) else characters.later_entry
        if not entry:
            at, anchor, trail = at + width, point, 0
            continue
        depends_on_order = entry & IS_ORDERED and 0 < characters.leads[point] < trail
        if (
            entry & IS_RARE
            or depends_on_order
            or (entry & JOINS and _is_listed(characters.pairs, anchor << 21 | point))
        ):
            space.status |= FOR_LIBRARY
            return
        vanishes = entry & VANISHES_AFTER_CR and at > start and text[at - 1] == _CR
        if entry & CHANGES or vanishes:
            place, length = entry >> 14, 0 if vanishes else entry >> 7 & _LONGEST_TEXT
            written = _put(space, characters.texts, place, length, _keep(space, kept, at, written), _origin(space, at))
            kept = at + width
            # The library's offsets go astray if a character vanishes at the start, or after one that became several.
            if not length and at == deletion_is_odd_at and space.columns > 1:
                space.status |= FOR_LIBRARY
            elif length and character_at(characters.texts, place)[1] < length:
                deletion_is_odd_at = kept
        if entry & IS_ORDERED or not entry & NOT_ANCHOR:
            trail = characters.trails[point] if entry & IS_ORDERED else 0
        anchor = anchor if entry & NOT_ANCHOR else point
        at += width
    _finish(space, start, kept, end, written, tag)


@step
def strip(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    if rule.options & LEFT and tag & STARTS:
        start = stripped_start(space.text, start, end, rule.point)
    if rule.options & RIGHT and tag & ENDS:
        end = stripped_end(space.text, start, end, rule.point)
    add_span(space, start, end, tag, NO_TOKEN)


@step
def collapse_spaces(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    """Two or more spaces become the step's text."""
    text, at, kept, written = space.text, start, start, space.text_used
    while at < end - 1:
        if text[at] == 0x20 and text[at + 1] == 0x20:
            after = stripped_start(text, at, end, 0x20)
            written = _keep(space, kept, at, written)
            origin = _origin(space, at if rule.options & LEFT else after - 1)
            written = _put(space, rule.text, 0, len(rule.text) - SLACK, written, origin)
            at = kept = after
        else:
            at += 1
    _finish(space, start, kept, end, written, tag)


@step
def prepend(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    length, needed, written = len(rule.text) - SLACK, rule.options & UNLESS_PRESENT - 1, space.text_used
    is_present = length <= end - start and same_bytes(space.text, start, rule.text, 0, length)
    if tag & needed == needed and not (is_present and rule.options & UNLESS_PRESENT):
        first, last = _origin(space, start)
        origin = first, first if rule.options & HAS_NO_WIDTH else last
        written = _put(space, rule.text, 0, length, _keep(space, start, start, written), origin)
    _finish(space, start, start, end, written, tag)


@step
def append(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    last = _origin(space, end - 1)[1]
    written = _put(space, rule.text, 0, len(rule.text) - SLACK, _keep(space, start, end, space.text_used), (last, last))
    _finish(space, start, end, end, written, tag)
