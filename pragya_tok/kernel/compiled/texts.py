"""Encode a stretch of one text, a window at a time, so that all of the work stays in the CPU's cache."""

from pragya_tok.kernel.compiled.chunks import write_chunks
from pragya_tok.kernel.compiled.cuts import next_cut
from pragya_tok.kernel.compiled.holes import add_mark, fill_holes, is_crowded
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.pieces import write_table
from pragya_tok.kernel.compiled.spans import add_span, span_of
from pragya_tok.kernel.compiled.staging import ASCII, BEGIN, Characters, number_characters, stage
from pragya_tok.kernel.compiled.steps import run_steps
from pragya_tok.kernel.memory import (
    AFTER_TEXT,
    AFTER_TOKEN,
    NEEDS_ROOM,
    NO_LIMIT,
    NO_TOKEN,
    SPAN_SIZE,
    TAG,
    Request,
    Workspace,
)
from pragya_tok.kernel.tables import CONTINUES, ENDS, FIRST, STARTS

WINDOW = 6000
# More characters than an id stands for, in most text.
_PER_ID = 6


@inlined
def can_be_cut(request: Request, columns: int) -> bool:
    """Words can be numbered across a cut if it is known whether it ends one."""
    return columns == 1 or request.program.cuts_end_words >= 0


@inlined
def _mark_first(request: Request, space: Workspace, first: int, beside: int) -> int:
    """Flag the span that opens the text. Returns what lies before the next window."""
    for index in range(first, space.span_count):
        start, _, _, token = span_of(space, index)
        if token != NO_TOKEN:
            beside |= AFTER_TOKEN
            continue
        # To sentencepiece, the first ordinary text counts even after a token, unless it brings its own space.
        is_spaced = not request.program.has_sentencepiece_rules or space.text[start] == 0x20
        if not beside or (beside == AFTER_TOKEN and not is_spaced):
            space.spans[SPAN_SIZE * index + TAG] |= FIRST
        return AFTER_TEXT
    return beside


@step
def encode_stretch(
    request: Request, space: Workspace, characters: Characters, bounds: tuple[int, int, int], beside: int, limit: int
) -> None:
    """Add a mark and then the stretch; see `holes.py`. `bounds` are its start and end, and the text's length.

    It may stop anywhere after `limit` ids.
    """
    start, end, length = bounds
    program, mark, beside = request.program, space.mark_count, AFTER_TEXT if start else beside
    add_mark(space)
    missing = limit
    while start < end and missing > 0 and not space.status:
        wanted, stop = min(WINDOW, _PER_ID * min(missing, WINDOW) + 16), end
        if end - start > wanted + wanted // 2 and can_be_cut(request, space.columns):
            stop = next_cut(request, space, characters, start + wanted, end)
        if (stop - start) * (1 if characters[1] == ASCII else 4) > space.size:
            space.status = NEEDS_ROOM
            return
        space.text_used = staged = stage(program.cutter, space, characters, start, stop)
        if space.status:
            return
        space.span_count, inside = 0, 0 if program.cuts_end_words > 0 else CONTINUES
        add_span(space, BEGIN, staged, (inside if start else STARTS) | (ENDS if stop == length else 0), NO_TOKEN)
        first = run_steps(request, space, 0, program.early * request.finds_tokens, 0)
        beside = _mark_first(request, space, first, beside)
        if space.columns > 1:
            number_characters(space, staged, start)
            write_table(request, space, first)
        for index in range(first, space.span_count if space.columns == 1 else first):
            span_start, span_end, tag, token = span_of(space, index)
            if token == NO_TOKEN:
                missing -= write_chunks(request, space, span_start, span_end, tag, missing)
            else:
                space.hits[space.hits_used] = token
                space.hits_used, missing = space.hits_used + 1, missing - 1
            if missing <= 0:
                break
            if is_crowded(space):
                fill_holes(request, space)
        start = stop
        if start < end and missing > 0 and limit != NO_LIMIT:  # The holes may have ids enough.
            fill_holes(request, space)
            missing = limit - (space.out_used - space.marks[mark])
    if is_crowded(space):
        fill_holes(request, space)
