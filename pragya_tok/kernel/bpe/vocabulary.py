"""What the kernel needs to know of a byte-level BPE vocabulary."""

from collections.abc import Sequence
from dataclasses import dataclass

ANY_SPLIT, NO_SPLIT = 0, -1
MAX_TOKENS = 2_000_000


@dataclass(frozen=True)
class Merges:
    """`tokens[i]` has id `ids[i]` and is made by joining two parts; the earliest merge that applies goes first.

    `splits[i]` is the length of the left part, `ANY_SPLIT`, or `NO_SPLIT` for a token that no merge makes.
    A byte whose id is negative is dropped. With `whole_pieces`, a piece that is a token is taken without merging.
    """

    byte_ids: Sequence[int]
    tokens: Sequence[bytes]
    ids: Sequence[int]
    splits: Sequence[int]
    whole_pieces: bool
