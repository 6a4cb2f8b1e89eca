"""Put texts, framing and padding together into rows.

A row is a few runs: one for each part of the framing, and one of padding. Ids, masks and offsets all follow from them.
With the parts `PAD [CLS] A [SEP]`, texts of 3 ids and 1 id give the runs `0 1 3 1` and `2 1 1 1`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pragya_tok.runtime.framing import FIRST, SECOND, Part
from pragya_tok.runtime.ragged import Array, Ragged, gather, running_total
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
    """`offsets` are the first texts' and, for pairs, the second's. `framed` says which samples get the framing."""

    def __init__(
        self,
        offsets: Sequence[Array],
        parts: Sequence[Part],
        framed: Array,
        truncation: Truncation | None,
        padding: Padding | None,
    ) -> None:
        text_lengths = np.stack([bounds[1:] - bounds[:-1] for bounds in offsets], 1)
        self.samples, starts, kept = windows(text_lengths, framed * (len(parts) - len(offsets)), truncation)
        self.parts, self.padding = list(parts), padding
        if padding:
            self.parts.insert(0 if padding.side == "left" else len(parts), Part(PAD, padding.type_id))

        # Runs point into one pool: the first texts' ids, the second texts', one entry for each part, then padding.
        bases = np.cumsum([0, *(bounds[-1] for bounds in offsets)])
        self._starts = np.empty((len(self.samples), len(self.parts)), np.int64)
        self._runs = np.zeros_like(self._starts)
        for column, (source, _) in enumerate(self.parts):
            if source in (FIRST, SECOND):
                text = int(source == SECOND)
                self._starts[:, column] = bases[text] + offsets[text][self.samples] + starts[:, text]
                self._runs[:, column] = kept[:, text]
            else:
                self._starts[:, column] = bases[-1] + (len(self.parts) if source == PAD else column)
                self._runs[:, column] = 0 if source == PAD else framed[self.samples]

        self.lengths = self._runs.sum(1)
        self.longest_unpadded = int(self.lengths.max(initial=0))
        self._most_padding = 0
        if padding:
            target = self.longest_unpadded if padding.length is None else padding.length
            missing = np.maximum(-(-target // padding.multiple) * padding.multiple - self.lengths, 0)
            self._runs[:, 0 if padding.side == "left" else -1] = missing
            self._most_padding = int(missing.max(initial=0))
            self.lengths = self.lengths + missing
        self.offsets = running_total(self.lengths)
        self._is_unchanged = len(self.parts) == 1 and len(self.samples) == len(framed) and self.offsets[-1] == bases[-1]

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def width(self) -> int | None:
        """The rows' length, if they all have the same."""
        longest = int(self.lengths.max(initial=0))
        return longest if longest * len(self) == self.offsets[-1] else None

    def ids(self, texts: Sequence[Array]) -> Ragged:
        return self.fill(texts, [part.source for part in self.parts], self.padding.id if self.padding else 0)

    def fill(self, texts: Sequence[Array], framing: Sequence[int] | int, padding: int) -> Ragged:
        """Lay out one value, or one row of values, for each of the texts' ids."""
        if self._is_unchanged:
            return Ragged(texts[0], self.offsets)
        others = np.full((len(self.parts) + self._most_padding, *texts[0].shape[1:]), padding, texts[0].dtype)
        others[: len(self.parts)] = framing
        pool = np.concatenate([*texts, others])
        return Ragged(gather(pool, self._starts.ravel(), self._runs.ravel()), self.offsets)

    def label(self, values: Sequence[int]) -> Ragged:
        """Lay out one small value for each part."""
        return Ragged(np.tile(np.array(values, np.int32), len(self)).repeat(self._runs.ravel()), self.offsets)

    def mask(self, name: str) -> list[int]:
        """The value that each part has in one of transformers' masks."""
        if name == "token_type_ids":
            return [part.type_id for part in self.parts]
        if name == "attention_mask":
            return [int(part.source != PAD) for part in self.parts]
        return [int(part.source not in (FIRST, SECOND)) for part in self.parts]
