"""Rank files: byte-level BPE as tiktoken defines it."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
import tiktoken

from pragya_tok.engines import exporting
from pragya_tok.engines.added import AddedToken, Edges
from pragya_tok.engines.alphabet import printable
from pragya_tok.engines.base import Engine, Muted, NoExportError
from pragya_tok.engines.decoding import Decoder, TableDecoder
from pragya_tok.engines.locating import all_pieces, locate_bytes, size_in_bytes
from pragya_tok.engines.validation import check_spellings, field, has_keys, library_errors, parse_json, vocabulary_size
from pragya_tok.kernel.automaton import Automaton, compile_pattern
from pragya_tok.kernel.charsets import Prober
from pragya_tok.kernel.splitter import piece_spans
from pragya_tok.kernel.switch import Switch
from pragya_tok.kernel.syntax import MAX_PATTERN_LENGTH, Dialect, UnsupportedPatternError
from pragya_tok.kernel.translation import translate
from pragya_tok.kernel.vocabulary import ANY_SPLIT, Merges
from pragya_tok.ragged import Array, Ragged, running_total
from pragya_tok.threads import parallel_map, shares
from pragya_tok.unicode import well_formed

BOS = "<|bos|>"
SINGLE_BYTES = {bytes([byte]): byte for byte in range(256)}


def _encoding(pattern: str, ranks: dict[bytes, int]) -> tiktoken.Encoding:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"the pattern is longer than the limit of {MAX_PATTERN_LENGTH:,} characters")
    with library_errors("the pattern is not a valid regex"):
        return tiktoken.Encoding("pragya", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


def _matched(pattern: str, text: str) -> str:
    return _encoding(pattern, SINGLE_BYTES).encode_to_numpy(text).astype(np.uint8).tobytes().decode()


RUST = Prober(Dialect.RUST, _matched)


def check_pattern(pattern: str) -> None:
    _encoding(pattern, SINGLE_BYTES)


def rank_file(name: str, pattern: str, ranks: Mapping[bytes, int], specials: Mapping[str, int]) -> bytes:
    ordered = {token.hex(): rank for token, rank in sorted(ranks.items(), key=lambda item: item[1])}
    document = {"name": name, "pat_str": pattern, "mergeable_ranks": ordered, "special_tokens": dict(specials)}
    return json.dumps(document).encode()


def _ranks(spelled: dict[str, Any]) -> dict[bytes, int]:
    try:
        ranks = dict(zip(map(bytes.fromhex, spelled), spelled.values(), strict=True))
    except ValueError as error:
        raise ValueError(f'a key of "mergeable_ranks" is not valid hex ({error})') from None
    if len(ranks) < len(spelled) or b"" in ranks:
        raise ValueError('"mergeable_ranks" holds an empty token, or one token twice')
    if missing := [token.hex() for token in SINGLE_BYTES if token not in ranks]:
        raise ValueError(f"it lacks {len(missing)} of the 256 single bytes, such as 0x{missing[0]}")
    return ranks


class RankEngine(Engine):
    kind = "ranks"
    file_name = "pragya.tokenizer.json"
    splits_special_tokens = True
    is_lossless = True
    switch: Switch

    def __init__(self, data: bytes) -> None:
        document = parse_json(data)
        self.name = str(document.get("name", "pragya"))
        self.pattern: str = field(document, "pat_str", str)
        self.ranks = _ranks(field(document, "mergeable_ranks", dict))
        specials = field({"special_tokens": {}} | document, "special_tokens", dict)
        check_spellings(specials)
        size = vocabulary_size([*self.ranks, *specials], [*self.ranks.values(), *specials.values()])
        check_pattern(self.pattern)
        super().__init__(data, size, (AddedToken(token, id) for token, id in specials.items()))
        self.switch = Switch(self._for_kernel)

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return has_keys(data, "mergeable_ranks")

    def stated_config(self) -> dict[str, Any]:
        roles = ("bos_token", "eos_token", "pad_token", "unk_token") if BOS in self.specials else ()
        return {"model_max_length": 1024, "add_bos_token": True, **dict.fromkeys(roles, BOS)}

    def export(self) -> dict[str, Any]:
        from pragya_tok.engines.oniguruma import ONIGURUMA

        try:
            pattern, covers_all_text = translate(self.pattern, RUST, ONIGURUMA), self._automaton.covers_all_text
        except UnsupportedPatternError as error:
            raise NoExportError(f"nothing shows that tokenizers reads the pattern as tiktoken does: {error}") from None
        ordinary = [token for _, token in sorted(self._ordinary_tokens().items())]
        model = exporting.bpe(self.vocab, exporting.every_split(ordinary, ordinary), ignore_merges=True)
        splitter = exporting.split_into_bytes(pattern, drops_gaps=not covers_all_text)
        return exporting.document(self, model, pre_tokenizer=splitter, decoder=exporting.byte_level())

    def pieces(self, text: str) -> Array:
        """The spans of the pattern's matches, in bytes."""
        if kernel := self.switch.encoder:
            return kernel.pieces(text)
        try:
            return piece_spans(self._automaton.splitter, text.encode())
        except UnsupportedPatternError:
            import regex

            with library_errors("Cannot find this pattern's pieces"):
                spans = [match.span() for match in regex.finditer(self.pattern, text)]
            return running_total(len(character.encode()) for character in text)[np.array(spans, int).reshape(-1, 2)]

    @property
    def _automaton(self) -> Automaton:
        return compile_pattern(self.pattern, RUST)

    @cached_property
    def _library(self) -> tiktoken.Encoding:
        return _encoding(self.pattern, self.ranks)

    @cached_property
    def _piece_library(self) -> tiktoken.Encoding:
        return _encoding("(?s:.+)", self.ranks)

    @cached_property
    def _lengths(self) -> Array:
        lengths = np.zeros(self.size, np.int64)
        lengths[list(self.ranks.values())] = list(map(len, self.ranks))
        return lengths

    def _for_kernel(self) -> tuple[Automaton, Merges]:
        tokens = [token for token in sorted(self.ranks, key=self.ranks.__getitem__) if len(token) > 1]
        byte_ids, ids = ([self.ranks[token] for token in group] for group in (SINGLE_BYTES, tokens))
        return self._automaton, Merges(byte_ids, tokens, ids, [ANY_SPLIT] * len(tokens), whole_pieces=True)

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: printable(token) for token, id in self.ranks.items()}

    def _decoder(self) -> Decoder:
        spellings = {id: token for token, id in self.ranks.items()}
        return TableDecoder(
            (spellings | {id: token.encode() for token, id in self.special_ids.items()}).get, engine=self
        )

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged:
        return self._around_added(texts, muted, partial(self._encode_plain, limit=limit))

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        kernel = self.switch.encoder or self.switch.after(len(text))
        return kernel.encode_one(text) if kernel else self._with_library(text).tolist()

    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        if kernel := self.switch.encoder or self.switch.after(sum(map(len, texts))):
            return kernel.encode(texts, limit)

        def encode_share(rows: slice) -> Ragged:
            return Ragged.from_arrays([self._with_library(text) for text in texts[rows]])

        return Ragged.join(parallel_map(encode_share, shares(list(accumulate(map(len, texts), initial=0)))))

    def _with_library(self, text: str) -> Any:
        text = well_formed(text)
        try:
            with library_errors("Cannot encode this text: tiktoken fails on it with this pattern"):
                return self._library.encode_to_numpy(text, disallowed_special=())
        except ValueError as failure:
            # Its regex engine runs out of stack on very long runs. Ours has no stack.
            try:
                splitter, data = self._automaton.splitter, text.encode()
            except UnsupportedPatternError:
                raise failure from None
            pieces = (data[start:end].decode() for start, end in piece_spans(splitter, data).tolist())
            return Ragged.from_lists(list(map(self._piece_library.encode_ordinary, pieces))).ids

    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged:
        return self._around_added(texts, muted, partial(self._locate_plain, words=words))

    def _locate_plain(self, texts: Sequence[str], words: bool) -> Ragged:
        encoded = self._encode_plain(texts)
        lengths = self._lengths[encoded.ids]
        if not words and lengths.sum() == sum(map(size_in_bytes, texts)):
            return locate_bytes(texts, encoded, lengths)
        pieces = all_pieces(texts, self.pieces)
        if np.diff(pieces).sum() != lengths.sum():
            raise ValueError("Cannot give offsets: this pattern is outside the syntax whose pieces can be located.")
        return locate_bytes(texts, encoded, lengths, pieces)
