"""Fill the tables from a vocabulary."""

import numpy as np

from pragya_tok.kernel.bpe.merging import merge_alone, read_lane, scratch_for
from pragya_tok.kernel.bpe.tables import BYTES, NONE, Tables, add_pair, add_whole, symbol_length
from pragya_tok.kernel.bpe.vocabulary import ANY_SPLIT, Merges
from pragya_tok.kernel.jit import compiled
from pragya_tok.kernel.packing import pack, table_of_zeros
from pragya_tok.runtime.ragged import Array


def build_tables(merges: Merges) -> Tables:
    token_bytes, starts = pack(merges.tokens)
    slots = 1 << (4 * len(merges.tokens) + 64).bit_length()
    tables = Tables(
        ids=np.array([*merges.byte_ids, *merges.ids], np.int32),
        byte_pairs=np.full(BYTES * BYTES, NONE, np.uint32),
        pairs=table_of_zeros(slots, np.uint64),
        wholes=table_of_zeros(slots, np.uint64),
        token_bytes=np.frombuffer(token_bytes, np.uint8),
        starts=starts,
    )
    lengths = np.diff(starts)
    longest = int(lengths.max(initial=0))
    order, splits = np.argsort(lengths, kind="stable"), np.array(merges.splits, np.int64)
    symbols, parts = np.arange(len(tables.ids), dtype=np.int32), np.empty(longest, np.int32)
    _fill(tables, order, splits, merges.whole_pieces, scratch_for(longest), symbols, parts)
    return tables


@compiled
def _fill(
    tables: Tables, by_length: Array, splits: Array, whole_pieces: bool, scratch: Array, symbols: Array, parts: Array
) -> None:
    """Keep the merges that can ever apply.

    Wherever a token is made, no merge has crossed its edges, so it is made as it is from its own bytes alone: from
    the two parts that the shorter tokens leave. That is one pair a token, even for a rank file, which names none.
    """
    for index in by_length:
        length = symbol_length(tables, BYTES + index)
        merge_alone(tables, tables.token_bytes, tables.starts[index], length, scratch)
        is_made = False
        if read_lane(symbols, scratch, 0, parts, 0) == 2:
            left = symbol_length(tables, parts[0])
            is_made = left + symbol_length(tables, parts[1]) == length and splits[index] in (ANY_SPLIT, left)
        if is_made:
            add_pair(tables, parts[0], parts[1], BYTES + index)
        if is_made or whole_pieces:
            add_whole(tables, BYTES + index)
