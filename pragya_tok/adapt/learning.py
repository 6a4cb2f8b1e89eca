"""Go on learning merges where a BPE vocabulary stopped. Its tokens are the alphabet, and the learner is `train`'s."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np

from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kinds.editable import Editable, Entry
from pragya_tok.kinds.ranks import RUST
from pragya_tok.kinds.sentence_piece.engine import SPACE
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.ragged import ID, Array, Ragged, gather, running_total
from pragya_tok.runtime.threads import parallel_map, shares, using_threads
from pragya_tok.runtime.unicode import code_points
from pragya_tok.training.counting import Counter
from pragya_tok.training.learner import learn_merges
from pragya_tok.training.presets import DEFAULT_PIECE_MB

# A symbol is a token's id; or, for a character that has no token, the vocabulary's size plus its code point. To be
# counted, a word is written with four characters for each symbol, six bits in each.
_DIGITS = 4
_LONGEST_TOKEN = 512
# What a character may be joined to, in a vocabulary that has no pattern to say so.
_NOTHING, _LETTERS, _SIGNS = range(3)


def learned_entries(engine: Editable, texts: Iterable[str], wanted: int) -> list[Entry]:
    """The entries that save the most tokens on these texts, for up to `wanted` new ids."""
    counter = Counter(compile_pattern("[^ ]+| +", RUST), _DIGITS * DEFAULT_PIECE_MB << 19)
    data, bounds, counts = counter.count_all([(texts, 1)], _Words(engine).written)
    is_word = data[bounds[:-1]] != ord(" ")
    lengths, counts = np.diff(bounds)[is_word] // _DIGITS, counts[is_word]
    symbols = _from_digits(data[data != ord(" ")].view(ID))

    # A character that had no token saves all but one of its bytes, or is saved from being unknown. That counts for no
    # less than any merge of it, so in order of savings, each entry comes after its parts.
    is_new = symbols >= engine.size
    uses = np.bincount(symbols[is_new] - engine.size, counts.repeat(lengths)[is_new])
    points = np.flatnonzero(uses).tolist()
    characters = [(Entry(chr(point)), int(uses[point]) * max(len(chr(point).encode()) - 1, 1)) for point in points]
    # A few merges may make a token that has an id already.
    merges = _learned(engine, symbols, running_total(lengths), counts, wanted + wanted // 8 + 8)
    entries, made = list[Entry](), set[str]()
    for entry, _ in sorted(characters + merges, key=lambda saving: -saving[1]):
        is_possible = all(part in engine.vocab or part in made for part in entry.parts)
        if len(made) < wanted and is_possible and len(entry.token) <= _LONGEST_TOKEN:
            entries.append(entry)
            made.update([entry.token] * (entry.token not in engine.vocab))
    return entries


def _learned(engine: Editable, symbols: Array, bounds: Array, counts: Array, wanted: int) -> list[tuple[Entry, int]]:
    """Each merge, and how many tokens it saves."""
    if not len(symbols):
        return []
    alphabet, numbers = _numbered(symbols)
    tokens, merges = list(map(partial(_spelling, engine), alphabet.tolist())), []
    for left, right, count in learn_merges(numbers, bounds, counts, len(alphabet), wanted).tolist():
        tokens.append(engine.joined(tokens[left], tokens[right]))
        if tokens[-1] not in engine.added:
            merges.append((Entry(tokens[-1], (tokens[left], tokens[right])), count))
    return merges


def _numbered(symbols: Array) -> tuple[Array, Array]:
    """The distinct symbols in order, and each symbol's place among them."""
    is_present = np.bincount(symbols) > 0
    return np.flatnonzero(is_present), (is_present.cumsum(dtype=ID) - 1)[symbols]


def _in_digits(symbols: Array) -> Array:
    return symbols & 0x3F | symbols << 2 & 0x3F00 | symbols << 4 & 0x3F0000 | symbols << 6 & 0x3F000000 | 0x40404040


def _from_digits(digits: Array) -> Array:
    return digits & 0x3F | (digits & 0x3F00) >> 2 | (digits & 0x3F0000) >> 4 | (digits & 0x3F000000) >> 6


def _spelling(engine: Editable, symbol: int) -> str:
    return engine.tokens[symbol] if symbol < engine.size else chr(symbol - engine.size)


class _Words:
    """Finds the words that still take several tokens. They are the model's own, whatever its steps do to the text."""

    def __init__(self, engine: Editable) -> None:
        self._engine = engine
        # By symbol; the last entry is for all new characters. For an ASCII byte, a token of its own would save nothing.
        apart = [*(token.id for token in engine.added.values()), *engine.byte_fallback[:0x80], engine.unknown_id]
        self._is_apart = np.isin(np.arange(engine.size + 1), [id for id in apart if id is not None])
        self._bytes, self._has_bytes = np.full(engine.size + 1, -1, np.int16), bool(engine.byte_fallback)
        self._bytes[engine.byte_fallback] = np.arange(len(engine.byte_fallback))

    def written(self, texts: Sequence[str]) -> list[str]:
        """A share at a time, whose arrays stay in the CPU's cache."""
        self._engine.switch.after(4 * sum(map(len, texts)))  # The library takes that much longer over offsets.
        return parallel_map(lambda rows: self._written(texts[rows]), shares(running_total(map(len, texts)).tolist()))

    def _written(self, texts: Sequence[str]) -> str:
        with using_threads(1):
            table, offsets = self._engine.encode_with_offsets(texts, words=True)
        opens = table[:, WORD] != 0
        opens[offsets[offsets < len(table)]] = True
        symbols, opens = self._from_bytes(*self._from_unknowns(texts, Ragged(table, offsets), opens))
        opens = np.append(opens, True)
        is_apart = self._is_apart.take(symbols, mode="clip")
        opens[:-1] |= is_apart
        opens[1:] |= is_apart
        if SPACE in self._engine.vocab:
            opens[1:-1] |= ~self._may_join(symbols)
        is_kept = ~(opens[:-1] & opens[1:]) | (symbols >= self._engine.size)
        kept = np.flatnonzero(is_kept)
        rows = np.empty((len(kept), 2), ID)
        rows[:, 0], rows[:, 1] = opens[kept] * ord(" "), _in_digits(symbols[kept])
        return rows.tobytes().translate(None, b"\0").decode()

    def _from_unknowns(self, texts: Sequence[str], table: Ragged, opens: Array) -> tuple[Array, Array]:
        """One symbol for each character that an unknown token stands for, unless a normalizer would change it."""
        engine, symbols = self._engine, table.ids[:, TOKEN].copy()
        if engine.unknown_id is None or not (is_unknown := symbols == engine.unknown_id).any():
            return symbols, opens
        starts = running_total(map(len, texts))[:-1].repeat(table.lengths) + table.ids[:, START]
        counts = np.where(is_unknown, np.maximum(table.ids[:, END] - table.ids[:, START], 1), 1)
        points = gather(code_points("".join(texts) + " "), starts[is_unknown], counts[is_unknown]).astype(ID)
        spellings = {
            point: engine.spelled(chr(point)) for point in np.unique(points).tolist() if not 0xD800 <= point < 0xE000
        }
        plain = [point for point, words in spellings.items() if words == [chr(point) + engine.end_suffix]]
        plain = [point for point in plain if chr(point) not in engine.vocab]
        symbols, opens_now = symbols.repeat(counts), np.zeros(counts.sum(), bool)
        symbols[is_unknown.repeat(counts)] = np.where(np.isin(points, plain), engine.size + points, engine.unknown_id)
        opens_now[running_total(counts)[:-1]] = opens
        return symbols, opens_now

    def _from_bytes(self, symbols: Array, opens: Array) -> tuple[Array, Array]:
        """One symbol for each character that is spelled in several bytes."""
        if not self._has_bytes:
            return symbols, opens
        values = self._bytes.take(symbols, mode="clip")
        is_byte, is_later = values >= 0x80, values & 0x1C0 == 0x80
        symbols[is_byte & ~is_later] = self._engine.size + code_points(
            values[is_byte].astype(np.uint8).tobytes().decode()
        )
        return symbols[~is_later], opens[~is_later]

    def _may_join(self, symbols: Array) -> Array:
        """For each two neighbours. As in SentencePiece's training, letters and signs stay apart, and digits single."""
        distinct, numbers = _numbered(symbols)
        tokens = [_spelling(self._engine, symbol) for symbol in distinct.tolist()]
        firsts, lasts = (np.array([_group(token[end]) for token in tokens], int)[numbers] for end in (0, -1))
        is_space = symbols[:-1] == self._engine.vocab[SPACE]
        return (firsts[1:] != _NOTHING) & ((lasts[:-1] == firsts[1:]) | is_space)


@cache
def _group(character: str) -> int:
    category = unicodedata.category(character)[0]
    return _LETTERS if category in "LM" else _SIGNS if category in "PS" and character != SPACE else _NOTHING
