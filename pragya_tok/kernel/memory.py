"""The memory that the kernel works in. Compiled code never allocates."""

import numpy as np

from pragya_tok.kernel.structs import SLACK, Bytes, Floats, Ints, Struct, Unsigned, Words, table_of_zeros
from pragya_tok.kernel.tables import Program

# How a text fared. One that NEEDS_ROOM is tried again in a larger workspace.
DONE, FOR_LIBRARY, NEEDS_ROOM = 0, 1, 2

BUCKET_BITS, ENTRY_BITS, ROW_WORDS = 19, 23, 4
WORDS_USED, SLOTS_USED = 0, 1
MOST_WORDS_USED, MOST_SLOTS_USED = 1 << ENTRY_BITS, 3 << BUCKET_BITS - 1


class Cache(Struct):
    """The ids of the chunks that any thread has seen: an index of 4 MB, and up to 64 MB of entries.

    Entries lie in the order in which they came, which keeps the common ones close together. An entry is written once
    and never changes, so readers need no lock. A full cache takes nothing more, and the next call gets a new one.
    """

    index: Words
    entries: Words
    counters: Words
    is_full: int

    @classmethod
    def empty(cls) -> "Cache":
        index, entries = (table_of_zeros(size + SLACK, np.int64) for size in (1 << BUCKET_BITS, MOST_WORDS_USED))
        entries[0] = 1  # Not even the key of zeros, which stands for any long chunk, may match the first row.
        return cls(index=index, entries=entries, counters=[ROW_WORDS, 0])


class Request(Struct):
    """A vocabulary, with the added tokens that count in this call."""

    program: Program
    cache: Cache
    enabled: Bytes  # by added token
    finds_tokens: int


KEY_BYTES = 16
BLOCK = 256  # chunks that are looked up together
MOST_IN_A_HIT = 16
# With more than any of these, the holes are filled.
MOST_HOLES, MOST_HITS, MOST_HOLE_BYTES = 384, 1 << 14, 1 << 13
HOLE_SIZE, RECENT = 11, 1024
MOST_MARKS = 1 << 12
LANES, LONGEST_LANE, LANE_VECTOR = 48, 255, 32
# A span is a row of `spans`. Its TAG holds its flags, below the place of its hole. TOKEN is NO_TOKEN for text.
START, END, TAG, TOKEN, SPAN_SIZE = range(5)
NO_TOKEN, CHUNK_SHIFT = -2, 8
USUAL_SIZE = 1 << 17
USUAL_OUT = 1 << 21


class Workspace(Struct):
    """What one thread needs to itself, for up to `size` bytes of text between two cuts."""

    size: int
    status: int
    columns: int  # 1 for ids, or 4 for a token table

    text: Bytes  # the staged UTF-8, the holes' bytes, and what the steps make of either
    text_used: int
    classes: Bytes
    edges: Ints
    spans: Ints
    span_count: int
    piece_edges: Ints
    # By byte of `text`: the characters that it came from.
    origin_starts: Ints
    origin_ends: Ints
    # By byte of `text`, from the start of each piece on: its ids, and where each of them ends.
    ids: Ints
    ends: Ints
    counts: Ints  # by span

    keys: Words  # for the chunks of a block
    masks: Words  # by length: what keeps that many bytes of a key
    # See `compiled/holes.py`.
    hits: Ints
    hits_used: int
    holes: Words
    holes_used: int
    hole_bytes_end: int
    marks: Ints
    mark_count: int
    new: Ints
    recent: Ints
    unpacked: Ints
    values: Ints

    # The model's scratch
    symbols: Unsigned
    after: Unsigned
    before: Unsigned
    offers: Unsigned
    tree: Unsigned
    lanes: Words
    waiting: Ints
    scores: Floats

    out: Ints
    out_used: int

    @classmethod
    def sized(cls, size: int = USUAL_SIZE, out: int = USUAL_OUT) -> "Workspace":
        holes = MOST_HOLES + BLOCK + 4
        lengths = {
            **dict.fromkeys(["text", "origin_starts", "origin_ends", "ids", "ends", "values"], 5 * size),
            **dict.fromkeys(["symbols", "after", "before", "offers", "tree", "scores"], size + 2 * LANE_VECTOR),
            **dict.fromkeys(["classes", "edges"], size + 2 * SLACK),
            **dict.fromkeys(["keys", "piece_edges", "lanes"], 4 * BLOCK),
            **dict.fromkeys(["holes", "unpacked"], HOLE_SIZE * holes),
            "spans": SPAN_SIZE * size,
            **dict.fromkeys(["counts", "waiting"], size),
            "hits": MOST_HITS + MOST_IN_A_HIT * BLOCK,
            "marks": MOST_MARKS,
            "new": holes,
            "recent": RECENT,
            "out": out,
        }
        masks = np.tri(KEY_BYTES + 2, KEY_BYTES, -1, np.uint8) * 0xFF
        masks[KEY_BYTES + 1] = 0
        arrays = {name: np.zeros(count + SLACK, cls.fields[name][1].__metadata__[0]) for name, count in lengths.items()}
        return cls(size=size, masks=masks.view(np.int64), **arrays)


class ObjectLayout(Struct):
    """Where this Python keeps the parts of a `str`, a `tuple` and a `list`, in bytes from the start of the object."""

    str_type: int
    type_at: int
    length_at: int
    state_at: int
    ascii_at: int
    others_at: int
    items_at: int  # a tuple's
    list_items_at: int  # the address of a list's, and after that the room that they have


PAIR_STARTS, PAIR_LENGTHS = 1 << 14, 16


class SharedInts(Struct):
    """Ints, and pairs of them, that are never freed, so that a list can take one without touching it."""

    layout: ObjectLayout
    addresses: Words
    pairs: Words  # by start times PAIR_LENGTHS, plus length: a token's offsets, once they have been needed
    for_ever: int  # the bits of a reference count that keep its object alive


# A part is a text, or a stretch of a long one between two cuts. It is a row of `parts`.
ROW, FROM, TO, OUTPUT, COUNT, STATUS, PLACE, PART_SIZE = range(8)
MOST_PARTS = 1 << 14
# What lies before a text that was cut from a chat.
AFTER_TOKEN, AFTER_TEXT = 1, 2
ENCODE, COLLECT = 0, 1
NO_LIMIT, NO_ROUND, NOT_TEXTS = 1 << 40, -1, -1
# Beside the texts' statuses: the job has stopped for a larger array or a new cache.
UNFINISHED = 4


class Job(Struct):
    """A batch, which is encoded in rounds of bounded size. Threads claim a round's parts a share at a time."""

    space: Workspace  # the caller's
    layout: ObjectLayout
    request: Request
    texts: int  # the address of a tuple
    beside: int  # that of a byte for each text, or 0
    columns: int
    limit: int
    threads: int
    phase: int
    epoch: int
    target: int

    parts: Words
    shares: Ints  # the first part of each
    share_count: int
    claimed: Words
    # Where the next round starts, and how many characters have been done and are left.
    row: int
    place: int
    characters_done: int
    characters_left: int
    is_busy: int
    written: int  # the ints that have been collected
    uncollected: int  # those of a round that waits for room, or else NO_ROUND


# In characters. A longer text is worth sharing among threads.
SHORT_TEXT = 8_000
NOT_INTS, USUAL_TOKEN = -1, 16


class Shortcut(Struct):
    """All that `encode_one` needs, so that it takes no argument but the text."""

    request: Request
    job: Job
    ints: SharedInts
    none: int


EPOCH, JOB, ACTIVE = 0, 8, 16  # in cache lines of their own


class Helper(Struct):
    number: int
    space: Workspace
    signals: Words  # the pool's
    is_asleep: Words
    lock: int


class Pool(Struct):
    signals: Words
    helpers: list[Helper]
    held_lock: int  # to sleep on
