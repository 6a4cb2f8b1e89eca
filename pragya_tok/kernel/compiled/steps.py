"""Take spans of text through a program's steps, until they are the pieces that its model reads."""

from pragya_tok.kernel.compiled.added_tokens import cut_out_tokens
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.normalizing import append, collapse_spaces, map_characters, prepend, strip
from pragya_tok.kernel.compiled.operations import shifted_right, times
from pragya_tok.kernel.compiled.spans import add_span, inner_tag, span_of
from pragya_tok.kernel.compiled.utf8 import character_at
from pragya_tok.kernel.cutting.splitter import DEAD, FREE_RESCANS, RESCANS_PER_BYTE, SPARE_EDGES, START, find_pieces
from pragya_tok.kernel.memory import FOR_LIBRARY, NO_TOKEN, Request, Workspace
from pragya_tok.kernel.structs import MIX
from pragya_tok.kernel.tables import (
    BIGRAM_BITS,
    COLLAPSE,
    CONTINUES,
    KEEPS_GAPS,
    KEEPS_MATCHES,
    MAP,
    PREPEND,
    SEPARATE,
    SPLIT,
    STRIP,
    TOKENS,
    Step,
)

find_some_pieces = inlined(find_pieces)


@inlined
def _split(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    text, edges, classes, following, states = space.text, space.piece_edges, rule.classes, rule.following, rule.states
    splitter = classes, rule.pair_rows, following, rule.edge_flags, states
    at, gap, allowance = start, start, RESCANS_PER_BYTE * (end - start) + FREE_RESCANS
    while at < end:
        point, width = character_at(text, at)
        if following[classes[point] * states + START] == DEAD:
            at += width
            continue
        count, at, rescanned = find_some_pieces(splitter, text, at, end, edges, len(edges) - SPARE_EDGES)
        allowance -= rescanned
        if allowance < 0:
            space.status |= FOR_LIBRARY
            return
        if count:
            if rule.options & KEEPS_GAPS:
                add_span(space, gap, edges[0], inner_tag(tag, gap == start, False), NO_TOKEN)
            for piece in range(count if rule.options & KEEPS_MATCHES else 0):
                first, last = edges[piece], edges[piece + 1]
                add_span(space, first, last, inner_tag(tag, first == start, last == end), NO_TOKEN)
            gap = edges[count]
    if rule.options & KEEPS_GAPS:
        add_span(space, gap, end, inner_tag(tag, gap == start, True), NO_TOKEN)


@step
def _separate(space: Workspace, rule: Step, start: int, end: int, tag: int) -> None:
    """Part two characters that no token holds side by side. Short pieces are merged sooner, or found whole."""
    text, bigrams = space.text, rule.bigrams
    previous, at = character_at(text, start)
    at += start
    while at < end:
        point, width = character_at(text, at)
        if not bigrams[shifted_right(times(previous << 21 | point, MIX), 64 - BIGRAM_BITS)]:
            add_span(space, start, at, tag, NO_TOKEN)
            start, tag = at, tag | CONTINUES
        previous, at = point, at + width
    add_span(space, start, end, tag, NO_TOKEN)


@step
def run_steps(request: Request, space: Workspace, first_step: int, last_step: int, first: int) -> int:
    """Work on the spans from `first` on. Returns the first of those that come out."""
    for number in range(first_step, last_step):
        rule, last = request.program.steps[number], space.span_count
        kind = rule.kind
        for index in range(first, last):
            start, end, tag, token = span_of(space, index)
            if token != NO_TOKEN:
                add_span(space, start, end, tag, token)
            elif kind == SPLIT:
                _split(space, rule, start, end, tag)
            elif kind == MAP:
                map_characters(space, rule.characters, start, end, tag)
            elif kind == TOKENS:
                cut_out_tokens(request, space, rule.tokens, start, end, tag)
            elif kind == PREPEND:
                prepend(space, rule, start, end, tag)
            elif kind == SEPARATE:
                _separate(space, rule, start, end, tag)
            elif kind == STRIP:
                strip(space, rule, start, end, tag)
            elif kind == COLLAPSE:
                collapse_spaces(space, rule, start, end, tag)
            else:
                append(space, rule, start, end, tag)
        first = last
    return first
