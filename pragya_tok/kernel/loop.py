"""The compiled loop: split texts into pieces, and take each piece's ids from the cache or from merging.

It works on a block of pieces at a time, one stage after another, so that each stage's memory arrives in parallel.
"""

import numpy as np

from pragya_tok.kernel.bpe.merging import (
    LONGEST_LANE,
    lane_width,
    merge_alone,
    merge_lanes,
    open_lane,
    read_lane,
    settle_lane,
)
from pragya_tok.kernel.bpe.tables import NONE, Tables, prefetch_whole, whole
from pragya_tok.kernel.cache import (
    KEY_BYTES,
    MISSING,
    SPILLED,
    TOP_BYTE,
    Cache,
    find,
    free_place,
    is_same_piece,
    keep_value,
    key_of,
    make_room,
    prefetch_bucket,
    remember,
    write_ids,
)
from pragya_tok.kernel.cutting.splitter import FREE_RESCANS, RESCANS_PER_BYTE, SPARE_EDGES, Splitter, find_pieces
from pragya_tok.kernel.hashing import same_bytes
from pragya_tok.kernel.jit import (
    VECTOR,
    Bytes,
    Record,
    Word,
    allocating,
    compiled,
    inlined,
    int64,
    prefetch,
    step,
    uint64,
)
from pragya_tok.runtime.ragged import Array

BLOCK = 1024
BLOCK_SCRATCH = (BLOCK + SPARE_EDGES) * (LONGEST_LANE + VECTOR)
BLOCK_FIELDS = np.dtype(
    [
        # By piece. `lane` is its base in the scratch array, or the inverse of the twin whose value it copies.
        *((name, np.int64, BLOCK + SPARE_EDGES) for name in ("edge", "lane")),
        *((name, np.uint64, BLOCK + SPARE_EDGES) for name in ("low", "high", "bucket", "first", "second")),
        # Lists of the pieces that need a second look, and of the open lanes.
        *((name, np.int64, BLOCK + SPARE_EDGES) for name in ("doubtful", "open")),
        # By the low bits of a bucket: one more than the last new piece there.
        ("recent", np.int64, BLOCK),
    ]
)

BACKTRACKS, NEEDS_SCRATCH = -1, -2

split_block = inlined(find_pieces)


@compiled
def split_text(
    splitter: Splitter, text: Bytes, start: int, end: int, edges: Array, wanted: int
) -> tuple[int, int, int]:
    return split_block(splitter, text, start, end, edges, wanted)


def empty_block() -> Record:
    return np.zeros(1, BLOCK_FIELDS)[0]


@allocating
def encode_texts(state: Record, text: Bytes, bounds: Array, first: int, limit: int) -> int:
    """Write the ids of each `text[bounds[i]:bounds[i + 1]]`, up to `limit` of them, and turn `bounds` into theirs.

    `state` is a `Box` of the tables and one thread's memory. The ids go to its `out` from `first` on. Returns their
    count, BACKTRACKS, or NEEDS_SCRATCH minus the length of a piece that its `scratch` cannot hold.
    """
    splitter, tables, cache, block, scratch, out = state.content
    return _encode(splitter, tables, cache, block, scratch, out[first:], text, bounds, limit)


@step
def _encode(
    splitter: Splitter,
    tables: Tables,
    cache: Cache,
    block: Record,
    scratch: Array,
    out: Array,
    text: Bytes,
    bounds: Array,
    limit: int,
) -> int:
    written, start = 0, 0
    for row in range(1, len(bounds)):
        at, end, full = start, bounds[row], written + limit
        allowance = RESCANS_PER_BYTE * (end - start) + FREE_RESCANS
        while at < end and written < full:
            count, at, rescanned = split_block(splitter, text, at, end, block.edge, min(BLOCK, full - written))
            allowance -= rescanned
            if allowance < 0:
                return BACKTRACKS
            make_room(cache, 2 * BLOCK_SCRATCH)
            doubtful = _look_up(cache, block, text, count)
            if doubtful:
                _resolve(tables, cache, block, scratch, text, doubtful)
            written = _write_block(tables, cache, block, scratch, text, count, out, written)
            if written < 0:
                return written
        bounds[row] = written = min(written, full)
        start = end
    return written


@inlined
def _span(block: Record, piece: Word) -> tuple[int, int]:
    start = block.edge[uint64(piece)]
    return start, block.edge[uint64(piece) + uint64(1)] - start


@inlined
def _key(block: Record, piece: Word) -> tuple[Word, Word, Word]:
    return block.bucket[piece], block.low[piece], block.high[piece]


@inlined
def _look_up(cache: Cache, block: Record, text: Bytes, count: int) -> int:
    """Fetch every piece's value, and list those that are missing or spilled. Returns their count."""
    for piece in range(uint64(count)):
        low, high = key_of(text, *_span(block, piece))
        block.low[piece], block.high[piece], block.bucket[piece] = low, high, prefetch_bucket(cache, low, high)
    for piece in range(uint64(count)):
        block.first[piece], block.second[piece] = find(cache, *_key(block, piece))
    doubtful = 0
    for piece in range(uint64(count)):
        block.doubtful[uint64(doubtful)] = piece
        doubtful += block.second[piece] >> TOP_BYTE >= SPILLED
    return doubtful


@step
def _resolve(tables: Tables, cache: Cache, block: Record, scratch: Array, text: Bytes, doubtful: int) -> None:
    """Give a value to each doubtful piece that fits a lane."""
    for index in range(doubtful):
        piece = uint64(block.doubtful[index])
        if block.second[piece] >> TOP_BYTE == SPILLED:
            prefetch(cache.spill, block.first[piece])
        else:
            prefetch_whole(tables, text, *_span(block, piece))

    new = lanes = base = 0
    for index in range(doubtful):
        piece = uint64(block.doubtful[index])
        start, length = _span(block, piece)
        first, second = block.first[piece], block.second[piece]
        if length > LONGEST_LANE:
            block.second[piece] = MISSING << TOP_BYTE
        elif second >> TOP_BYTE == MISSING or not is_same_piece(cache, first, second, text, start, length):
            block.doubtful[new] = piece
            new += 1
            twin = _earlier_twin(block, text, piece)
            block.lane[piece] = ~twin if twin >= 0 else base
            if twin < 0:
                symbol = whole(tables, text, start, length)
                if symbol == NONE:
                    open_lane(tables, text, start, length, scratch, base)
                    block.open[lanes] = (base + lane_width(length)) << 32 | base
                    lanes += 1
                else:
                    settle_lane(symbol, scratch, base)
                base += lane_width(length)

    merge_lanes(tables.pairs, scratch, block.open, lanes)
    for index in range(new):
        _keep(tables, cache, block, scratch, text, uint64(block.doubtful[index]))


@inlined
def _recent(block: Record, piece: Word) -> Word:
    return block.bucket[piece] >> uint64(3) & uint64(BLOCK - 1)


@inlined
def _earlier_twin(block: Record, text: Bytes, piece: Word) -> int:
    """A new piece with the same bytes in this block, or -1. A rare word tends to come twice in one text."""
    other = block.recent[_recent(block, piece)] - 1
    if other >= 0 and block.low[other] == block.low[piece] and block.high[other] == block.high[piece]:
        start, length = _span(block, piece)
        if length <= KEY_BYTES or same_bytes(text, start, text, block.edge[other], length):
            return other
    block.recent[_recent(block, piece)] = int64(piece) + 1
    return -1


@inlined
def _keep(tables: Tables, cache: Cache, block: Record, scratch: Array, text: Bytes, piece: Word) -> None:
    lane = block.lane[piece]
    block.recent[_recent(block, piece)] = 0
    if lane < 0:
        block.first[piece], block.second[piece] = block.first[~lane], block.second[~lane]
    else:
        start, length = _span(block, piece)
        count = read_lane(tables.ids, scratch, lane, cache.spill, free_place(cache))
        first, second = keep_value(cache, count, text, start, length)
        block.first[piece], block.second[piece] = first, second
        bucket, low, high = _key(block, piece)
        remember(cache, bucket, low, high, first, second)


@inlined
def _write_block(
    tables: Tables, cache: Cache, block: Record, scratch: Array, text: Bytes, count: int, out: Array, written: int
) -> int:
    for piece in range(uint64(count)):
        second = block.second[piece]
        if second >> TOP_BYTE != MISSING:
            written += write_ids(cache, block.first[piece], second, out, written)
        else:
            start, length = _span(block, piece)
            if lane_width(length) > scratch.shape[1]:
                return NEEDS_SCRATCH - length
            written += _write_long(tables, scratch, text, start, length, out, written)
    return written


@step
def _write_long(tables: Tables, scratch: Array, text: Bytes, start: int, length: int, out: Array, at: int) -> int:
    symbol = whole(tables, text, start, length)
    if symbol == NONE:
        merge_alone(tables, text, start, length, scratch)
    else:
        settle_lane(symbol, scratch, 0)
    return read_lane(tables.ids, scratch, 0, out, at)
