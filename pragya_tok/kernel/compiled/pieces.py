"""The exact path, for text that is not cached: every step, and then the model."""

from pragya_tok.kernel.compiled.bpe import merge_pieces
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.spans import span_of
from pragya_tok.kernel.compiled.steps import run_steps
from pragya_tok.kernel.compiled.unigram import encode_piece
from pragya_tok.kernel.compiled.word_piece import encode_word
from pragya_tok.kernel.memory import FOR_LIBRARY, NEEDS_ROOM, NO_TOKEN, Request, Workspace
from pragya_tok.kernel.structs import SLACK
from pragya_tok.kernel.tables import BPE, CONTINUES, KEEPS_FIRST_SPACE, RARE, WORD_PIECE
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD


@step
def encode_spans(request: Request, space: Workspace, first: int) -> int:
    """Turn the spans from `first` on into pieces, each with its `counts`, `ids` and `ends`. Returns the first piece."""
    program, model = request.program, request.program.model
    first = run_steps(request, space, program.early, len(program.steps), first)
    last = first if space.status else space.span_count
    if model.kind == BPE:
        merge_pieces(model, space, first, last)
    for piece in range(first, last):
        start, end, _, token = span_of(space, piece)
        if token != NO_TOKEN:
            space.ids[start], space.ends[start], space.counts[piece] = token, end, 1
        elif model.kind == WORD_PIECE:
            space.counts[piece] = encode_word(model, space, start, end)
        elif model.kind != BPE:
            space.counts[piece] = encode_piece(model, space, start, end)
    return first


@inlined
def _is_trimmed(space: Workspace, byte: int, is_added: bool) -> bool:
    """An added token is not spelled in bytes, so all whitespace counts in it, and so does `Ġ`."""
    if is_added and byte >= 0x80:
        space.status |= FOR_LIBRARY
    return byte == 0x20 or (is_added and 9 <= byte <= 13)


@inlined
def _trimmed(space: Workspace, trimming: int, start: int, end: int, is_added: bool) -> tuple[int, int]:
    """A token's offsets less the spaces at its ends, as a byte-level post-processor gives them."""
    text, first, last = space.text, space.origin_starts[start], space.origin_ends[end - 1]
    leading = trailing = 0
    while leading < end - start and _is_trimmed(space, text[start + leading], is_added):
        leading += 1
    while trailing < end - start and _is_trimmed(space, text[end - 1 - trailing], is_added):
        trailing += 1
    if leading == 1 and first == 0 and trimming & KEEPS_FIRST_SPACE:
        leading = 0
    first = min(first + leading, last)
    return first, max(last - trailing, first) if last >= trailing else last


@step
def write_table(request: Request, space: Workspace, first: int) -> None:
    """Add a row of a token table for each id of the spans from `first` on."""
    first = encode_spans(request, space, first)
    out, ids, ends, trimming, at = space.out, space.ids, space.ends, request.program.trimming, space.out_used
    for piece in range(first, first if space.status else space.span_count):
        start, _, tag, token = span_of(space, piece)
        if at + 4 * space.counts[piece] > len(out) - SLACK:
            space.status |= NEEDS_ROOM
            return
        opens_word = not tag & CONTINUES
        for index in range(start, start + space.counts[piece]):
            if ids[index] == RARE:
                space.status |= FOR_LIBRARY
            out[at + TOKEN], out[at + WORD], end = ids[index], opens_word, ends[index]
            if trimming:
                out[at + START], out[at + END] = _trimmed(space, trimming, start, end, token != NO_TOKEN)
            else:
                out[at + START], out[at + END] = space.origin_starts[start], space.origin_ends[end - 1]
            at, start, opens_word = at + 4, end, False
    space.out_used = at
