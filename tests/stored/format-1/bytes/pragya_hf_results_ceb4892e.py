"""Turn a batch into a `BatchEncoding` of lists or tensors."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import BatchEncoding

from .pragya_core_batch_ceb4892e import Batch
from .pragya_core_layout_ceb4892e import Layout
from .pragya_hf_encodings_ceb4892e import LazyEncodings
from .pragya_hf_options_ceb4892e import Options
from .pragya_ragged_ceb4892e import Array, Ragged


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

    data = {name: _lists(layout, column, batch.engine.objects()) for name, column in columns.items()}
    if not (is_batch or kind or options.return_overflowing_tokens):
        data = {name: rows[0] for name, rows in data.items()}
    data |= {name: values.tolist() for name, values in counts.items()}
    return batch_encoding(data, encodings, batch.sequence_count).convert_to_tensors(kind)


def _rectangle(layout: Layout, column: Ragged | list[int], width: int) -> Array:
    values = (layout.label(column) if isinstance(column, list) else column).ids
    return values.astype(np.int64, copy=False).reshape(len(layout), width, *values.shape[1:])


def _lists(layout: Layout, column: Ragged | list[int], objects: Any) -> list[Any]:
    if isinstance(column, list):
        if len(set(column)) > 1:
            return _lists(layout, layout.label(column), objects)
        return (
            objects.repeats(column[0], layout.lengths) if objects else [column[:1] * n for n in layout.lengths.tolist()]
        )
    if objects:
        return objects.lists(column)
    if column.ids.ndim == 2:
        return [list(zip(*row.T.tolist(), strict=True)) for row in column.rows()]
    return [row.tolist() for row in column.rows()]
