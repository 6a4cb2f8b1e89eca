"""What `word_ids`, `char_to_token` and their like read: real `tokenizers.Encoding`s, each built when first used."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tokenizers import Encoding

from .pragya_core_batch_ceb4892e import NO_WORD, Batch
from .pragya_engines_framing_ceb4892e import FIRST, SECOND
from .pragya_ragged_ceb4892e import Ragged


class LazyEncodings(Sequence[Encoding]):
    def __init__(self, count: int, batch: Callable[..., Batch], *arguments: Any) -> None:
        self._count, self._source, self._arguments = count, batch, arguments
        self._rows: _Rows | None = None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        rows = range(self._count)[index]
        if self._rows is None:
            self._rows = _Rows(self._source(*self._arguments))
        return [self._rows[row] for row in rows] if isinstance(rows, range) else self._rows[rows]

    def __deepcopy__(self, memo: dict[int, Any]) -> "LazyEncodings":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A DataLoader's workers pickle every batch, and must not pay for offsets that nobody has asked for.
        return (list, (list(self),)) if self._rows is not None else (type(None), ())


class _Rows(dict[int, Encoding]):
    def __init__(self, batch: Batch) -> None:
        layout = batch.layout
        offsets, self._words = batch.offsets_and_words()
        self._tokens, self._sources = batch.engine.tokens, layout.label(layout.sources())
        self._texts = (FIRST, SECOND)[: batch.sequence_count]
        self._columns = {
            "ids": batch.ids,
            "type_ids": layout.label(layout.type_ids()),
            "offsets": offsets,
            "special_tokens_mask": layout.label(layout.specials()),
            "attention_mask": layout.label(layout.attention()),
        }

    def __missing__(self, row: int) -> Encoding:
        def part(column: Ragged) -> Any:
            return column.ids[column.offsets[row] : column.offsets[row + 1]]

        state = {name: part(column).tolist() for name, column in self._columns.items()}
        places = [np.flatnonzero(part(self._sources) == text).tolist() or [0, -1] for text in self._texts]
        state |= {
            "tokens": [self._tokens[id] for id in state["ids"]],
            "words": [None if word == NO_WORD else word for word in part(self._words).tolist()],
            "sequence_ranges": {text: {"start": at[0], "end": at[-1] + 1} for text, at in enumerate(places)},
            "overflowing": [],
        }
        encoding = self[row] = Encoding()
        encoding.__setstate__(json.dumps(state).encode())
        return encoding
