"""Find added tokens as `tokenizers` does: the leftmost, and there the longest."""

from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import load_word, shifted_right, times, trailing_zeros
from pragya_tok.kernel.compiled.spans import add_span, inner_tag
from pragya_tok.kernel.compiled.trie import ROOT, child_of
from pragya_tok.kernel.compiled.utf8 import stripped_end, stripped_start
from pragya_tok.kernel.compiled.vectors import (
    WIDTH,
    Vector,
    both,
    high_nibbles,
    load_table,
    load_vector,
    look_up,
    nonzero,
    repeated,
)
from pragya_tok.kernel.memory import FOR_LIBRARY, NO_TOKEN, Request, Workspace
from pragya_tok.kernel.structs import MIX, Bytes
from pragya_tok.kernel.tables import HEAD_BITS, LSTRIP, RARE, RSTRIP, SINGLE_WORD, Tokens


@inlined
def _groups(nibbles: Bytes, table: int, text: Vector) -> Vector:
    low = look_up(load_table(nibbles, table), both(text, repeated(15)))
    return both(low, look_up(load_table(nibbles, table + 16), high_nibbles(text)))


@inlined
def next_candidate(tokens: Tokens, text: Bytes, at: int, end: int) -> int:
    """The next place where a token may start, or `end`."""
    nibbles, heads, head_mask = tokens.nibbles, tokens.heads, tokens.head_mask
    while at < end:
        places = nonzero(
            both(_groups(nibbles, 0, load_vector(text, at)), _groups(nibbles, 32, load_vector(text, at + 1)))
        )
        while places:
            place = at + trailing_zeros(places)
            if heads[shifted_right(times(load_word(text, place) & head_mask, MIX), 64 - HEAD_BITS)]:
                return min(place, end)
            places &= places - 1
        at += WIDTH
    return end


@step
def token_at(tokens: Tokens, enabled: Bytes, text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The longest enabled token here or -1, and its end."""
    slots, node, found, stop = tokens.trie.slots, ROOT, -1, at
    while at < end:
        node, index = child_of(slots, node, text[at])
        if not node:
            break
        at += 1
        if index >= 0 and enabled[tokens.numbers[index]]:
            found, stop = index, at
    return found, stop


@inlined
def _is_in_word(space: Workspace, byte: int) -> bool:
    if byte >= 0x80:
        space.status |= FOR_LIBRARY
    return 0x61 <= byte | 0x20 <= 0x7A or 0x30 <= byte <= 0x39 or byte == 0x5F


@inlined
def _part_tag(tokens: Tokens, tag: int, opens: bool, closes: bool) -> int:
    return inner_tag(tag, opens, closes) | (0 if opens else tokens.inner_flags)


@step
def cut_out_tokens(request: Request, space: Workspace, tokens: Tokens, start: int, end: int, tag: int) -> None:
    text, done = space.text, start
    at = next_candidate(tokens, text, start, end)
    while at < end:
        index, stop = token_at(tokens, request.enabled, text, at, end)
        if index < 0:
            at = next_candidate(tokens, text, at + 1, end)
            continue
        flags = tokens.flags[index]
        is_alone = not flags & SINGLE_WORD or not (
            (at > start and _is_in_word(space, text[at - 1])) or (stop < end and _is_in_word(space, text[stop]))
        )
        if is_alone:
            if at < done or tokens.ids[index] == RARE:  # The token before has swallowed the start of this one.
                space.status |= FOR_LIBRARY
                return
            first = stripped_end(text, done, at, 0) if flags & LSTRIP else at
            add_span(space, done, first, _part_tag(tokens, tag, done == start, False), NO_TOKEN)
            done = stripped_start(text, stop, end, 0) if flags & RSTRIP else stop
            opens = first == start and tokens.inner_flags != 0
            add_span(space, first, done, _part_tag(tokens, tag, opens, False), tokens.ids[index])
        at = next_candidate(tokens, text, stop, end)
    add_span(space, done, end, _part_tag(tokens, tag, done == start, True), NO_TOKEN)
