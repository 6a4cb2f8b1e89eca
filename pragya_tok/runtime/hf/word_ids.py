"""What `word_ids`, `char_to_token` and their like read. None of it is worked out until it is."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tokenizers

from pragya_tok.runtime.batch import NO_WORD, Batch
from pragya_tok.runtime.framing import FIRST, SECOND


class LazyEncodings(Sequence[tokenizers.Encoding]):
    """`source` is a function that gives the batch, followed by its arguments."""

    __slots__ = ("_count", "_rows", "_source")

    def __init__(self, count: int, source: tuple[Any, ...]) -> None:
        self._count, self._source = count, source
        self._rows: _Rows | None = None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int | slice) -> tokenizers.Encoding:
        rows = range(self._count)[index]
        if self._rows is None:
            self._rows = _Rows(self._source[0](*self._source[1:]))
        return [self._rows[row] for row in rows] if isinstance(rows, range) else self._rows[rows]

    def __deepcopy__(self, memo: object) -> "LazyEncodings":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # A DataLoader's workers pickle every batch, and must not pay for offsets that nobody has asked for.
        return (list, (list(self),)) if self._rows is not None else (type(None), ())


class _Rows(dict[int, "_Row"]):
    def __init__(self, batch: Batch) -> None:
        layout = batch.layout
        offsets, words = batch.offsets_and_words()
        self.engine, self.texts = batch.engine, (FIRST, SECOND)[: batch.sequence_count]
        masks = {
            "type_ids": "token_type_ids",
            "special_tokens_mask": "special_tokens_mask",
            "attention_mask": "attention_mask",
        }
        self.columns = {name: layout.label(layout.mask(mask)) for name, mask in masks.items()}
        self.columns["sources"] = layout.label([part.source for part in layout.parts])
        self.columns |= {"ids": batch.ids, "offsets": offsets, "words": words}

    def __missing__(self, row: int) -> "_Row":
        return self.setdefault(row, _Row(self, row))


class _Row:
    """What is read for every row of a dataset comes straight from the arrays; the rest, from a real `Encoding`."""

    def __init__(self, rows: _Rows, row: int) -> None:
        self._engine, self._texts = rows.engine, rows.texts
        self._columns = {name: ids[offsets[row] : offsets[row + 1]] for name, (ids, offsets) in rows.columns.items()}

    def __getattr__(self, name: str) -> object:
        return getattr(self._encoding, name)

    def __len__(self) -> int:
        return len(self._columns["ids"])

    def __reduce__(self) -> tuple[object, ...]:
        return tokenizers.Encoding, (), self._encoding.__getstate__()

    @property
    def word_ids(self) -> list[int | None]:
        return [None if word == NO_WORD else word for word in self._columns["words"].tolist()]

    @property
    def sequence_ids(self) -> list[int | None]:
        return list(map({FIRST: 0, SECOND: 1}.get, self._columns["sources"].tolist()))

    @cached_property
    def _encoding(self) -> tokenizers.Encoding:
        state = {name: values.tolist() for name, values in self._columns.items()}
        sources = np.array(state.pop("sources"))
        places = [np.flatnonzero(sources == text).tolist() or [0, -1] for text in self._texts]
        state |= {
            "tokens": [self._engine.tokens[id] for id in state["ids"]],
            "words": self.word_ids,
            "sequence_ranges": {text: {"start": at[0], "end": at[-1] + 1} for text, at in enumerate(places)},
            "overflowing": [],
        }
        encoding = tokenizers.Encoding()
        encoding.__setstate__(json.dumps(state).encode())
        return encoding
