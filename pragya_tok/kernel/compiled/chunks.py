"""The main loop: take each chunk's ids from the cache, or else from the exact path.

It works on a block of chunks at a time, one stage after another, so that each stage's memory arrives in parallel.
"""

from pragya_tok.kernel.compiled.cache import (
    BELOW_TOP_BYTE,
    FIRST,
    FLAG_SHIFT,
    HIGH,
    INLINE_IDS,
    LOCAL,
    LONGEST_CACHED,
    LOW,
    MISSING,
    SECOND,
    SPILLED,
    TOP_BYTE,
    bucket_of,
    find,
    find_in_bucket,
    is_same_chunk,
    remember,
)
from pragya_tok.kernel.compiled.cuts import find_cuts
from pragya_tok.kernel.compiled.hashing import key_of, same_bytes
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import (
    address_of,
    copy_memory,
    fetch_and_add,
    load_word,
    prefetch,
    store_word,
)
from pragya_tok.kernel.compiled.pieces import encode_spans
from pragya_tok.kernel.compiled.spans import add_span, span_of
from pragya_tok.kernel.compiled.vectors import load_vector, store_vector
from pragya_tok.kernel.memory import (
    BLOCK,
    CHUNK_SHIFT,
    FOR_LIBRARY,
    KEY_BYTES,
    MOST_SLOTS_USED,
    NEEDS_ROOM,
    NO_TOKEN,
    SLOTS_USED,
    SPILL_SIZE,
    SPILL_USED,
    Cache,
    Request,
    Workspace,
)
from pragya_tok.kernel.structs import SLACK
from pragya_tok.kernel.tables import ENDS

# In `twins`, for a new chunk that is the first of its kind in the block.
_TO_CACHE, _NOT_TO_CACHE = -1, -2


@inlined
def _bounds(space: Workspace, base: int, chunk: int) -> tuple[int, int]:
    """A chunk's start and length. `base` is the number of the block's first chunk."""
    start = space.edges[base + chunk]
    return start, space.edges[base + chunk + 1] - start


@inlined
def _look_up(cache: Cache, space: Workspace, base: int, count: int, opening: int, closing: int) -> int:
    """Fetch the value of each short chunk that is in its own bucket, and list the others. Returns their count."""
    text, edges, masks, slots = space.text, space.edges, space.masks, cache.slots
    chunks, buckets, doubtful = space.chunks, space.buckets, space.doubtful
    start = edges[base]
    for chunk in range(count):
        end = edges[base + chunk + 1]
        mask = 4 * min(end - start, KEY_BYTES + 1)
        low, high = load_word(text, start) & masks[mask], load_word(text, start + 8) & masks[mask + 1] | masks[mask + 2]
        chunks[4 * chunk + LOW], chunks[4 * chunk + HIGH] = low, high
        buckets[chunk] = bucket = bucket_of(low, high)
        prefetch(slots, bucket)
        start = end
    # With its flags, a key is no longer in the bucket that was just worked out, unless by chance.
    chunks[HIGH] |= opening << FLAG_SHIFT
    chunks[4 * (count - 1) + HIGH] |= closing << FLAG_SHIFT
    listed = 0
    for chunk in range(count):
        first, second = find_in_bucket(slots, buckets[chunk], chunks[4 * chunk + LOW], chunks[4 * chunk + HIGH])
        chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND], doubtful[listed] = first, second, chunk
        listed += second < 0
    return listed


@inlined
def _earlier_twin(space: Workspace, base: int, chunk: int) -> int:
    """A new chunk with the same bytes in this block, or _TO_CACHE. A rare word tends to come twice in one text."""
    chunks, place = space.chunks, space.buckets[chunk] >> 3 & BLOCK - 1
    other = space.recent[place] - 1
    if other >= 0 and chunks[4 * other + LOW] == chunks[4 * chunk + LOW]:
        start, length = _bounds(space, base, chunk)
        is_alike = chunks[4 * other + HIGH] == chunks[4 * chunk + HIGH]
        if is_alike and same_bytes(space.text, start, space.text, space.edges[base + other], length):
            return other
    space.recent[place] = chunk + 1
    return _TO_CACHE


@step
def _look_again(cache: Cache, space: Workspace, base: int, listed: int) -> int:
    """Look for the listed chunks with care. Those that are new stay listed, and become spans. Returns their count."""
    text, chunks, buckets, doubtful, slots = space.text, space.chunks, space.buckets, space.doubtful, cache.slots
    for index in range(listed):
        chunk = doubtful[index]
        start, length = _bounds(space, base, chunk)
        low, high = key_of(text, start, length)
        high |= chunks[4 * chunk + HIGH] & 7 << FLAG_SHIFT
        chunks[4 * chunk + LOW], chunks[4 * chunk + HIGH], buckets[chunk] = low, high, bucket_of(low, high)
        prefetch(slots, buckets[chunk])
    for index in range(listed):
        chunk = doubtful[index]
        first, second = find(slots, buckets[chunk], chunks[4 * chunk + LOW], chunks[4 * chunk + HIGH])
        chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND] = first, second
        prefetch(cache.spill, first if second >> TOP_BYTE == SPILLED else 0)
    new = 0
    for index in range(listed):
        chunk = doubtful[index]
        start, length = _bounds(space, base, chunk)
        first, second = chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND]
        if second == MISSING or (length > KEY_BYTES and not is_same_chunk(cache, first, second, text, start, length)):
            doubtful[new], new = chunk, new + 1
            space.twins[chunk] = _earlier_twin(space, base, chunk)
            if space.twins[chunk] < 0:
                flags = chunks[4 * chunk + HIGH] >> FLAG_SHIFT & 7
                add_span(space, start, start + length, flags | chunk << CHUNK_SHIFT, NO_TOKEN)
    for index in range(new):
        space.recent[buckets[doubtful[index]] >> 3 & BLOCK - 1] = 0
    return new


@step
def _gather_values(space: Workspace, base: int, new: int, piece: int) -> int:
    """Give each new chunk its value, with longer ones laid out in `values` as in the spill. Returns their size."""
    chunks, values, ids, used, all_ids = space.chunks, space.values, space.ids, 0, 0
    for index in range(new):
        chunk = space.doubtful[index]
        twin = space.twins[chunk]
        if twin >= 0:
            chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND] = chunks[4 * twin + FIRST], chunks[4 * twin + SECOND]
            continue
        at = used
        while piece < space.span_count and span_of(space, piece)[2] >> CHUNK_SHIFT == chunk:
            first = span_of(space, piece)[0]
            if at + space.counts[piece] + LONGEST_CACHED > len(values) - SLACK:
                space.status |= NEEDS_ROOM
                return 0
            for place in range(first, first + space.counts[piece]):
                values[at], at, all_ids = ids[place], at + 1, all_ids | ids[place]
            piece += 1
        start, length = _bounds(space, base, chunk)
        count = at - used
        if length > LONGEST_CACHED:
            space.twins[chunk] = _NOT_TO_CACHE
        if length <= KEY_BYTES and count <= INLINE_IDS:
            chunks[4 * chunk + FIRST] = load_word(values, used)
            chunks[4 * chunk + SECOND] = load_word(values, used + 2) & BELOW_TOP_BYTE | count << TOP_BYTE
        else:
            chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND] = used, count | LOCAL << TOP_BYTE
            for offset in range(0, length if KEY_BYTES < length <= LONGEST_CACHED else 0, 8):
                store_word(values, at, load_word(space.text, start + offset))
                at += 2
            used = at
    if all_ids < 0:
        space.status |= FOR_LIBRARY
    return used


@step
def _keep_values(cache: Cache, space: Workspace, new: int, size: int) -> None:
    chunks, count = space.chunks, 0
    for index in range(new):
        count += space.twins[space.doubtful[index]] == _TO_CACHE
    if not count or cache.is_full:
        return
    place = fetch_and_add(cache.counters, SPILL_USED, size) if size else 0
    if place + size > SPILL_SIZE or fetch_and_add(cache.counters, SLOTS_USED, count) > MOST_SLOTS_USED:
        cache.is_full = True
        return
    copy_memory(address_of(cache.spill, place), address_of(space.values, 0), 4 * size)
    for index in range(new):
        chunk = space.doubtful[index]
        if space.twins[chunk] == _TO_CACHE:
            first, second = chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND]
            if second >> TOP_BYTE == LOCAL:
                first, second = first + place, second & BELOW_TOP_BYTE | SPILLED << TOP_BYTE
            remember(
                cache.slots, space.buckets[chunk], chunks[4 * chunk + LOW], chunks[4 * chunk + HIGH], first, second
            )


@inlined
def _write_ids(cache: Cache, space: Workspace, count: int) -> None:
    chunks, out, at = space.chunks, space.out, space.out_used
    room = len(out) - SLACK - INLINE_IDS * BLOCK
    if at > room:
        space.status |= NEEDS_ROOM
        return
    for chunk in range(count):
        first, second = chunks[4 * chunk + FIRST], chunks[4 * chunk + SECOND]
        if second >> TOP_BYTE <= INLINE_IDS:
            store_word(out, at, first)
            store_word(out, at + 2, second & BELOW_TOP_BYTE)
            at += second >> TOP_BYTE
            continue
        source, size = cache.spill if second >> TOP_BYTE == SPILLED else space.values, second & BELOW_TOP_BYTE
        if at + size > room:
            space.status |= NEEDS_ROOM
            return
        for offset in range(0, size, 8):
            store_vector(out, at + offset, load_vector(source, first + offset))
        at += size
    space.out_used = at


@step
def write_chunks(request: Request, space: Workspace, start: int, end: int, tag: int, enough: int) -> None:
    """Add the ids of a span with no early token in it, until `out_used` is `enough`."""
    cache, flags = request.cache, tag & request.program.edge_flags
    total, base = find_cuts(request.program.cutter, space, start, end), 0
    text_used, span_count = space.text_used, space.span_count
    while base < total and space.out_used < enough and not space.status:
        count = min(BLOCK, total - base, enough - space.out_used)
        opening, closing = flags & ~ENDS if base == 0 else 0, flags & ENDS if base + count == total else 0
        listed = _look_up(cache, space, base, count, opening, closing)
        new = _look_again(cache, space, base, listed) if listed else 0
        if new:
            first = encode_spans(request, space, span_count)
            size = 0 if space.status else _gather_values(space, base, new, first)
            space.text_used, space.span_count = text_used, span_count
            if space.status:
                return
            _keep_values(cache, space, new, size)
        _write_ids(cache, space, count)
        base += count
