"""Unigram: the tokens with the best sum of scores. It adds and compares as the library does, so ties fall alike."""

from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import as_single
from pragya_tok.kernel.compiled.trie import ROOT, child_of
from pragya_tok.kernel.compiled.utf8 import width_of
from pragya_tok.kernel.memory import FOR_LIBRARY, NEEDS_ROOM, Workspace
from pragya_tok.kernel.tables import DOUBLE, NO_VALUE, RARE, SINGLE, Model

# sentencepiece starts its sums again from here, to keep their precision.
_RESET_AT = 100_000.0
_UNKNOWN = 0xFFFFFFFF


@inlined
def _consider(model: Model, space: Workspace, at: int, length: int, id: int, total: float) -> None:
    """`before` holds the length of the best path's last token, or 0 while there is no path."""
    total = as_single(total) if model.rounding == SINGLE else total
    if not space.before[at] or total > space.scores[at]:
        space.scores[at] = total if model.rounding == DOUBLE else as_single(total)
        space.before[at], space.symbols[at] = length, id


@step
def _find_best_path(model: Model, space: Workspace, start: int, length: int) -> None:
    text, slots, totals, scores = space.text, model.trie.slots, space.scores, model.scores
    for at in range(length + 1):
        space.before[at] = 0
    first, furthest, totals[0] = 0, 0, 0.0
    while first < length:
        total, width, node, is_known = totals[first], width_of(text[start + first]), ROOT, False
        if model.rounding == SINGLE and abs(total) > _RESET_AT:
            for at in range(first, furthest + 1):
                totals[at] = as_single(totals[at] - total)
            total = 0.0
        for at in range(first + 1, length + 1):
            node, id = child_of(slots, node, text[start + at - 1])
            if not node:
                break
            if id == RARE:
                space.status |= FOR_LIBRARY
            elif id != NO_VALUE:
                _consider(model, space, at, at - first, id, total + scores[id])
                is_known, furthest = is_known or at - first == width, max(furthest, at)
        if not is_known:
            _consider(model, space, first + width, width, _UNKNOWN, total + model.unknown_score[0])
        first += width


@step
def encode_piece(model: Model, space: Workspace, start: int, end: int) -> int:
    """Returns the count of ids."""
    if end - start > space.size:
        space.status |= NEEDS_ROOM
        return 0
    _find_best_path(model, space, start, end - start)
    at = end - start
    while at:
        space.after[at - space.before[at]] = at
        at -= space.before[at]
    ids, ends, count, was_unknown = space.ids, space.ends, start, False
    while at < end - start:
        stop = space.after[at]
        is_unknown = space.symbols[stop] == _UNKNOWN
        if is_unknown and len(model.byte_ids):
            if was_unknown and model.rounding == DOUBLE and space.columns > 1:
                space.status |= FOR_LIBRARY  # tokenizers gives each of these bytes the offsets of the whole run.
            for place in range(start + at, start + stop):
                ids[count], ends[count] = model.byte_ids[space.text[place]], place + 1
                count += 1
        else:
            count += not (is_unknown and was_unknown)
            ids[count - 1], ends[count - 1] = model.unknown if is_unknown else space.symbols[stop], start + stop
        at, was_unknown = stop, is_unknown
    return count - start
