"""Put texts, framing and padding together into rows.

A row is a few runs: one for each part of the framing, and one of padding. Ids, masks and offsets all follow from them.
With the parts `PAD [CLS] A [SEP]`, texts of 3 ids and 1 id give the runs `0 1 3 1` and `2 1 1 1`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from pragya_tok.runtime.framing import FIRST, SECOND, Part
from pragya_tok.runtime.ragged import ID, Array, Ragged, gather, running_total
from pragya_tok.runtime.truncation import Truncation, windows

PAD = -3


@dataclass(frozen=True)
class Padding:
    id: int
    side: str
    length: int | None = None  # None is the longest row's
    multiple: int = 1
    type_id: int = 0


class Layout:
    """`offsets` are the first texts' and, for pairs, the second's. `framed` says which samples get the framing.

    A small batch takes as long as its count of NumPy calls, so nothing is worked out before it is needed.
    """

    def __init__(
        self,
        offsets: Sequence[Array],
        parts: Sequence[Part],
        framed: Array | bool,
        truncation: Truncation | None,
        padding: Padding | None,
    ) -> None:
        framing = len(parts) - len(offsets)
        self._windows = windows([bounds[1:] - bounds[:-1] for bounds in offsets], framed * framing, truncation)
        self._text_offsets, self.parts, self.padding = offsets, list(parts), padding
        self._framed = framed if isinstance(framed, bool) else framed[self.samples]
        self.lengths = reduce(np.add, self._windows.lengths)
        if framing:
            self.lengths = self.lengths + self._framed * framing
        self._unpadded, self.longest_unpadded = self.lengths, int(np.maximum.reduce(self.lengths, initial=0))
        self._target = 0
        if padding:
            self.parts.insert(0 if padding.side == "left" else len(parts), Part(PAD, padding.type_id))
            target = self.longest_unpadded if padding.length is None else padding.length
            self._target = -(-target // padding.multiple) * padding.multiple
            self.lengths = np.maximum(self.lengths, self._target)
        self._is_unchanged = len(self.parts) == 1 and not truncation
        self.offsets = offsets[0] if self._is_unchanged else running_total(self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def samples(self) -> Array:
        """Each row's sample."""
        return np.arange(len(self._windows.lengths[0])) if self._windows.samples is None else self._windows.samples

    @property
    def width(self) -> int | None:
        """The rows' length, if they all have the same."""
        longest = max(self.longest_unpadded, self._target) if len(self) else 0
        return longest if longest * len(self) == self.offsets[-1] else None

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        """Their starts and lengths in a pool: the first texts' ids, the second's, an entry for each part, padding."""
        starts, lengths = np.empty((2, len(self), len(self.parts)), np.int64)
        bases = [0, *accumulate(int(bounds[-1]) for bounds in self._text_offsets)]
        rows = slice(-1) if self._windows.samples is None else self._windows.samples
        for column, (source, _) in enumerate(self.parts):
            if source in (FIRST, SECOND):
                text = int(source == SECOND)
                starts[:, column] = self._text_offsets[text][rows] + (bases[text] + self._windows.starts[text])
                lengths[:, column] = self._windows.lengths[text]
            elif source == PAD:
                starts[:, column], lengths[:, column] = bases[-1] + len(self.parts), self.lengths - self._unpadded
            else:
                starts[:, column], lengths[:, column] = bases[-1] + column, self._framed
        return starts.ravel(), lengths.ravel()

    def ids(self, texts: Sequence[Array]) -> Ragged:
        return self.fill(texts, [part.source for part in self.parts], self.padding.id if self.padding else 0)

    def fill(self, texts: Sequence[Array], framing: Sequence[int] | int, padding: int) -> Ragged:
        """Lay out one value, or one row of values, for each of the texts' ids."""
        if self._is_unchanged:
            return Ragged(texts[0], self.offsets)
        others = np.empty((len(self.parts) + self._target, *texts[0].shape[1:]), texts[0].dtype)
        others[: len(self.parts)], others[len(self.parts) :] = framing, padding
        pool = np.concatenate([*texts, others])
        return Ragged(gather(pool, *self._runs), self.offsets)

    def label(self, values: Sequence[int], dtype: type = ID) -> Ragged:
        """Lay out one small value for each part."""
        return Ragged(np.array([values], dtype).repeat(len(self), 0).repeat(self._runs[1]), self.offsets)

    def mask(self, name: str) -> list[int]:
        """The value that each part has in one of transformers' masks."""
        if name == "token_type_ids":
            return [part.type_id for part in self.parts]
        if name == "attention_mask":
            return [int(part.source != PAD) for part in self.parts]
        return [int(part.source not in (FIRST, SECOND)) for part in self.parts]
