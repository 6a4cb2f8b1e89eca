"""Where in its text each token stands."""

from collections.abc import Callable, Sequence

import numpy as np

from pragya_tok.engines.added import END, START, TOKEN, WORD
from pragya_tok.ragged import ID, Array, Ragged, running_total
from pragya_tok.unicode import character_numbers


def size_in_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def all_pieces(texts: Sequence[str], pieces_of: Callable[[str], Array]) -> Array:
    """The spans of the texts' pieces, in bytes of all the texts end to end."""
    starts = running_total(map(size_in_bytes, texts))
    return np.concatenate(
        [np.empty((0, 2), np.int64), *(pieces_of(text) + at for text, at in zip(texts, starts, strict=False))]
    )


def locate_bytes(texts: Sequence[str], encoded: Ragged, lengths: Array, pieces: Array | None = None) -> Ragged:
    """Locate tokens that spell out the texts' bytes, `lengths` bytes each. A token covers every character it touches.

    `pieces` are the spans of the words, in bytes of all the texts end to end; tokens skip what lies between them.
    """
    ends = lengths.cumsum()
    starts = ends - lengths
    table = np.zeros((len(ends), 4), ID)
    table[:, TOKEN] = encoded.ids
    if pieces is not None:
        packed = running_total(pieces[:, 1] - pieces[:, 0])
        firsts = np.searchsorted(starts, packed[:-1])
        table[firsts, WORD] = 1
        piece = table[:, WORD].cumsum() - 1
        skipped = pieces[piece, 0] - packed[piece]
        starts, ends = starts + skipped, ends + skipped
    if not all(map(str.isascii, texts)):
        numbers = character_numbers(b"".join(map(str.encode, texts)))
        starts, ends = numbers[starts], numbers[ends - 1] + 1
    before = running_total(map(len, texts))[:-1].repeat(encoded.lengths)
    table[:, START], table[:, END] = starts - before, ends - before
    return Ragged(table, encoded.offsets)
