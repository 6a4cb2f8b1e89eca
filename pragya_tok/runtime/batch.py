"""A batch of texts or pairs, encoded and laid out. Offsets and words are worked out only if they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

import numpy as np

from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.chat.marked_text import has_framing
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.layout import Layout, Padding
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.ragged import Array, Ragged, running_total
from pragya_tok.runtime.truncation import Truncation

# The first texts and, for pairs, the second. A text that is split into words is a list of them.
Sides = Sequence[Sequence[Sequence[str]]]
NO_WORD = -1


@dataclass(frozen=True)
class Request:
    """How a batch is to be encoded and laid out."""

    as_text: Tokens
    framed: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    is_split_into_words: bool = False
    wants_offsets: bool = False


class Batch:
    def __init__(self, engine: Engine, framing: Framing, sides: Sides, request: Request) -> None:
        self.engine, self._sides, self._request = engine, sides, request
        self._tables: list[Ragged] | None = None
        cut = request.truncation
        if request.wants_offsets:
            self._tables = self._each_side(lambda texts: engine.encode_with_offsets(texts, request.as_text))
            encoded = [Ragged(table[:, TOKEN], offsets) for table, offsets in self._tables]
        else:
            # One more than fits, so that a text which is too long still looks it.
            is_head_enough = cut and cut.side == "right" and cut.stride is None and len(sides) == 1
            limit = cut.max_length + 1 if cut and is_head_enough else None
            encoded = self._each_side(lambda texts: engine.encode(texts, request.as_text, limit))

        # A rendered chat already has the framing that its template gives it.
        framed = set(map(type, sides[0])) == {str} or np.array([not has_framing(text) for text in sides[0]], np.int64)
        self._shape = (framing.parts(len(sides) == 2, request.framed), framed, cut, request.padding)
        self.layout = Layout([side.offsets for side in encoded], *self._shape)
        self.ids = self.layout.ids([side.ids for side in encoded])

    @property
    def sequence_count(self) -> int:
        return len(self._sides)

    def offsets(self) -> Ragged:
        """Each token's start and end in its text (or word); zeros for framing and padding."""
        tables = self._tables or self._each_side(
            lambda texts: self.engine.encode_with_offsets(texts, self._request.as_text)
        )
        return self._lay_out(tables, [table[:, START : END + 1] for table, _ in tables], 0)

    def offsets_and_words(self) -> tuple[Ragged, Ragged]:
        finds_words = not self._request.is_split_into_words
        tables = self._each_side(
            lambda texts: self.engine.encode_with_offsets(texts, self._request.as_text, finds_words)
        )
        spans = self._lay_out(tables, [table[:, START : END + 1] for table, _ in tables], 0)
        return spans, self._lay_out(tables, list(map(self._word_numbers, tables)), NO_WORD)

    def _lay_out(self, tables: list[Ragged], values: list[Array], filler: int) -> Ragged:
        layout = self.layout if self._tables else Layout([side.offsets for side in tables], *self._shape)
        return layout.fill(values, filler, filler)

    def _word_numbers(self, table: Ragged) -> Array:
        if self._request.is_split_into_words:
            return table.ids[:, WORD]
        totals = running_total(table.ids[:, WORD])
        return totals[1:] - totals[table.offsets[:-1]].repeat(table.lengths) - 1

    def _each_side(self, encode: Callable[[Sequence[str]], Ragged]) -> list[Ragged]:
        if not self._request.is_split_into_words:
            return [encode(cast(Sequence[str], side)) for side in self._sides]
        return [_joined_words(encode(list(chain.from_iterable(side))), side) for side in self._sides]


def _joined_words(by_word: Ragged, samples: Sequence[Sequence[str]]) -> Ragged:
    """One row for each sample. A token table gets each word's own number in the WORD column."""
    if by_word.ids.ndim == 2:
        numbers = np.fromiter(chain.from_iterable(range(len(words)) for words in samples), np.int64)
        by_word.ids[:, WORD] = numbers.repeat(by_word.lengths)
    return Ragged(by_word.ids, by_word.offsets[running_total(map(len, samples))])
