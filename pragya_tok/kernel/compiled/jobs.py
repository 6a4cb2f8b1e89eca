"""Share a batch among threads, with no GIL. A round has two phases: encode into each thread's memory, then collect."""

from pragya_tok.kernel.compiled.cpython import acquire_lock, acquire_lock_within, release_lock
from pragya_tok.kernel.compiled.cuts import next_cut
from pragya_tok.kernel.compiled.holes import add_mark, clear, fill_holes
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import (
    address_of,
    copy_memory,
    exchange,
    fetch_and_add,
    load_shared,
    pause,
    word_at,
)
from pragya_tok.kernel.compiled.records import buffer_at, record_at
from pragya_tok.kernel.compiled.staging import characters_of, is_exact_str, length_of
from pragya_tok.kernel.compiled.texts import can_be_cut, encode_stretch
from pragya_tok.kernel.memory import (
    ACTIVE,
    COLLECT,
    COUNT,
    ENCODE,
    EPOCH,
    FROM,
    JOB,
    MOST_PARTS,
    NO_LIMIT,
    NO_ROUND,
    NOT_TEXTS,
    OUTPUT,
    PART_SIZE,
    PLACE,
    ROW,
    STATUS,
    TO,
    UNFINISHED,
    Helper,
    Job,
    Pool,
    Workspace,
)
from pragya_tok.kernel.structs import Bytes, Ints, Words

# In characters. A part counts for at least _PART_COST, so a share has fewer than MOST_MARKS.
SMALLEST_SHARE, LARGEST_SHARE, _PART_COST = 1_500, 48_000, 16
ROUND_PER_THREAD = 1_000_000
# A helper waits this many turns of its loop for more work, about 0.1 ms, before it sleeps.
_SPINS = 5_000
_NAP_MICROSECONDS = 50

job_at, pool_at, _bytes_at = record_at(Job), record_at(Pool), buffer_at(Bytes)


@inlined
def _text(job: Job, row: int) -> int:
    return word_at(job.texts + job.layout.items_at + 8 * row)


@step
def count_characters(job: Job, rows: int) -> int:
    """Or NOT_TEXTS, if one of them is not exactly a `str`."""
    total = 0
    for row in range(rows):
        if not is_exact_str(job.layout, _text(job, row)):
            return NOT_TEXTS
        total += length_of(job.layout, _text(job, row))
    return total


@step
def _plan(job: Job, rows: int) -> None:
    """List the next round's parts, and group them into shares. These shrink, so that the threads end together."""
    room = min(job.characters_left, job.threads * ROUND_PER_THREAD // job.columns)
    cuts_texts = job.limit == NO_LIMIT and can_be_cut(job.request, job.columns)
    parts, row, start, count, shares, unfilled = job.parts, job.row, job.place, 0, 0, 0
    while row < rows and count < MOST_PARTS and room >= 0:
        if unfilled <= 0:
            job.shares[shares], shares = count, shares + 1
            unfilled = min(max(room // (2 * job.threads - 1), SMALLEST_SHARE), LARGEST_SHARE)
        text = _text(job, row)
        end = length = length_of(job.layout, text)
        if cuts_texts and length - start > unfilled + max(SMALLEST_SHARE, min(room // 16, LARGEST_SHARE)):
            end = next_cut(job.request, job.space, characters_of(job.layout, text), start + unfilled, length)
        at = PART_SIZE * count
        parts[at + ROW], parts[at + FROM], parts[at + TO] = row, start, end
        count, unfilled, room = count + 1, unfilled - (end - start) - _PART_COST, room - (end - start)
        row, start = (row + 1, 0) if end == length else (row, end)
    job.shares[shares], job.share_count = count, shares


@step
def _encode_parts(job: Job, space: Workspace, first: int, last: int) -> int:
    """Returns their status, which is shared: it does not say which of them failed."""
    parts, before = job.parts, space.out_used
    clear(space)
    for at in range(PART_SIZE * first, PART_SIZE * last, PART_SIZE):
        row = parts[at + ROW]
        text, beside = _text(job, row), _bytes_at(job.beside, row + 1)[row] if job.beside else 0
        bounds = parts[at + FROM], parts[at + TO], length_of(job.layout, text)
        encode_stretch(job.request, space, characters_of(job.layout, text), bounds, beside, job.limit)
    add_mark(space)
    fill_holes(job.request, space)
    space.out_used = before if space.status else space.out_used
    for part in range(last - first):
        at, start, end = PART_SIZE * (first + part), space.marks[part], space.marks[part + 1]
        parts[at + OUTPUT] = address_of(space.out, 0 if space.status else start)
        parts[at + COUNT], parts[at + STATUS] = 0 if space.status else min(end - start, job.limit), space.status
    return space.status


@step
def _work(job: Job, space: Workspace) -> None:
    parts = job.parts
    if job.phase == ENCODE:
        space.out_used, space.columns = 0, job.columns
    while job.phase == COLLECT or 2 * space.out_used < len(space.out):
        share = fetch_and_add(job.claimed, 0, 1)
        if share >= job.share_count:
            return
        first, last = job.shares[share], job.shares[share + 1]
        if job.phase == COLLECT:
            for at in range(PART_SIZE * first, PART_SIZE * last, PART_SIZE):
                copy_memory(job.target + 4 * parts[at + PLACE], parts[at + OUTPUT], 4 * parts[at + COUNT])
        elif _encode_parts(job, space, first, last) and last - first > 1:
            for part in range(first, last):
                _encode_parts(job, space, part, part + 1)


@step
def help_forever(helper: Helper) -> None:
    signals, seen = helper.signals, 0
    while True:
        spins = 0
        while load_shared(signals, EPOCH) == seen:
            pause()
            spins += 1
            if spins > _SPINS:
                # Whoever takes the flag down owes one release of the lock, unless that is this thread.
                exchange(helper.is_asleep, 0, 1)
                if load_shared(signals, EPOCH) == seen or not exchange(helper.is_asleep, 0, 0):
                    acquire_lock(helper.lock, 1)
                spins = 0
        fetch_and_add(signals, ACTIVE, 1)
        # A job counts only in its own epoch, so that no phase is joined twice.
        epoch = load_shared(signals, EPOCH)
        address = load_shared(signals, JOB)
        if address and job_at(address).epoch == epoch and helper.number < job_at(address).threads:
            _work(job_at(address), helper.space)
        seen = epoch
        fetch_and_add(signals, ACTIVE, -1)


@step
def _run_phase(job: Job, pool: Pool, phase: int, has_help: bool) -> None:
    job.phase, job.claimed[0] = phase, 0
    if not has_help:
        _work(job, job.space)
        return
    signals = pool.signals
    job.epoch = load_shared(signals, EPOCH) + 1
    exchange(signals, JOB, job.address)
    fetch_and_add(signals, EPOCH, 1)
    for number in range(job.threads - 1):
        helper = pool.helpers[number]
        if load_shared(helper.is_asleep, 0) and exchange(helper.is_asleep, 0, 0):
            release_lock(helper.lock)
    _work(job, job.space)
    exchange(signals, JOB, 0)
    spins = 0
    while load_shared(signals, ACTIVE):
        pause()
        spins += 1
        if spins > 4 * _SPINS:
            acquire_lock_within(pool.held_lock, _NAP_MICROSECONDS, 0)


@step
def _encode_round(job: Job, pool: Pool, rows: int) -> int:
    """Returns the size of the round's output."""
    _plan(job, rows)
    _run_phase(job, pool, ENCODE, job.threads > 1)
    job.share_count = min(job.share_count, job.claimed[0])  # A thread stops early if its memory is half full.
    parts, size = job.parts, 0
    for at in range(0, PART_SIZE * job.shares[job.share_count], PART_SIZE):
        row, length = parts[at + ROW], parts[at + TO] - parts[at + FROM]
        parts[at + PLACE], size = size, size + parts[at + COUNT]
        job.characters_done, job.characters_left = job.characters_done + length, job.characters_left - length
        job.row, job.place = (
            (row + 1, 0) if parts[at + TO] == length_of(job.layout, _text(job, row)) else (row, parts[at + TO])
        )
    return size


@step
def _collect_round(job: Job, pool: Pool, target: Ints, offsets: Words, statuses: Bytes) -> int:
    """Put the round's output after what has been written. Returns the texts' statuses, or-ed together."""
    parts, all_statuses = job.parts, 0
    for at in range(0, PART_SIZE * job.shares[job.share_count], PART_SIZE):
        row = parts[at + ROW]
        offsets[row + 1] = (job.written + parts[at + PLACE] + parts[at + COUNT]) // job.columns
        statuses[row] |= parts[at + STATUS]
        all_statuses |= parts[at + STATUS]
    job.target = address_of(target, 0) + 4 * job.written
    _run_phase(job, pool, COLLECT, job.threads > 1 and job.uncollected > 30_000)
    job.written, job.uncollected = job.written + job.uncollected, NO_ROUND
    return all_statuses


@step
def run(job: Job, pool: Pool, target: Ints, offsets: Words, statuses: Bytes) -> int:
    """Returns the texts' statuses, or-ed together. With UNFINISHED among them, it goes on when it is called again."""
    rows, all_statuses = len(statuses), 0
    while True:
        if job.uncollected == NO_ROUND:
            job.uncollected = _encode_round(job, pool, rows)
        if job.written + job.uncollected >= len(target):
            return all_statuses | UNFINISHED
        all_statuses |= _collect_round(job, pool, target, offsets, statuses)
        if job.row == rows:
            return all_statuses
        if job.request.cache.is_full:
            return all_statuses | UNFINISHED
