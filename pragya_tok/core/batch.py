"""A batch of texts or pairs, encoded and laid out. Offsets and words are worked out only if they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pragya_tok.core.layout import Layout, Padding
from pragya_tok.core.truncation import Truncation
from pragya_tok.engines.added import END, START, TOKEN, WORD, is_protected
from pragya_tok.engines.base import Engine, Muted
from pragya_tok.engines.framing import Framing
from pragya_tok.ragged import Array, Ragged, running_total

NO_WORD = -1


@dataclass(frozen=True)
class Request:
    muted: Muted
    framed: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    is_split_into_words: bool = False
    wants_offsets: bool = False


class Batch:
    """`sides` holds the first texts and, for pairs, the second. A text that is split into words is a list of them."""

    def __init__(self, engine: Engine, framing: Framing, sides: Sequence[Sequence[Any]], request: Request) -> None:
        self.engine, self._sides, self._request = engine, sides, request
        self._located: list[Ragged] | None = None
        cut = request.truncation
        if request.wants_offsets:
            self._located = self._each_side(lambda texts: engine.locate(texts, request.muted))
            encoded = [Ragged(table[:, TOKEN], offsets) for table, offsets in self._located]
        else:
            # One more than fits, so that a text which is too long still looks it.
            is_head_enough = cut and cut.side == "right" and cut.stride is None and len(sides) == 1
            limit = cut.max_length + 1 if cut and is_head_enough else None
            encoded = self._each_side(lambda texts: engine.encode(texts, request.muted, limit))

        # A rendered chat already has the framing that its template gives it.
        framed = np.ones(len(sides[0]), np.int64)
        if set(map(type, sides[0])) != {str}:
            framed[:] = [not is_protected(text) for text in sides[0]]
        self._shape = (framing.parts(len(sides) == 2, request.framed), framed, cut, request.padding)
        self.layout = Layout([side.offsets for side in encoded], *self._shape)
        self.ids = self.layout.ids([side.ids for side in encoded])

    @property
    def sequence_count(self) -> int:
        return len(self._sides)

    def offsets(self) -> Ragged:
        """Each token's start and end in its text (or word); zeros for framing and padding."""
        located = self._located or self._each_side(lambda texts: self.engine.locate(texts, self._request.muted))
        return self._lay_out(located, [table[:, START : END + 1] for table, _ in located], 0)

    def offsets_and_words(self) -> tuple[Ragged, Ragged]:
        finds_words = not self._request.is_split_into_words
        located = self._each_side(lambda texts: self.engine.locate(texts, self._request.muted, finds_words))
        spans = self._lay_out(located, [table[:, START : END + 1] for table, _ in located], 0)
        return spans, self._lay_out(located, list(map(self._word_numbers, located)), NO_WORD)

    def _lay_out(self, located: list[Ragged], values: list[Array], filler: int) -> Ragged:
        layout = self.layout if self._located else Layout([side.offsets for side in located], *self._shape)
        return layout.fill(values, filler, filler)

    def _word_numbers(self, located: Ragged) -> Array:
        if self._request.is_split_into_words:
            return located.ids[:, WORD]
        totals = running_total(located.ids[:, WORD])
        return totals[1:] - totals[located.offsets[:-1]].repeat(located.lengths) - 1

    def _each_side(self, encode: Callable[[Sequence[str]], Ragged]) -> list[Ragged]:
        if not self._request.is_split_into_words:
            return list(map(encode, self._sides))
        return [_joined_words(encode(list(chain.from_iterable(side))), side) for side in self._sides]


def _joined_words(by_word: Ragged, samples: Sequence[Sequence[str]]) -> Ragged:
    """One row for each sample. Located ids get their word's own number in the WORD column."""
    if by_word.ids.ndim == 2:
        numbers = np.fromiter(chain.from_iterable(range(len(words)) for words in samples), np.int64)
        by_word.ids[:, WORD] = numbers.repeat(by_word.lengths)
    return Ragged(by_word.ids, by_word.offsets[running_total(map(len, samples))])
