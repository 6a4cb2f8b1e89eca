"""The memory that the kernel works in. Compiled code never allocates."""

import numpy as np

from pragya_tok.kernel.structs import SLACK, Bytes, Floats, Ints, Struct, Unsigned, Words, table_of_zeros
from pragya_tok.kernel.tables import Program

# How a text fared. One that NEEDS_ROOM is tried again in a larger workspace.
DONE, FOR_LIBRARY, NEEDS_ROOM = 0, 1, 2

SLOT_BITS, SLOT_WORDS, SPILL_SIZE = 20, 4, 1 << 23
SPILL_USED, SLOTS_USED = 0, 1
MOST_SLOTS_USED = 5 << SLOT_BITS - 3


class Cache(Struct):
    """The ids of the chunks that any thread has seen: 32 MB of slots, and 32 MB of spill that is touched as it fills.

    A slot is two words of key and two of value. It is written once and never changes, so readers need no lock. A cache
    that is full takes nothing more, and the next call gets a new one.
    """

    slots: Words
    spill: Ints
    counters: Words
    is_full: int

    @classmethod
    def empty(cls) -> "Cache":
        slots, spill = table_of_zeros(SLOT_WORDS << SLOT_BITS, np.int64), table_of_zeros(SPILL_SIZE + SLACK, np.int32)
        return cls(slots=slots, spill=spill, counters=np.zeros(2, np.int64))


class Request(Struct):
    """A vocabulary, with the added tokens that count in this call."""

    program: Program
    cache: Cache
    enabled: Bytes  # by added token
    finds_tokens: int


BLOCK = 512  # chunks that are looked up together
KEY_BYTES = 15
LANES, LONGEST_LANE, LANE_VECTOR = 64, 255, 32
# A span is a row of `spans`. Its TAG holds its flags, below the number of its chunk. TOKEN is NO_TOKEN for text.
START, END, TAG, TOKEN, SPAN_SIZE = range(5)
NO_TOKEN, CHUNK_SHIFT = -2, 8
USUAL_SIZE = 1 << 17
USUAL_OUT = 1 << 22


class Workspace(Struct):
    """What one thread needs to itself, for up to `size` bytes of text between two cuts."""

    size: int
    status: int
    columns: int  # 1 for ids, or 4 for a token table

    text: Bytes  # UTF-8, followed by what the steps make of it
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

    # By chunk of a block: two words of key, then two of value; its bucket; and lists of chunks.
    chunks: Words
    buckets: Ints
    doubtful: Ints
    twins: Ints
    recent: Ints
    masks: Words  # by length: what keeps that many bytes of a key, and what marks it with the length
    values: Ints

    # The model's scratch
    symbols: Unsigned
    after: Unsigned
    before: Unsigned
    offers: Unsigned
    tree: Unsigned
    lanes: Words
    lane_pieces: Ints
    scores: Floats

    out: Ints
    out_used: int

    @classmethod
    def sized(cls, size: int = USUAL_SIZE, out: int = USUAL_OUT) -> "Workspace":
        lengths = {
            **dict.fromkeys(["text", "origin_starts", "origin_ends", "ids", "ends", "values"], 4 * size),
            **dict.fromkeys(["symbols", "after", "before", "offers", "tree", "scores"], size + 2 * LANE_VECTOR),
            **dict.fromkeys(["classes", "edges"], size + 2 * SLACK),
            **dict.fromkeys(["buckets", "doubtful", "twins", "recent", "piece_edges", "lanes", "lane_pieces"], BLOCK),
            "spans": SPAN_SIZE * size,
            "counts": size,
            "chunks": 4 * BLOCK,
            "out": out,
        }
        # A key with 2 in its high word is in no slot, which sends a long chunk to the careful look-up.
        masks = [[(1 << 8 * min(n, 8)) - 1, (1 << 8 * max(n - 8, 0)) - 1, n << 56, 0] for n in range(KEY_BYTES + 1)]
        arrays = {name: np.zeros(count + SLACK, cls.fields[name][1].__metadata__[0]) for name, count in lengths.items()}
        return cls(size=size, masks=np.array([*masks, [0, 0, 2, 0]], np.uint64).view(np.int64), **arrays)


class StringLayout(Struct):
    """Where this Python keeps the parts of a `str` and a `tuple`, in bytes from the start of the object."""

    str_type: int
    type_at: int
    length_at: int
    state_at: int
    ascii_at: int
    others_at: int
    items_at: int


# A part is a text, or a stretch of a long one between two cuts. It is a row of `parts`.
ROW, FROM, TO, OUTPUT, COUNT, STATUS, PLACE, PART_SIZE = range(8)
MOST_PARTS = 1 << 14
# What lies before a text that was cut from a chat.
AFTER_TOKEN, AFTER_TEXT = 1, 2
ENCODE, COLLECT = 0, 1
NO_LIMIT = 1 << 40


class Job(Struct):
    """A batch, which is encoded in rounds of bounded size. Threads claim a round's parts a share at a time."""

    space: Workspace  # the caller's
    layout: StringLayout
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


# In characters. A longer text is worth sharing among threads.
SHORT_TEXT = 8_000
NOT_INTS, USUAL_TOKEN = -1, 16


class Shortcut(Struct):
    """All that `encode_one` needs, so that it takes no argument but the text."""

    request: Request
    job: Job
    ints: Words  # the addresses of ready-made ints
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
