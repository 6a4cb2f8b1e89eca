"""Chunks that need more than one look at the cache wait here, so that many wait for memory together.

The main loop writes the ids that it finds into `hits`. For any other chunk it notes a hole: a copy of its bytes, and
where in `hits` its ids belong. `fill_holes` finds or works out those ids, and joins them and the hits into `out`.
A hole with no bytes is a mark, which learns its place in `out`; that is how texts are told apart.
"""

from pragya_tok.kernel.compiled.cache import (
    ABSENT,
    UNPACKED,
    bucket_of,
    can_pack,
    find,
    is_same_chunk,
    likely_entry,
    packed_count,
    publish,
    start_unpacked,
    stored_bytes,
    unpack,
    unpacked_ids,
    unpacked_size,
    write_packed,
)
from pragya_tok.kernel.compiled.hashing import hash_key, hashed_key, is_hashed, same_bytes
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import address_of, fetch_and_add, prefetch
from pragya_tok.kernel.compiled.pieces import encode_spans
from pragya_tok.kernel.compiled.records import buffer_at
from pragya_tok.kernel.compiled.spans import add_span, span_of
from pragya_tok.kernel.compiled.vectors import WIDTH, fill_ints, load_vector, store_vector, top_bits
from pragya_tok.kernel.memory import (
    CHUNK_SHIFT,
    DONE,
    FOR_LIBRARY,
    HOLE_SIZE,
    MOST_HITS,
    MOST_HOLE_BYTES,
    MOST_HOLES,
    MOST_SLOTS_USED,
    MOST_WORDS_USED,
    NEEDS_ROOM,
    NO_TOKEN,
    RECENT,
    ROW_WORDS,
    SLOTS_USED,
    WORDS_USED,
    Cache,
    Request,
    Workspace,
)
from pragya_tok.kernel.structs import SLACK, Bytes, Ints

# A hole is a row of `holes`. Its ids are the COUNT ints at the address SOURCE.
PLACE, START, LENGTH, FLAGS, LOW, HIGH, DIGEST, ENTRY, TWIN, SOURCE, COUNT = range(HOLE_SIZE)
_LONGEST_CACHED = 256
# As a new chunk's TWIN: it is the first of its kind, and its ids will be kept packed, or unpacked, or not at all.
_TO_PACK, _NOT_TO_PACK, _NOT_TO_KEEP = -1, -2, -3

_ints_at = buffer_at(Ints)


@inlined
def _copy(target: Ints | Bytes, at: int, source: Ints | Bytes, start: int, count: int, per_vector: int) -> None:
    """It writes whole vectors, and at least one."""
    done = 0
    while True:
        store_vector(target, at + done, load_vector(source, start + done))
        done += per_vector
        if done >= count:
            return


@inlined
def _first_hole_byte(space: Workspace) -> int:
    """The holes' bytes lie after the room for staged text."""
    return space.size + 4 * SLACK


@inlined
def clear(space: Workspace) -> None:
    space.status, space.hits_used, space.holes_used, space.mark_count = DONE, 0, 0, 0
    space.hole_bytes_end = _first_hole_byte(space)


@inlined
def is_crowded(space: Workspace) -> bool:
    """Whoever adds something asks this afterwards, so there is always room for one more block."""
    has_many_bytes = space.hole_bytes_end > _first_hole_byte(space) + MOST_HOLE_BYTES
    return space.holes_used > HOLE_SIZE * MOST_HOLES or space.hits_used > MOST_HITS or has_many_bytes


@inlined
def add_mark(space: Workspace) -> None:
    if space.holes_used or space.hits_used:
        holes, hole = space.holes, space.holes_used
        holes[hole + PLACE], holes[hole + LENGTH], holes[hole + COUNT] = space.hits_used, 0, space.mark_count
        space.holes_used += HOLE_SIZE
    else:
        space.marks[space.mark_count] = space.out_used
    space.mark_count += 1


@inlined
def add_hole(space: Workspace, chunk: int, key: tuple[int, int], flags: int, place: int) -> None:
    """A `key` of zeros is for a chunk that is long, or has flags."""
    holes, hole, text, start = space.holes, space.holes_used, space.text, space.edges[chunk]
    length, copy = space.edges[chunk + 1] - start, space.hole_bytes_end
    low, high = key if key[0] else hashed_key(text, start, length, flags)
    _copy(text, copy, text, start, length, WIDTH)
    holes[hole + PLACE], holes[hole + START], holes[hole + LENGTH], holes[hole + FLAGS] = place, copy, length, flags
    holes[hole + LOW], holes[hole + HIGH], holes[hole + DIGEST] = low, high, hash_key(low, high)
    space.holes_used, space.hole_bytes_end = hole + HOLE_SIZE, copy + length


@inlined
def _earlier_twin(space: Workspace, hole: int) -> int:
    """An earlier new chunk with the same bytes, if one is known. A rare word tends to come twice in one text."""
    holes = space.holes
    place = bucket_of(holes[hole + DIGEST]) & RECENT - 1
    other = space.recent[place]  # It may be left from other holes.
    is_alike = other < hole and holes[other + LOW] == holes[hole + LOW] and holes[other + HIGH] == holes[hole + HIGH]
    is_new = is_alike and holes[other + LENGTH] and holes[other + ENTRY] == ABSENT
    if is_new and same_bytes(space.text, holes[hole + START], space.text, holes[other + START], holes[hole + LENGTH]):
        return other
    space.recent[place] = hole
    return _TO_PACK


@step
def _look_again(cache: Cache, space: Workspace, id_bytes: int) -> int:
    """Give the holes that are cached their ids. List the others in `new`, as spans too, and return how many."""
    holes, index, entries, count = space.holes, cache.index, cache.entries, 0
    for hole in range(0, space.holes_used, HOLE_SIZE):
        prefetch(index, bucket_of(holes[hole + DIGEST]))
    for hole in range(0, space.holes_used, HOLE_SIZE):
        entry = likely_entry(index, holes[hole + DIGEST])
        prefetch(entries, entry)
        prefetch(entries, entry + 2 * ROW_WORDS)
    for hole in range(0, space.holes_used, HOLE_SIZE):
        start, length, low = holes[hole + START], holes[hole + LENGTH], holes[hole + LOW]
        if not length:
            continue
        holes[hole + ENTRY] = entry = find(index, entries, holes[hole + DIGEST], low, holes[hole + HIGH])
        if entry == ABSENT or (is_hashed(low) and not is_same_chunk(entries, entry, space.text, start, length)):
            space.new[count], holes[hole + ENTRY], count = hole, ABSENT, count + 1
            holes[hole + TWIN] = _earlier_twin(space, hole)
            if holes[hole + TWIN] < 0:
                add_span(space, start, start + length, holes[hole + FLAGS] | hole << CHUNK_SHIFT, NO_TOKEN)
        elif packed_count(entries, entry) == UNPACKED:
            ids, holes[hole + COUNT] = unpacked_ids(entries, entry)
            holes[hole + SOURCE] = address_of(ids, 0)
        else:
            unpack(entries, entry, id_bytes, space.unpacked, hole)
            holes[hole + SOURCE], holes[hole + COUNT] = address_of(space.unpacked, hole), packed_count(entries, entry)
    return count


@step
def _gather_ids(space: Workspace, count: int, piece: int, id_bytes: int) -> int:
    """Join each new chunk's pieces in `values`. Returns the words that their entries need."""
    holes, values, ids, used, words = space.holes, space.values, space.ids, 0, 0
    for index in range(count):
        hole = space.new[index]
        twin = holes[hole + TWIN]
        if twin >= 0:
            holes[hole + SOURCE], holes[hole + COUNT] = holes[twin + SOURCE], holes[twin + COUNT]
            continue
        first = used
        while piece < space.span_count and span_of(space, piece)[2] >> CHUNK_SHIFT == hole:
            if used + space.counts[piece] > len(values) - SLACK:
                space.status |= NEEDS_ROOM
                return 0
            _copy(values, used, ids, span_of(space, piece)[0], space.counts[piece], WIDTH // 4)
            used, piece = used + space.counts[piece], piece + 1
        holes[hole + SOURCE], holes[hole + COUNT] = address_of(values, first), used - first
    fill_ints(values, used, 0)
    for at in range(0, used, WIDTH // 4):
        if top_bits(load_vector(values, at)) & 0x88888888:  # RARE
            space.status |= FOR_LIBRARY
    for index in range(count):
        hole = space.new[index]
        size, length = holes[hole + COUNT], holes[hole + LENGTH] * is_hashed(holes[hole + LOW])
        if holes[hole + TWIN] >= 0 or length > _LONGEST_CACHED:
            holes[hole + TWIN] = _NOT_TO_KEEP
        elif length or not can_pack(_ints_at(holes[hole + SOURCE], SLACK), size, id_bytes):
            holes[hole + TWIN], words = _NOT_TO_PACK, words + unpacked_size(size, length)
        else:
            words += ROW_WORDS
    return words


@step
def _keep_ids(cache: Cache, space: Workspace, count: int, words: int, id_bytes: int) -> None:
    if cache.is_full or not words:
        return
    holes, entries, kept = space.holes, cache.entries, 0
    entry = fetch_and_add(cache.counters, WORDS_USED, words + ROW_WORDS)  # The last write may overhang by a row.
    if entry + words > MOST_WORDS_USED:
        cache.is_full = True
        return
    for place in range(count):
        hole = space.new[place]
        low, high, size = holes[hole + LOW], holes[hole + HIGH], holes[hole + COUNT]
        ids, holes[hole + ENTRY] = _ints_at(holes[hole + SOURCE], size + SLACK), entry
        prefetch(cache.index, bucket_of(holes[hole + DIGEST]))
        if holes[hole + TWIN] == _TO_PACK:
            write_packed(entries, entry, low, high, ids, size, id_bytes)
            entry += ROW_WORDS
        elif holes[hole + TWIN] == _NOT_TO_PACK:
            length = holes[hole + LENGTH] * is_hashed(low)
            start_unpacked(entries, entry, low, high, size)
            _copy(unpacked_ids(entries, entry)[0], 0, ids, 0, size, WIDTH // 4)
            _copy(stored_bytes(entries, entry, length), 0, space.text, holes[hole + START], length, WIDTH)
            entry += unpacked_size(size, length)
        else:
            continue
        space.new[kept], kept = hole, kept + 1
    for place in range(kept):
        publish(cache.index, holes[space.new[place] + DIGEST], holes[space.new[place] + ENTRY])
    if fetch_and_add(cache.counters, SLOTS_USED, kept) > MOST_SLOTS_USED:
        cache.is_full = True


@step
def _join(space: Workspace) -> None:
    holes, hits, out, at, done = space.holes, space.hits, space.out, space.out_used, 0
    room = len(out) - SLACK - space.hits_used
    for hole in range(0, space.holes_used, HOLE_SIZE):
        place, count = holes[hole + PLACE], holes[hole + COUNT]
        if at - done + count * (holes[hole + LENGTH] != 0) > room:
            space.status |= NEEDS_ROOM
            return
        _copy(out, at, hits, done, place - done, WIDTH // 4)
        at, done = at + place - done, place
        if holes[hole + LENGTH]:
            _copy(out, at, _ints_at(holes[hole + SOURCE], count + SLACK), 0, count, WIDTH // 4)
            at += count
        else:
            space.marks[count] = at
    if at - done > room:
        space.status |= NEEDS_ROOM
        return
    _copy(out, at, hits, done, space.hits_used - done, WIDTH // 4)
    space.out_used = at + space.hits_used - done


@step
def fill_holes(request: Request, space: Workspace) -> None:
    """Move all that has been added to `out`. The staged text and its spans stay as they are."""
    id_bytes, text_used, span_count = request.program.id_bytes, space.text_used, space.span_count
    count = _look_again(request.cache, space, id_bytes) if space.holes_used and not space.status else 0
    if count:
        space.text_used = space.hole_bytes_end
        first = encode_spans(request, space, span_count)
        words = 0 if space.status else _gather_ids(space, count, first, id_bytes)
        if not space.status:
            _keep_ids(request.cache, space, count, words, id_bytes)
    if not space.status:
        _join(space)
    space.text_used, space.span_count, space.hits_used, space.holes_used = text_used, span_count, 0, 0
    space.hole_bytes_end = _first_hole_byte(space)
