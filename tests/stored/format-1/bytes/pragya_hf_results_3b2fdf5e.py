"""Turn a batch into a `BatchEncoding` of lists or tensors."""

import importlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from transformers import BatchEncoding

from .pragya_core_batch_3b2fdf5e import Batch
from .pragya_core_layout_3b2fdf5e import Layout
from .pragya_hf_encodings_3b2fdf5e import LazyEncodings
from .pragya_hf_options_3b2fdf5e import Options
from .pragya_ragged_3b2fdf5e import Array, Ragged

# From this many ids on, it pays to share ready-made ints rather than make one for each.
MANY_IDS = 20_000


def batch_encoding(data: dict[str, Any], encodings: LazyEncodings, sequence_count: int) -> BatchEncoding:
    result = BatchEncoding(None, encodings, None, False, sequence_count)
    result.data = data  # The constructor would copy it key by key, which takes longer than encoding a short text.
    return result


def as_tensor(array: Array, kind: str) -> Any:
    return importlib.import_module("torch").from_numpy(array) if kind == "pt" else array


def result_of(
    batch: Batch, options: Options, input_names: Sequence[str], is_batch: bool, extra: dict[str, Ragged] | None = None
) -> BatchEncoding:
    layout = batch.layout
    columns: dict[str, Ragged | list[int]] = {"input_ids": batch.ids}
    for name, wanted, labels in (
        ("token_type_ids", options.return_token_type_ids, layout.type_ids),
        ("attention_mask", options.return_attention_mask, layout.attention),
        ("special_tokens_mask", options.return_special_tokens_mask, layout.specials),
    ):
        if name in input_names if wanted is None else wanted:
            columns[name] = labels()
    if options.return_offsets_mapping:
        columns["offset_mapping"] = batch.offsets()
    columns |= extra or {}
    counts = {"length": layout.lengths} if options.return_length else {}
    counts |= {"overflow_to_sample_mapping": layout.samples} if options.return_overflowing_tokens else {}

    kind, width = getattr(options.return_tensors, "value", options.return_tensors), layout.width
    encodings = LazyEncodings(len(layout), lambda: batch)
    if kind in ("np", "pt") and width is not None:
        arrays = {name: _rectangle(layout, column, width) for name, column in columns.items()} | counts
        return batch_encoding(
            {name: as_tensor(array, kind) for name, array in arrays.items()}, encodings, batch.sequence_count
        )

    data = {name: _lists(layout, column, batch.engine.size) for name, column in columns.items()}
    if not (is_batch or kind or options.return_overflowing_tokens):
        data = {name: rows[0] for name, rows in data.items()}
    data |= {name: values.tolist() for name, values in counts.items()}
    return batch_encoding(data, encodings, batch.sequence_count).convert_to_tensors(kind)


def _rectangle(layout: Layout, column: Ragged | list[int], width: int) -> Array:
    values = (layout.label(column) if isinstance(column, list) else column).ids
    return values.astype(np.int64, copy=False).reshape(len(layout), width, *values.shape[1:])


def _lists(layout: Layout, column: Ragged | list[int], size: int) -> list[Any]:
    if isinstance(column, list):
        if len(set(column)) == 1:
            return [column[:1] * length for length in layout.lengths.tolist()]
        return [row.tolist() for row in layout.label(column).rows()]
    values, bounds = column.ids, list(pairwise(column.offsets.tolist()))
    if values.ndim == 2:
        starts, ends = values.T
        return [
            list(zip(starts[first:last].tolist(), ends[first:last].tolist(), strict=True)) for first, last in bounds
        ]
    if len(values) >= MANY_IDS:
        ints = _ints(size)
        return [ints.take(values[first:last]).tolist() for first, last in bounds]
    return [values[first:last].tolist() for first, last in bounds]


@lru_cache(4)
def _ints(size: int) -> Array:
    return np.arange(size).astype(object)
