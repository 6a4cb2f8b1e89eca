"""The main loop: write the ids of each chunk that is at hand in the cache, and leave a hole for any other."""

from pragya_tok.kernel.compiled.cache import (
    UNPACKED,
    bucket_of,
    has_key,
    likely_entry,
    packed_count,
    unpack,
    unpacked_ids,
)
from pragya_tok.kernel.compiled.cuts import find_cuts
from pragya_tok.kernel.compiled.hashing import hash_key
from pragya_tok.kernel.compiled.holes import add_hole, fill_holes, is_crowded
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import load_word, prefetch
from pragya_tok.kernel.compiled.vectors import load_vector, store_vector
from pragya_tok.kernel.memory import BLOCK, KEY_BYTES, MOST_IN_A_HIT, Cache, Request, Workspace
from pragya_tok.kernel.tables import ENDS

# Where in `keys` each of a block's columns starts.
_LOW, _HIGH, _ENTRY, _MISSES = range(0, 4 * BLOCK, BLOCK)


@inlined
def _fetch_entries(cache: Cache, space: Workspace, first: int, count: int) -> None:
    """Work out `key_of` each short chunk with no branch, and start fetching its entry. A long one gets zeros."""
    index, entries, text, edges, masks, keys = (
        cache.index,
        cache.entries,
        space.text,
        space.edges,
        space.masks,
        space.keys,
    )
    start, chunk = edges[first], 0
    while chunk < count:  # These loops are a little faster without `range`.
        end = edges[first + chunk + 1]
        mask = 2 * min(end - start, KEY_BYTES + 1)
        low, high = ~load_word(text, start) & masks[mask], ~load_word(text, start + 8) & masks[mask + 1]
        keys[chunk + _LOW], keys[chunk + _HIGH], keys[chunk + _ENTRY] = low, high, hash_key(low, high)
        prefetch(index, bucket_of(hash_key(low, high)))
        start, chunk = end, chunk + 1
    chunk = 0
    while chunk < count:
        keys[chunk + _ENTRY] = entry = likely_entry(index, keys[chunk + _ENTRY])
        prefetch(entries, entry)
        chunk += 1


@inlined
def _write_hits(cache: Cache, space: Workspace, count: int, id_bytes: int) -> int:
    """Returns the count of the other chunks. Each is listed as its place in `hits`, above its number."""
    entries, keys, hits, used, chunk, misses = cache.entries, space.keys, space.hits, space.hits_used, 0, 0
    while chunk < count:
        entry = keys[chunk + _ENTRY]
        is_hit, size = has_key(entries, entry, keys[chunk + _LOW], keys[chunk + _HIGH]), packed_count(entries, entry)
        if is_hit and size != UNPACKED:
            unpack(entries, entry, id_bytes, hits, used)
            used += size
        elif is_hit and unpacked_ids(entries, entry)[1] <= MOST_IN_A_HIT:
            ids, size = unpacked_ids(entries, entry)
            store_vector(hits, used, load_vector(ids, 0))
            store_vector(hits, used + 8, load_vector(ids, 8))
            used += size
        else:
            keys[misses + _MISSES], misses = used << 32 | chunk, misses + 1
        chunk += 1
    space.hits_used = used
    return misses


@step
def write_chunks(request: Request, space: Workspace, start: int, end: int, tag: int, wanted: int) -> int:
    """Add a span with no early token in it. Returns the count of hits; it may stop once that is `wanted`."""
    cache, flags, id_bytes = request.cache, tag & request.program.edge_flags, request.program.id_bytes
    done, written, total = 0, 0, find_cuts(request.program.cutter, space, start, end)
    if flags & ~ENDS:
        add_hole(space, 0, (0, 0), flags if total == 1 else flags & ~ENDS, space.hits_used)
        done = 1
    plain, keys = total - (flags & ENDS != 0), space.keys
    while done < plain and written < wanted and not space.status:
        count, before = min(BLOCK, wanted - written, plain - done), space.hits_used
        _fetch_entries(cache, space, done, count)
        # Each size gets a loop of its own.
        misses = _write_hits(cache, space, count, 2) if id_bytes == 2 else _write_hits(cache, space, count, 3)
        for miss in range(_MISSES, _MISSES + misses):
            chunk, place = keys[miss] & 0xFFFFFFFF, keys[miss] >> 32
            add_hole(space, done + chunk, (keys[chunk + _LOW], keys[chunk + _HIGH]), 0, place)
        done, written = done + count, written + space.hits_used - before
        if is_crowded(space):
            fill_holes(request, space)
    if done == plain < total:
        add_hole(space, done, (0, 0), ENDS, space.hits_used)
    return written
