"""Word BPE: text is split on whitespace, and each word is merged from its characters and an end-of-word symbol."""

import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, repeat

import numpy as np

from pragya_tok.kinds.word_bpe.merges import END_OF_WORD, OrderedMerges, Pair
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.decoding import Decoder, Ids, Skipped, StreamDecoder, TableDecoder
from pragya_tok.runtime.engine import SegmentEngine
from pragya_tok.runtime.offsets import END, START, WORD
from pragya_tok.runtime.ragged import ID, Array, Ragged
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.unicode import well_formed
from pragya_tok.runtime.validation import MAX_ID, check_token_strings, json_field, parse_json, vocabulary_size

UNKNOWN = "<unk>"
CACHED_WORDS, LONGEST_CACHED = 1 << 17, 64
# An id that no vocabulary has, which stands for UNKNOWN in one that lacks that token.
NO_UNKNOWN = MAX_ID + 1
_BEFORE_PUNCTUATION = re.compile(r"(?<!\s)\s+(?=[.,!?;:])")


def spaced(token: str) -> str:
    return token.removesuffix(END_OF_WORD) + " " if token.endswith(END_OF_WORD) else token


def _pairs(merges: list[list[str]]) -> list[Pair]:
    for merge in merges:
        if not isinstance(merge, list) or len(merge) != 2:
            raise ValueError(f"the merge {merge!r:.60} is not a [left, right] pair")
        check_token_strings(merge)
    return [(left, right) for left, right in merges]


class WordBpeEngine(SegmentEngine):
    kind = "word-bpe"
    file_name = "word_bpe.json"

    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        document = parse_json(data)
        vocab, specials = json_field(document, "vocab", dict), json_field(document, "special_tokens", list)
        check_token_strings([*vocab, *specials])
        size = vocabulary_size(vocab, vocab.values())
        if missing := [token for token in specials if token not in vocab]:
            raise ValueError(f'the special token {missing[0]!r} is not in "vocab"')
        self._ids: dict[str, int] = {token: id for token, id in vocab.items() if token not in specials}
        self._unknown: int = vocab.get(UNKNOWN, NO_UNKNOWN)
        # Special strings are cut out first, so a merge that makes one could only act on text that must stay text.
        pairs = _pairs(json_field(document, "merges", list))
        self.merges = OrderedMerges([pair for pair in pairs if "".join(pair) not in specials])
        self._known_ids: Recent[list[int]] = Recent(CACHED_WORDS)
        self._known_tables: Recent[bytes] = Recent(CACHED_WORDS)
        return size, (AddedToken(token, vocab[token]) for token in specials)

    def _id(self, symbol: str) -> int:
        return self._ids.get(symbol, self._unknown)

    def _word_ids(self, word: str) -> list[int]:
        ids = list(map(self._id, self.merges.apply([*word, END_OF_WORD])))
        return self._known_ids.keep(word, ids) if len(word) <= LONGEST_CACHED else ids

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: token for token, id in self._ids.items()}

    def _decoder(self) -> Decoder:
        by_id = {id: spaced(token).encode() for token, id in self._ids.items()}
        by_id |= {id: f"{token} ".encode() for token, id in self.special_ids.items()}
        return _WordDecoder(self._table_decoder(by_id.get))

    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        def ids_of(word: str) -> list[int]:
            return self._known_ids.get(word) or self._word_ids(word)

        rows = (list(chain.from_iterable(map(ids_of, well_formed(text).split()))) for text in texts)
        return self._checked(Ragged.from_lists(rows))

    def _checked(self, encoded: Ragged) -> Ragged:
        if self._unknown == NO_UNKNOWN and (encoded.ids == NO_UNKNOWN).any():
            raise ValueError(
                f"Cannot encode this text: it has a character outside the vocabulary, and there is no {UNKNOWN}."
            )
        return encoded

    def _word_table(self, word: str) -> bytes:
        """The word's token table, with places counted from its start."""
        symbols = self.merges.apply([*word, END_OF_WORD])
        places = [min(place, len(word)) for place in accumulate(map(len, symbols), initial=0)]
        rows = zip(map(self._id, symbols), places, places[1:], chain([1], repeat(0)), strict=False)
        table = array("i", chain.from_iterable(rows)).tobytes()
        return self._known_tables.keep(word, table) if len(word) <= LONGEST_CACHED else table

    def _plain_offsets(self, texts: Sequence[str], words: bool) -> Ragged:
        def table_of(text: str) -> Array:
            tables = b"".join(self._known_tables.get(word) or self._word_table(word) for word in text.split())
            table = np.frombuffer(tables, ID).reshape(-1, 4).copy()
            starts = np.array([word.start() for word in re.finditer(r"\S+", text)], ID)
            table[:, START : END + 1] += starts[table[:, WORD].cumsum() - 1, None]
            return table

        return self._checked(Ragged.from_arrays(list(map(table_of, texts)), 4))


class _WordDecoder(Decoder):
    def __init__(self, table: TableDecoder) -> None:
        self._table, self.token_bytes = table, table.token_bytes

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        return _BEFORE_PUNCTUATION.sub("", self._table.decode(ids, skipped).strip())

    def stream(self, skipped: Skipped) -> StreamDecoder:
        return _WordStream(self._table.stream(skipped))


class _WordStream(StreamDecoder):
    """Holds whitespace back until the next character shows whether it stays."""

    def __init__(self, inner: StreamDecoder) -> None:
        self._inner, self._has_text = inner, False
        self._spaces: list[str] = []

    def finish(self) -> str:
        return self._inner.finish()

    def step(self, ids: Ids) -> str:
        new = self._inner.step(ids)
        if not (solid := new.rstrip()):
            self._spaces.append(new)
            return ""
        text = "".join(self._spaces) + solid if self._has_text else solid.lstrip()
        self._spaces, self._has_text = [new[len(solid) :]], True
        return _BEFORE_PUNCTUATION.sub("", text)
