"""A vocabulary as the kernel reads it. `building/` fills these tables, and `compiled/` runs on them."""

from pragya_tok.kernel.structs import Bytes, Floats, Ints, Shorts, Struct, Unsigned, Words

# In place of an id: the kernel cannot be sure of this text, and leaves it to the library.
RARE = -1


class Trie(Struct):
    """Open addressing. A slot holds `(parent << 8 | byte) + 1`, above a value plus 2, or 0 for none.

    A node is its slot's index plus one, and the root is 0.
    """

    slots: Words


VALUE_BITS = 24
NO_VALUE = -2


class Tokens(Struct):
    """Added tokens. The trie's values count into `ids` and `flags`."""

    trie: Trie
    ids: Ints
    flags: Bytes
    numbers: Ints  # each token's place among all of the vocabulary's added tokens
    longest: int
    inner_flags: int  # CONTINUES, if a token does not start a word or end one
    # Most text is passed over by its bytes alone. By low and high nibble of a first byte, and then of a second: the
    # groups of tokens, a bit each, that can start so.
    nibbles: Bytes
    heads: Bytes  # by hash of a token's first bytes
    head_mask: int


LSTRIP, RSTRIP, SINGLE_WORD = 1, 2, 4
HEAD_BITS = 16


class Characters(Struct):
    """What a normalizer makes of each character. An entry is 0 for one that stays as it is, whatever comes before."""

    entries: Unsigned  # the flags below; or, with CHANGES, the place of its text << 14 | that text's length << 7
    texts: Bytes
    # A character depends on those before it if its `lead` is not 0 and is below the last `trail`, or if it JOINS and
    # the last anchor << 21 | its code point is among `pairs`.
    leads: Bytes
    trails: Bytes
    pairs: Words
    later_entry: int  # that of every character past the table


CHANGES, IS_RARE, JOINS, IS_ORDERED, NOT_ANCHOR, VANISHES_AFTER_CR = 1, 2, 4, 8, 16, 32


class Step(Struct):
    """One thing that is done to a text on its way to the model. Each kind uses a few of the fields."""

    kind: int
    options: int
    text: Bytes  # PREPEND, APPEND, COLLAPSE: what is written
    point: int  # STRIP: the character, or 0 for any whitespace
    characters: Characters
    tokens: Tokens
    # SPLIT: a `Splitter`
    classes: Bytes
    pair_rows: Unsigned
    following: Shorts
    edge_flags: Bytes
    states: int
    bigrams: Bytes  # SEPARATE: by hash of two characters, whether a token may hold them side by side


MAP, STRIP, COLLAPSE, PREPEND, APPEND, TOKENS, SPLIT, SEPARATE = range(8)
LEFT, RIGHT = 1, 2
KEEPS_MATCHES, KEEPS_GAPS = 1, 2
# PREPEND's options are the flags that a span needs, and these.
UNLESS_PRESENT, HAS_NO_WIDTH = 16, 32
BIGRAM_BITS = 20

# A span's flags. It STARTS or ENDS a stretch between added tokens, where the text was not merely cut for the cache;
# it is the FIRST of its text; or it CONTINUES the word before it.
STARTS, FIRST, ENDS, CONTINUES = 1, 2, 4, 8


class Model(Struct):
    kind: int
    unknown: int  # its id, or RARE
    fuses_unknowns: int
    byte_ids: Ints  # for byte fallback; empty without

    # BPE. Symbols are numbered so that the smallest is the next to make. The first 256 are bytes.
    ids: Ints  # by symbol; past its end they go on counting up
    alphabet: Ints  # by code point: its symbol, or -1; empty if the model works on bytes
    ranks: Ints  # by symbol: the first that ties with it; empty if there are no ties
    byte_pairs: Unsigned  # by left byte * 256 + right byte: the symbol they make, or NONE
    # Open addressing. From the top, an entry holds CROWDED (some pair that hashes here is further on), then the
    # left, right and made symbol.
    pairs: Words
    # Open addressing, two words an entry: a token's bytes, or their hash if there are more than eight; then from the
    # top its id, whether it is crowded, its symbol, and its length up to 9.
    wholes: Words
    symbol_bytes: Bytes  # end to end
    starts: Ints  # by symbol

    # WordPiece and Unigram
    trie: Trie
    prefix: Bytes  # `##`
    longest_word: int
    scores: Floats
    unknown_score: Floats
    rounding: int


BPE, WORD_PIECE, UNIGRAM = range(3)
MAX_TOKENS, SYMBOL_BITS = 2_000_000, 21
NONE = (1 << SYMBOL_BITS) - 1
# In a model of characters, the symbols after the 256 that ASCII uses.
FALLBACK_SYMBOLS, UNKNOWN_SYMBOL = 256, 512
# Unigram's sums are doubles, doubles that are stored as singles, or singles.
DOUBLE, STORED_SINGLE, SINGLE = range(3)
ANY_SPLIT, NO_SPLIT = 0, -1


class Cutter(Struct):
    """Where a text can be cut into chunks whose ids do not depend on each other.

    Each character has one of 16 classes. There are eight rules, a bit each, and a rule allows a cut between `a` and `b`
    in `z a b c` if its bit is set for the classes of all four.
    """

    classes: Bytes  # by code point
    rules: Bytes  # 16 entries each for z, a, b and c
    any_z: int  # the rules that do not look at z
    any_c: int
    # By code point below 0x10000: its UTF-8 in three bytes, its length in the fourth, then a class for each byte.
    encoded: Words
    places: Words  # by eight bits: the places of those that are set, a byte each
    # For each 16 ASCII characters, twice over: how their classes differ from those of the 16 before.
    ascii_rows: Bytes


# In a class's byte: it belongs to a later byte of a character, or to none.
NO_CHARACTER = 0x80
SURROGATE = 1 << 31


class Texts(Struct):
    """What each id decodes as."""

    data: Bytes
    starts: Ints


class Program(Struct):
    # The first `early` steps find added tokens in the whole text. The rest run only on chunks that are not cached.
    steps: list[Step]
    early: int
    model: Model
    cutter: Cutter
    reach: int  # the length of the longest early token
    edge_flags: int  # the flags of a span that some later step looks at
    cuts_end_words: int
    has_sentencepiece_rules: int
    trimming: int
    id_bytes: int  # 2 or 3, for an id in a slot of the cache
    texts: Texts


TRIMS, KEEPS_FIRST_SPACE = 1, 2
