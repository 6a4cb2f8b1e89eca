"""Which stretch of each text's ids goes into which row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pragya_tok.runtime.ragged import Array

STRATEGIES = ("longest_first", "only_first", "only_second")
# From this many characters on, a text is worth the set-up of a batch, in which encoding can stop at the cut.
LONG_TEXT = 4096


@dataclass(frozen=True)
class Truncation:
    max_length: int
    strategy: str = "longest_first"
    side: str = "right"
    # With a stride, what is cut off goes to further rows, each overlapping the last by that many ids.
    stride: int | None = None


class Windows(NamedTuple):
    """For each of a sample's texts, by row: where the kept ids start, and their count."""

    starts: Sequence[Array | int]
    lengths: Sequence[Array]
    samples: Array | None = None  # by row, if a sample can have several


def room_beside(framing: int, max_length: int) -> int:
    if max_length < framing:
        raise ValueError(
            f"Cannot cut to {max_length} ids: the framing alone takes {framing}. Allow at least that many."
        )
    return max_length - framing


def windows(lengths: Sequence[Array], framing: Array | int, truncation: Truncation | None) -> Windows:
    """`lengths` are the first texts' and, for pairs, the second's. `framing` counts each sample's other ids."""
    if truncation is None or not len(lengths[0]):
        return Windows((0, 0), lengths)
    room_beside(framing if isinstance(framing, int) else int(framing.max()), truncation.max_length)
    kept = _kept(lengths, truncation.max_length - framing, truncation.strategy)
    if truncation.stride is not None:
        return _overflowing(np.stack(lengths, 1), np.stack(kept, 1), truncation.stride, truncation.side)
    return Windows(list(map(np.subtract, lengths, kept)) if truncation.side == "left" else (0, 0), kept)


def _kept(lengths: Sequence[Array], room: Array | int, strategy: str) -> list[Array]:
    if len(lengths) == 1:
        if strategy == "only_second" and (lengths[0] > room).any():
            raise ValueError("Cannot truncate only the second text: there is none. Use truncation=True.")
        return [np.minimum(lengths[0], room)]
    first, second = lengths
    if strategy == "longest_first":
        # The shorter text keeps up to half, and the longer one the rest; on a tie the second counts as longer.
        shorter = np.minimum(np.minimum(first, second), room // 2)
        longer = np.minimum(np.maximum(first, second), room - shorter)
        return [np.where(first > second, longer, shorter), np.where(first > second, shorter, longer)]
    cut, excess = STRATEGIES.index(strategy) - 1, np.maximum(first + second - room, 0)
    if ((excess > 0) & (excess >= lengths[cut])).any():
        raise ValueError(
            f"Cannot truncate with {strategy!r}: the other text fills max_length by itself. Use truncation=True."
        )
    return [first, second - excess] if cut else [first - excess, second]


def _overflowing(lengths: Array, kept: Array, stride: int, side: str) -> Windows:
    rows: list[tuple[int, ...]] = []
    for sample, (whole, sizes) in enumerate(zip(lengths.tolist(), kept.tolist(), strict=True)):
        first, *others = (_slide(length, size, stride, side) for length, size in zip(whole, sizes, strict=True))
        if others:
            # Every window of one text with every window of the other, in the order that `tokenizers` gives.
            pairs = [(one, other) for one in first for other in others[0]]
            count = len(others[0])
            rows += [(sample, *one, *other) for one, other in (pairs[0], *pairs[count:], *pairs[1:count])]
        else:
            rows += [(sample, *one) for one in first]
    table = list(np.array(rows).T)
    return Windows(table[1::2], table[2::2], table[0])


def _slide(length: int, size: int, stride: int, side: str) -> list[tuple[int, int]]:
    if length <= size:
        return [(0, length)]
    if stride >= size:
        raise ValueError(
            f"Cannot make windows of {size} ids that overlap by {stride}. Lower stride or raise max_length."
        )
    spans = [(start, min(size, length - start)) for start in range(0, length - stride, size - stride)]
    return spans if side == "right" else [(length - start - count, count) for start, count in spans]
