"""Word BPE: text is split on whitespace, and each word is merged from its characters and an end-of-word symbol."""

import re
from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np

from pragya_tok.engines import exporting
from pragya_tok.engines.added import END, START, WHITESPACE, WORD, AddedToken, Edges
from pragya_tok.engines.base import Engine, Muted, NoExportError
from pragya_tok.engines.decoding import Decoder, Skipped, Stream, TableDecoder
from pragya_tok.engines.validation import MAX_ID, check_spellings, field, has_keys, parse_json, vocabulary_size
from pragya_tok.engines.word_merges import END_OF_WORD, OrderedMerges, Pair
from pragya_tok.kernel.automaton import CUT_SEARCH, Automaton, compile_pattern
from pragya_tok.kernel.charsets import Prober
from pragya_tok.kernel.switch import Switch
from pragya_tok.kernel.syntax import Dialect
from pragya_tok.kernel.vocabulary import Merges
from pragya_tok.ragged import ID, Array, Ragged, routed
from pragya_tok.unicode import well_formed

UNKNOWN = "<unk>"
CACHED_WORDS, LONGEST_CACHED = 1 << 17, 64
# Ids that no vocabulary has: for the later bytes of an unknown character, and for UNKNOWN where there is none.
_LEFT_OVER, _NO_UNKNOWN = MAX_ID + 1, MAX_ID + 2
_SPACES = WHITESPACE + "\x1c\x1d\x1e\x1f"
_BEFORE_PUNCTUATION = re.compile(r"(?<!\s)\s+(?=[.,!?;:])")
_PYTHON = Prober(Dialect.RUST, lambda pattern, text: "".join(re.findall(pattern, text)))


def spaced_words(text: str) -> str:
    """The text as the kernel reads it: one space stands for each word's END_OF_WORD."""
    return " ".join([*text.split(), ""])


def word_automaton() -> Automaton:
    return compile_pattern("[^ ]+ ?| ", _PYTHON)


def _spaced(token: str) -> str:
    return token.removesuffix(END_OF_WORD) + " " if token.endswith(END_OF_WORD) else token


def _pairs(merges: list[Any]) -> list[Pair]:
    for merge in merges:
        if not isinstance(merge, list) or len(merge) != 2:
            raise ValueError(f"the merge {merge!r:.60} is not a [left, right] pair")
        check_spellings(merge)
    return [(left, right) for left, right in merges]


class WordBpeEngine(Engine):
    kind = "word-bpe"
    file_name = "word_bpe.json"
    file_suffix = ".json"
    switch: Switch

    def __init__(self, data: bytes) -> None:
        document = parse_json(data)
        vocab, specials = field(document, "vocab", dict), field(document, "special_tokens", list)
        check_spellings([*vocab, *specials])
        size = vocabulary_size(vocab, vocab.values())
        if missing := [token for token in specials if token not in vocab]:
            raise ValueError(f'the special token {missing[0]!r} is not in "vocab"')
        super().__init__(data, size, (AddedToken(token, vocab[token]) for token in specials))
        self._ids: dict[str, int] = {token: id for token, id in vocab.items() if token not in self.specials}
        self._unknown: int = vocab.get(UNKNOWN, _NO_UNKNOWN)
        # Special strings are cut out first, so a merge that makes one could only act on text that must stay text.
        pairs = _pairs(field(document, "merges", list))
        self.merges = OrderedMerges([pair for pair in pairs if "".join(pair) not in self.specials])
        self._cached_ids = lru_cache(CACHED_WORDS)(self._word_ids)
        self._cached_table = lru_cache(CACHED_WORDS)(self._word_table)
        self.switch = Switch(self._for_kernel)

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return has_keys(data, "special_tokens", "vocab", "merges")

    def export(self) -> dict[str, Any]:
        """There, a space stands for END_OF_WORD, which has to be one character."""
        live = self.merges.live()
        if any(END_OF_WORD in left + right.removesuffix(END_OF_WORD) for left, right in live):
            raise NoExportError(f"its merges can spell {END_OF_WORD} from characters")
        if any(left + right not in self._ids for left, right in live) or END_OF_WORD not in self._ids:
            raise NoExportError("its merges make tokens that have no id")
        vocab = {_spaced(token): id for token, id in self._ids.items()} | self.special_ids
        model = exporting.bpe(vocab, ((left, _spaced(right)) for left, right in live), unk_token=UNKNOWN)
        closing = [exporting.replace(" ", Regex=f"[{_SPACES}]"), exporting.replace(" ", Regex=r"(?<=[^ ])\z")]
        tidy = [exporting.replace("", Regex=r"\A +| +\z|(?<! ) +(?=[.,!?;:])")]
        spaced = [exporting.replace(f"{token} ", Regex=rf"\A{re.escape(token)}\z") for token in self.special_ids]
        return exporting.document(
            self,
            model,
            normalizer={"type": "Sequence", "normalizers": closing},
            pre_tokenizer=exporting.split("[^ ]+ ", drops_gaps=True),
            decoder={"type": "Sequence", "decoders": [*spaced, {"type": "Fuse"}, *tidy]},
        )

    def _for_kernel(self) -> tuple[Automaton, Merges]:
        """Merges of bytes put each known character together before any of the vocabulary's own apply."""
        live = self.merges.live()
        known = sorted({char for token in chain(self._ids, *live) for char in token if not char.isascii()})
        ids = {char.encode()[:end]: self._unknown for char in known for end in range(2, len(char.encode()))}
        ids |= {char.encode(): self._id(char) for char in known}
        merges = [(token, id, len(token) - 1) for token, id in ids.items()]
        merges += [((a + _spaced(b)).encode(), self._id(a + b), len(a.encode())) for a, b in live if " " not in a + b]
        ascii_ids = [self._id(END_OF_WORD if byte == 0x20 else chr(byte)) for byte in range(0x80)]
        tokens, token_ids, splits = zip(*merges, strict=True) if merges else ((), (), ())
        byte_ids = ascii_ids + [_LEFT_OVER] * 0x40 + [self._unknown] * 0x40
        return word_automaton(), Merges(byte_ids, tokens, token_ids, splits, whole_pieces=False)

    def _plain_cut(self, text: str, start: int) -> int | None:
        return next((at for at in range(start, min(start + CUT_SEARCH, len(text))) if text[at].isspace()), None)

    def _id(self, symbol: str) -> int:
        return self._ids.get(symbol, self._unknown)

    def _word_ids(self, word: str) -> list[int]:
        return list(map(self._id, self.merges.apply([*word, END_OF_WORD])))

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: token for token, id in self._ids.items()}

    def _decoder(self) -> Decoder:
        spellings = {id: _spaced(token).encode() for token, id in self._ids.items()}
        spellings |= {id: f"{token} ".encode() for token, id in self.special_ids.items()}
        return _WordDecoder(TableDecoder(spellings.get, engine=self))

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged:
        return self._checked(self._around_added(texts, muted, self._encode_plain))

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        kernel = self.switch.encoder
        if kernel and END_OF_WORD not in text and self._unknown != _NO_UNKNOWN:
            return [id for id in kernel.encode_one(spaced_words(text)) if id != _LEFT_OVER]
        return super()._encode_one(text, muted)

    def _encode_plain(self, texts: Sequence[str]) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel:
            return self._in_python(texts)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            ids, offsets = kernel.encode(list(map(spaced_words, texts)))
            is_left_over = ids == _LEFT_OVER
            return Ragged(ids[~is_left_over], offsets - np.searchsorted(np.flatnonzero(is_left_over), offsets))

        # Characters that spell the end-of-word symbol can merge into it, and the kernel's space cannot follow that.
        return routed(texts, lambda text: "<" in text and END_OF_WORD in text, on_kernel, self._in_python)

    def _in_python(self, texts: Sequence[str]) -> Ragged:
        def ids_of(word: str) -> list[int]:
            return self._cached_ids(word) if len(word) <= LONGEST_CACHED else self._word_ids(word)

        return Ragged.from_lists([list(chain.from_iterable(map(ids_of, well_formed(text).split()))) for text in texts])

    def _checked(self, encoded: Ragged) -> Ragged:
        if self._unknown == _NO_UNKNOWN and (encoded.ids == _NO_UNKNOWN).any():
            raise ValueError(
                f"Cannot encode this text: it has a character outside the vocabulary, and there is no {UNKNOWN}."
            )
        return encoded

    def _word_table(self, word: str) -> bytes:
        """The word's located ids, with places counted from its start."""
        symbols = self.merges.apply([*word, END_OF_WORD])
        places = [min(place, len(word)) for place in accumulate(map(len, symbols), initial=0)]
        rows = zip(map(self._id, symbols), places, places[1:], chain([1], repeat(0)), strict=False)
        return array("i", chain.from_iterable(rows)).tobytes()

    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged:
        def locate_text(text: str) -> Array:
            tables = b"".join(
                self._cached_table(w) if len(w) <= LONGEST_CACHED else self._word_table(w) for w in text.split()
            )
            table = np.frombuffer(tables, ID).reshape(-1, 4).copy()
            starts = np.array([word.start() for word in re.finditer(r"\S+", text)], ID)
            table[:, START : END + 1] += starts[table[:, WORD].cumsum() - 1, None]
            return table

        return self._checked(
            self._around_added(texts, muted, lambda plain: Ragged.from_arrays(list(map(locate_text, plain)), 4))
        )


class _WordDecoder:
    def __init__(self, table: TableDecoder) -> None:
        self._table = table

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        return _BEFORE_PUNCTUATION.sub("", self._table.decode(ids, skipped).strip())

    def stream(self, skipped: Skipped) -> Stream:
        return _WordStream(self._table.stream(skipped))


class _WordStream:
    """Holds whitespace back until the next character shows whether it stays."""

    def __init__(self, inner: Stream) -> None:
        self._inner, self._has_text = inner, False
        self._spaces: list[str] = []

    def step(self, ids: Sequence[int], final: bool) -> str:
        new = self._inner.step(ids, final)
        if not (solid := new.rstrip()):
            self._spaces.append(new)
            return ""
        text = "".join(self._spaces) + solid if self._has_text else solid.lstrip()
        self._spaces, self._has_text = [new[len(solid) :]], True
        return _BEFORE_PUNCTUATION.sub("", text)
