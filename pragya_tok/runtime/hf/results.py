"""Carry out a plan, and give the result as a `BatchEncoding` of lists or tensors."""

import importlib
import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from transformers import BatchEncoding

from pragya_tok.runtime.batch import Batch, Sides
from pragya_tok.runtime.chat.marked_text import has_framing
from pragya_tok.runtime.hf.call_options import Plan, sides_of
from pragya_tok.runtime.hf.word_ids import LazyEncodings
from pragya_tok.runtime.layout import Layout
from pragya_tok.runtime.ragged import Array, ListMaker, Ragged, Rows
from pragya_tok.runtime.validation import Json

# Values for every token, or one value for each part of the layout.
Column = Ragged | list[int]
# The stock class's key in `deprecation_warnings`, which some libraries set to silence that warning.
_TOO_LONG = "sequence-length-is-longer-than-the-specified-maximum"


def carry_out(plan: Plan, text: object, pair: object) -> BatchEncoding:
    if plan.is_plain and isinstance(text, str) and pair is None and len(text) < plan.plain_characters:
        ids = plan.encode_one(text, plan.request.as_text)
        if plan.is_framed and (type(text) is str or not has_framing(text)):
            ids[:0] = plan.before
            ids += plan.after
        if (length := len(ids)) <= plan.plain_length:
            if length > plan.warns_above:
                _warn_of_length(plan)
            data: Json = {"input_ids": ids}
            for name in plan.masks:
                data[name] = [1 if name == "attention_mask" else 0] * length
            if plan.tensors:
                data = {name: _as_tensor(np.array([row], np.int64), plan.tensors) for name, row in data.items()}
            return _batch_encoding(data, LazyEncodings(1, (_encode_text, plan, text)), 1)
    sides, is_batch = sides_of(text, pair, plan.request.is_split_into_words)
    return batch_result(plan, encode_sides(plan, sides), is_batch)


def _encode_text(plan: Plan, text: str) -> Batch:
    return encode_sides(plan, [[text]])


def encode_sides(plan: Plan, sides: Sides, with_offsets: bool = False) -> Batch:
    request = replace(plan.request, wants_offsets=True) if with_offsets else plan.request
    return Batch(plan.core.engine, plan.core.settings.framing, sides, request)


def batch_result(plan: Plan, batch: Batch, is_batch: bool, extra: Mapping[str, Ragged] | None = None) -> BatchEncoding:
    layout, options = batch.layout, plan.options
    if layout.longest_unpadded > plan.warns_above:
        _warn_of_length(plan)
    columns: dict[str, Column] = {"input_ids": batch.ids, **{name: layout.mask(name) for name in plan.masks}}
    if options.return_offsets_mapping:
        columns["offset_mapping"] = batch.offsets()
    columns |= extra or {}
    counts = {"length": layout.lengths} if options.return_length else {}
    if options.return_overflowing_tokens:
        counts["overflow_to_sample_mapping"] = layout.samples

    encodings, width = LazyEncodings(len(layout), (lambda: batch,)), layout.width
    if plan.tensors in ("np", "pt") and width is not None:
        arrays = {name: _rectangle(layout, column, width) for name, column in columns.items()} | counts
        tensors = {name: _as_tensor(array, plan.tensors) for name, array in arrays.items()}
        return _batch_encoding(tensors, encodings, batch.sequence_count)

    data: Json = {name: _lists(layout, column, batch.engine.list_maker()) for name, column in columns.items()}
    if not (is_batch or plan.tensors or options.return_overflowing_tokens):
        data = {name: rows[0] for name, rows in data.items()}
    data |= {name: values.tolist() for name, values in counts.items()}
    return _batch_encoding(data, encodings, batch.sequence_count).convert_to_tensors(plan.tensors)


def _warn_of_length(plan: Plan) -> None:
    if not plan.warned.get(_TOO_LONG):
        plan.warned[_TOO_LONG] = True
        message = "A text is longer than the model's %s ids. Pass truncation=True to cut it."
        logging.getLogger("transformers.pragya").warning(message, plan.warns_above)


def _batch_encoding(data: Json, encodings: LazyEncodings, sequence_count: int) -> BatchEncoding:
    """The constructor takes longer than encoding a short text does."""
    result = object.__new__(BatchEncoding)
    result.data, result._encodings, result._n_sequences = data, encodings, sequence_count
    return result


def _as_tensor(array: Array, kind: str) -> object:
    # Not an import statement: transformers would then refuse this file wherever torch is missing.
    return importlib.import_module("torch").from_numpy(array) if kind == "pt" else array


def _rectangle(layout: Layout, column: Column, width: int) -> Array:
    values = (layout.label(column, np.int64) if isinstance(column, list) else column).ids
    return values.astype(np.int64, copy=False).reshape(len(layout), width, *values.shape[1:])


def _lists(layout: Layout, column: Column, maker: ListMaker) -> Rows:
    if not isinstance(column, list):
        return maker.lists(column)
    return maker.lists(layout.label(column)) if len(set(column)) > 1 else maker.repeats(column[0], layout.offsets)
