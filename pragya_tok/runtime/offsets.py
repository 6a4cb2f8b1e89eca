"""Where in its text each token stands.

A token table has a row for each token. WORD is how much the word's number grows there. For "a bcd" it may be:

    TOKEN  START  END  WORD
    64     0      1    1       "a"
    275    1      3    1       " b"
    10210  3      5    0       "cd"
"""

from collections.abc import Callable, Sequence

import numpy as np

from pragya_tok.runtime.ragged import ID, Array, Ragged, running_total
from pragya_tok.runtime.unicode import character_numbers

TOKEN, START, END, WORD = range(4)


def size_in_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def all_pieces(texts: Sequence[str], pieces_of: Callable[[str], Array]) -> Array:
    """The spans of the texts' pieces, in bytes of all the texts end to end."""
    starts = running_total(map(size_in_bytes, texts))
    spans = [pieces_of(text) + start for text, start in zip(texts, starts, strict=False)]
    return np.concatenate([np.empty((0, 2), np.int64), *spans])


def byte_level_table(texts: Sequence[str], encoded: Ragged, lengths: Array, pieces: Array | None = None) -> Ragged:
    """The table of tokens that hold the texts' bytes, `lengths` bytes each. A token covers every character it touches.

    `pieces` are the spans of the words, as `all_pieces` gives them; tokens skip what lies between those.
    """
    ends = lengths.cumsum()
    starts = ends - lengths
    table = np.zeros((len(ends), 4), ID)
    table[:, TOKEN] = encoded.ids
    if pieces is not None:
        packed = running_total(pieces[:, 1] - pieces[:, 0])
        piece = np.searchsorted(packed, starts, "right") - 1
        table[:, WORD] = np.diff(piece, prepend=-1) > 0
        skipped = pieces[piece, 0] - packed[piece]
        starts, ends = starts + skipped, ends + skipped
    if not all(map(str.isascii, texts)):
        numbers = character_numbers(b"".join(map(str.encode, texts)))
        starts, ends = numbers[starts], numbers[ends - 1] + 1
    before = running_total(map(len, texts))[:-1].repeat(encoded.lengths)
    table[:, START], table[:, END] = starts - before, ends - before
    return Ragged(table, encoded.offsets)
