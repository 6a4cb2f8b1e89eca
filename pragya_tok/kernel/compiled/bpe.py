"""Merge pieces into tokens.

A piece lies in a lane of the scratch arrays: a linked list of parts between two NONE symbols, each part at `base + 1`
plus the place of its first byte. A part's offer is the symbol that joining it to the next would make, above its place,
so that the smallest offer is the leftmost of the earliest merges. Each merge waits for a table look-up that mostly
misses the CPU's cache, so many lanes take turns and wait together.
"""

from pragya_tok.kernel.compiled.bpe_tables import (
    BYTES,
    add_pair,
    add_whole,
    any_joined,
    id_of,
    joined,
    prefetch_pair,
    prefetch_whole,
    symbol_length,
    whole,
)
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.spans import span_of
from pragya_tok.kernel.compiled.utf8 import character_at
from pragya_tok.kernel.compiled.vectors import fill_ints, load_vector, smallest_of_ints, store_vector
from pragya_tok.kernel.memory import LANE_VECTOR, LANES, LONGEST_LANE, NEEDS_ROOM, NO_TOKEN, Workspace
from pragya_tok.kernel.structs import Bytes, Ints, Unsigned, Words
from pragya_tok.kernel.tables import ANY_SPLIT, FALLBACK_SYMBOLS, NONE, UNKNOWN_SYMBOL, Model

PLACE_BITS = 11
PLACE_MASK = (1 << PLACE_BITS) - 1
NO_MERGE = NONE << PLACE_BITS

# A row of `lanes`: where a lane lies, the part that was last joined, and its piece.
_BASE, _END, _JOINED, _PIECE, _ROW_SIZE = range(5)
_LONG_PIECE = 24

# The symbols, the places of the next and the previous part, and the offers.
Lanes = tuple[Unsigned, Unsigned, Unsigned, Unsigned]


@inlined
def _lanes_of(space: Workspace) -> Lanes:
    return space.symbols, space.after, space.before, space.offers


@inlined
def _lane_width(length: int) -> int:
    return (length + 1 + LANE_VECTOR) & -LANE_VECTOR


@inlined
def _offer(ranks: Ints, symbol: int, place: int) -> int:
    rank = ranks[symbol] if len(ranks) and symbol != NONE else symbol
    return rank << PLACE_BITS | place & PLACE_MASK


@inlined
def _symbol_at(model: Model, text: Bytes, at: int) -> tuple[int, int]:
    """In a model of characters: a first symbol and its length."""
    if text[at] & 0xC0 != 0x80:
        point, width = character_at(text, at)
        symbol = model.alphabet[point] if point < len(model.alphabet) else -1
        if symbol >= 0 or not len(model.byte_ids):
            return symbol if symbol >= 0 else UNKNOWN_SYMBOL, width
    return FALLBACK_SYMBOLS + text[at], 1


@step
def _open_lane(model: Model, space: Workspace, text: Bytes, start: int, length: int, base: int) -> int:
    """Returns the best offer."""
    symbols, after, before, offers = _lanes_of(space)
    for vector in range(base, base + _lane_width(length), LANE_VECTOR):
        fill_ints(offers, vector, NO_MERGE)
    last, previous, byte_pairs, ranks = base, 0, model.byte_pairs, model.ranks
    best = NO_MERGE
    if len(model.alphabet):
        at = 0
        while at < length:
            symbol, width = _symbol_at(model, text, start + at)
            if not (symbol == previous == UNKNOWN_SYMBOL and model.fuses_unknowns):
                part = base + 1 + at
                offer = _offer(ranks, any_joined(model, previous, symbol), last - base) if at else NO_MERGE
                offers[last], best = offer, min(best, offer)
                after[last], before[part], symbols[part] = part, last, symbol
                last, previous = part, symbol
            at += width
    else:
        last, previous = base + 1, text[start]
        after[base], before[last], symbols[last] = last, base, previous
        for at in range(start + 1, start + length):
            offer = byte_pairs[previous * BYTES + text[at]] << PLACE_BITS | last - base & PLACE_MASK
            offers[last], best = offer, min(best, offer)
            after[last], before[last + 1] = last + 1, last
            last += 1
            symbols[last] = previous = text[at]
    after[last] = base + 1 + length
    symbols[base] = symbols[base + 1 + length] = NONE
    return best


@inlined
def _join(model: Model, pairs: Words, lanes: Lanes, left: int, symbol: int) -> int:
    """Join a part to the next, which is returned, and start fetching what its neighbours would make with it."""
    symbols, after, before, offers = lanes
    right = after[left]
    ahead = after[right]
    if len(model.ranks):  # The offer only named the first of the symbols that tie.
        symbol = any_joined(model, symbols[left], symbols[right])
    prefetch_pair(pairs, symbol, symbols[ahead])
    prefetch_pair(pairs, symbols[before[left]], symbol)
    symbols[left], after[left], before[ahead] = symbol, ahead, left
    offers[before[left]] = offers[left] = offers[right] = NO_MERGE
    return right


@inlined
def _renew_offers(ranks: Ints, pairs: Words, lanes: Lanes, base: int, part: int) -> int:
    """After `_join`. Returns the better of the two."""
    symbols, after, before, offers = lanes
    symbol, behind = symbols[part], before[part]
    with_next = _offer(ranks, joined(pairs, symbol, symbols[after[part]]), part - base)
    with_previous = _offer(ranks, joined(pairs, symbols[behind], symbol), behind - base)
    offers[part], offers[behind] = with_next, with_previous
    return min(with_next, with_previous)


@inlined
def _entrant(offers: Unsigned, tree: Unsigned, node: int, leaves: int) -> int:
    """The earliest merge under a node: the symbol that it makes in the high 32 bits, and its left part in the low.

    Making symbol 300 at part 2 is `300 << 32 | 2`, so the smallest entrant is the leftmost of the earliest merges.
    Node `n` has the children `2n` and `2n + 1`, and node `leaves + i` is part `i`.
    """
    part = tree[node] if node < leaves else node - leaves
    return offers[part] >> PLACE_BITS << 32 | part


@inlined
def _play(offers: Unsigned, tree: Unsigned, node: int, leaves: int) -> None:
    tree[node] = min(_entrant(offers, tree, 2 * node, leaves), _entrant(offers, tree, 2 * node + 1, leaves))


@step
def _merge_alone(model: Model, space: Workspace, text: Bytes, start: int, length: int) -> None:
    """Merge one piece of any length in the lane at 0, in O(n log n): a tournament tree finds each next merge."""
    _open_lane(model, space, text, start, length, 0)
    lanes, offers, tree, leaves = _lanes_of(space), space.offers, space.tree, length + 2
    for node in range(leaves - 1, 0, -1):
        _play(offers, tree, node, leaves)
    while offers[tree[1]] < NO_MERGE:
        left = tree[1]
        right = _join(model, model.pairs, lanes, left, offers[left] >> PLACE_BITS)
        _renew_offers(model.ranks, model.pairs, lanes, 0, left)
        for part in (right, left, space.before[left]):
            node = (leaves + part) >> 1
            while node:
                _play(offers, tree, node, leaves)
                node >>= 1


@inlined
def _read_lane(model: Model, space: Workspace, base: int, piece: int) -> None:
    symbols, after, ids, ends, symbol_ids = space.symbols, space.after, space.ids, space.ends, model.ids
    start = span_of(space, piece)[0]
    at, part = start, base + 1
    while symbols[part] != NONE:
        ids[at] = id_of(symbol_ids, symbols[part])
        part = after[part]
        ends[at] = start + part - base - 1
        at += 1
    space.counts[piece] = at - start


@step
def _take_turns(model: Model, space: Workspace, count: int, until: int) -> int:
    """Merge in the first `count` lanes until no more than `until` are left. Those that end move behind the others."""
    lanes, rows, pairs, ranks = _lanes_of(space), space.lanes, model.pairs, model.ranks
    end = _ROW_SIZE * count
    while end > _ROW_SIZE * until:
        for row in range(0, end, _ROW_SIZE):
            vector = base = rows[row + _BASE]
            best = smallest_of_ints(lanes[3], base)
            while vector + LANE_VECTOR < rows[row + _END]:
                vector += LANE_VECTOR
                best = min(best, smallest_of_ints(lanes[3], vector))
            rows[row + _JOINED] = min(best, _renew_offers(ranks, pairs, lanes, base, rows[row + _JOINED]))
        row = 0
        while row < end:
            base, best = rows[row + _BASE], rows[row + _JOINED]
            if best < NO_MERGE:
                rows[row + _JOINED] = base + (best & PLACE_MASK)
                _join(model, pairs, lanes, base + (best & PLACE_MASK), best >> PLACE_BITS)
                row += _ROW_SIZE
            else:
                _read_lane(model, space, base, rows[row + _PIECE])
                end -= _ROW_SIZE
                store_vector(rows, row, load_vector(rows, end))
                rows[end + _BASE] = base
    return end // _ROW_SIZE


@step
def _add_piece(model: Model, space: Workspace, count: int, piece: int) -> int:
    """Start merging a piece. Returns how many lanes are busy now."""
    start, end, _, _ = span_of(space, piece)
    if end - start > space.size:
        space.status |= NEEDS_ROOM
        return count
    if end - start > LONGEST_LANE:
        _take_turns(model, space, count, 0)
        _merge_alone(model, space, space.text, start, end - start)
        _read_lane(model, space, 0, piece)
        return 0
    if count == LANES:
        count = _take_turns(model, space, count, LANES * 3 // 4)
    rows, row = space.lanes, _ROW_SIZE * count
    base = rows[row + _BASE]
    best = _open_lane(model, space, space.text, start, end - start, base)
    if best >= NO_MERGE:
        _read_lane(model, space, base, piece)
        return count
    rows[row + _END], rows[row + _PIECE] = base + _lane_width(end - start), piece
    rows[row + _JOINED] = base + (best & PLACE_MASK)
    _join(model, model.pairs, _lanes_of(space), base + (best & PLACE_MASK), best >> PLACE_BITS)
    return count + 1


@step
def merge_pieces(model: Model, space: Workspace, first: int, last: int) -> None:
    text, waiting, busy, count = space.text, space.waiting, 0, 0
    for lane in range(min(LANES, last - first)):
        space.lanes[_ROW_SIZE * lane + _BASE] = lane * _lane_width(LONGEST_LANE)
    for piece in range(first, last):
        start, end, _, _ = span_of(space, piece)
        prefetch_whole(model, text, start, end - start)
    for piece in range(first, last):
        start, end, _, token = span_of(space, piece)
        if token == NO_TOKEN:
            found = whole(model, text, start, end - start)
            space.ids[start], space.ends[start], space.counts[piece] = found >> 32, end, 1
            # Long pieces start first, or they would end alone.
            if end - start > _LONG_PIECE and not found:
                busy = _add_piece(model, space, busy, piece)
            else:
                waiting[count], count = piece, count + (not found)
    for index in range(count):
        busy = _add_piece(model, space, busy, waiting[index])
    _take_turns(model, space, busy, 0)


@step
def fill_tables(model: Model, space: Workspace, by_length: Ints, splits: Ints, whole_pieces: int) -> None:
    """Keep the merges that can ever apply.

    Wherever a token is made, no merge has crossed its edges, so it is made as it is from its own bytes alone: from
    the two parts that the shorter tokens leave. That is one pair a token, even for a rank file, which names none.
    """
    symbols, after = space.symbols, space.after
    for index in range(len(by_length)):
        symbol = by_length[index]
        length = symbol_length(model, symbol)
        _merge_alone(model, space, model.symbol_bytes, model.starts[symbol], length)
        left, right = symbols[1], symbols[after[1]]
        is_made = right != NONE and symbol_length(model, left) + symbol_length(model, right) == length
        is_made = is_made and (splits[symbol] == ANY_SPLIT or splits[symbol] == symbol_length(model, left))
        if is_made:
            add_pair(model, left, right, symbol)
        if is_made or whole_pieces or (left == symbol and right == NONE):
            add_whole(model, symbol)
