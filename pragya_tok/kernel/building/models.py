"""A model's tables."""

import numpy as np

from pragya_tok.kernel.building.packing import pack, trie_of
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.machine import Machine
from pragya_tok.kernel.memory import Workspace
from pragya_tok.kernel.recipe import Bpe, Unigram, WordPiece
from pragya_tok.kernel.structs import table_of_zeros
from pragya_tok.kernel.tables import (
    BPE,
    FALLBACK_SYMBOLS,
    MAX_TOKENS,
    NO_SPLIT,
    NO_VALUE,
    NONE,
    RARE,
    UNIGRAM,
    UNKNOWN_SYMBOL,
    WORD_PIECE,
    Model,
)
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import code_points


def model_tables(machine: Machine, model: Bpe | WordPiece | Unigram) -> Model:
    if len(model.ids) > MAX_TOKENS:
        raise UnsupportedError(f"it has more than {MAX_TOKENS:,} tokens")
    if isinstance(model, Bpe):
        return _bpe_tables(machine, model)
    if isinstance(model, WordPiece):
        trie = trie_of(machine, {model.prefix: NO_VALUE, **model.ids})
        prefix = np.frombuffer(model.prefix.encode(), np.uint8)
        return Model(kind=WORD_PIECE, unknown=model.unknown, trie=trie, prefix=prefix, longest_word=model.longest_word)
    numbers = {"scores": model.scores, "unknown_score": [model.unknown_score], "rounding": model.rounding}
    trie = trie_of(machine, model.ids)
    return Model(kind=UNIGRAM, unknown=model.unknown, byte_ids=model.byte_ids, trie=trie, **numbers)


def bigrams_of(tokens: list[str]) -> Array:
    """Each two characters that stand side by side in a token, as a column of first and one of second code points."""
    points = code_points("\ud800".join(tokens)).astype(np.int64)
    pairs = np.unique((points[:-1] << 21 | points[1:])[(points[:-1] != 0xD800) & (points[1:] != 0xD800)])
    return np.stack([pairs >> 21, pairs & (1 << 21) - 1])


def _first_symbols(model: Bpe) -> tuple[list[bytes], list[int], Array]:
    """The bytes and ids of the symbols that merging starts from, and each character's symbol."""
    if not model.alphabet:
        return [bytes([byte]) for byte in range(256)], list(model.byte_ids), np.zeros(0)
    texts = [b""] * (UNKNOWN_SYMBOL + 1)
    ids = [*[RARE] * FALLBACK_SYMBOLS, *(model.byte_ids or [RARE] * 256), model.unknown]
    symbols = np.full(ord(max(model.alphabet)) + 1, -1)
    for char, id in model.alphabet.items():
        symbols[ord(char)] = symbol = ord(char) if char.isascii() else len(ids)
        texts[symbol : symbol + 1], ids[symbol : symbol + 1] = [char.encode()], [id]
    return texts, ids, symbols


def _bpe_tables(machine: Machine, model: Bpe) -> Model:
    texts, ids, alphabet = _first_symbols(model)
    first = len(ids)
    if first + len(model.tokens) >= NONE:
        raise UnsupportedError(f"it has more than {MAX_TOKENS:,} tokens")
    symbol_bytes, starts = pack([*texts, *model.tokens])
    slots = 1 << (3 * len(starts)).bit_length()
    all_ids = np.array([*ids, *model.ids])
    tables = Model(
        kind=BPE,
        fuses_unknowns=model.fuses_unknowns,
        byte_ids=model.byte_ids if model.alphabet else [],
        ids=all_ids[: np.flatnonzero(np.diff(all_ids) != 1).max(initial=0) + 2],
        alphabet=alphabet,
        byte_pairs=np.full(256 * 256, NONE),
        pairs=table_of_zeros(slots, np.int64),
        wholes=table_of_zeros(2 << (3 * len(starts) // 2).bit_length(), np.int64),
        symbol_bytes=symbol_bytes,
        starts=starts,
    )
    scores = np.array(model.scores)
    if (scores[1:] == scores[:-1]).any():
        opens_tie = np.concatenate([np.ones(first + 1, bool), scores[1:] != scores[:-1]])
        tables.ranks = np.maximum.accumulate(np.arange(len(opens_tie)) * opens_tie)
    lengths = np.diff(starts)
    by_length = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :].astype(np.int32)
    splits = np.array([*[NO_SPLIT] * first, *model.splits], np.int32)
    space = Workspace.sized(int(lengths.max()), 0)
    machine.build_merges(tables.address, space.address, by_length, splits, model.whole_pieces)
    return tables
