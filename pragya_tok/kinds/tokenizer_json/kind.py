"""`tokenizer.json` in the package: on the kernel if it is byte-level BPE."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from pragya_tok.kernel.cutting.splitter import BacktrackingError
from pragya_tok.kernel.switch import KernelInputs
from pragya_tok.kinds.base import Kind, unreachable_token
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.tokenizer_json.byte_level import byte_level_split, kernel_merges
from pragya_tok.kinds.tokenizer_json.editing import renamed_tokens, with_added
from pragya_tok.kinds.tokenizer_json.engine import JsonEngine
from pragya_tok.runtime.added_tokens import AddedToken, Edges, TokenFinder, Tokens
from pragya_tok.runtime.byte_alphabet import printable
from pragya_tok.runtime.offsets import END, START, all_pieces, byte_level_table, size_in_bytes
from pragya_tok.runtime.post_processor import offset_trimming, steps_of
from pragya_tok.runtime.ragged import Array, Ragged, routed
from pragya_tok.runtime.validation import Json, parse_json

_DROPPING = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "CharDelimiterSplit", "Metaspace")


class TokenizerJson(Kind, JsonEngine):
    has_fast_interface = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._normalizers = [step.get("type", "") for step in steps_of(self.stages.get("normalizer"))]

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return b'"model"' in data and (b'"added_tokens"' in data or b'"pre_tokenizer"' in data)

    @property
    def is_lossless(self) -> bool:
        has_every_byte = self._is_byte_level and all(printable(bytes([byte])) in self.vocab for byte in range(0xC0))
        drops_text = any(
            step["type"] in _DROPPING or step.get("behavior") == "Removed" for step in self._pre_tokenizers
        )
        has_suffix = getattr(self.library.model, "end_of_word_suffix", None)
        return has_every_byte and not (drops_text or self._normalizers or self.adds_prefix_space or has_suffix)

    def configured(self, config: Json) -> "TokenizerJson":
        listed = listed_tokens(config, self.added)
        added = self.added | {token.content: token for token in listed}
        for token in named_tokens(config):
            if token in added:
                added[token] = added[token]._replace(special=True)
            elif (id := self.library.token_to_id(token)) is not None:
                added[token] = AddedToken(token, id)
            else:
                added[token] = AddedToken(token, max(self.size, *(each.id + 1 for each in added.values()), 0))
        if (self.stages["pre_tokenizer"] or {}).get("type") != "ByteLevel":
            config = config | {"add_prefix_space": None}  # Stock classes write this key whether or not they used it.
        if added == self.added:
            return self.with_options(config)
        engine = TokenizerJson(json.dumps(with_added(parse_json(self.data), added)).encode())
        for content, wanted, *_ in listed:
            if (id := engine.id_of(content)) != wanted:
                raise ValueError(f"the config gives {content!r} the id {wanted}, but the vocabulary gives it {id}")
        return engine.with_options(config)

    def export(self) -> Json:
        return self._document()

    def grown(self, renamed: Mapping[str, str], specials: list[str], tokens: list[str]) -> Kind:
        """New tokens are added tokens, as in transformers."""
        for text in tokens:
            if self.library.pre_tokenizer and len(self.library.pre_tokenizer.pre_tokenize_str(text)) > 1:
                raise unreachable_token(text)
        old = (token._replace(content=renamed.get(name, name)) for name, token in self.added.items())
        added = {token.content: token for token in old}
        for id, token in enumerate([*specials, *tokens], self.size):
            added[token] = AddedToken(token, id, special=token in specials, normalized=token not in specials)
        document = with_added(renamed_tokens(self.export(), {}, renamed), added)
        if isinstance(vocab := document["model"]["vocab"], dict) and len(self.tokens) < self.size:
            vocab |= {token.content: token.id for token in added.values()}  # or `tokenizers` would close the gaps
        engine = TokenizerJson(json.dumps(document).encode())
        if moved := [name for name, token in added.items() if engine.added[name].id != token.id]:
            raise ValueError(f"Cannot add {moved[0]!r}: a piece of the vocabulary is spelled so. Choose another.")
        return engine

    def kernel_inputs(self) -> KernelInputs | None:
        if self._normalizers not in ([], ["NFC"], ["NFKC"]):
            return None
        document = parse_json(self.data)
        split = byte_level_split(document)
        merges = split and kernel_merges(document["model"], frozenset(self.added))
        return (split.automaton(), merges) if split and merges else None

    def _plain_cut(self, text: str, start: int) -> int | None:
        cut = super()._plain_cut(text, start)
        # A space gets no prefix space, and composes with nothing before it.
        return cut if cut and (text[cut] == " " or not (self.adds_prefix_space or self._normalizers)) else None

    @cached_property
    def _finder_of_odd_tokens(self) -> TokenFinder:
        """Finds what only the library can read as a token, in text that needs no normalising."""
        added = self.added.values()
        odd = {token.content for token in added if token.single_word}
        if self._normalizers:
            spellings = {t.content: self.library.normalizer.normalize_str(t.content) for t in added if t.normalized}
            odd |= {text for token, spelling in spellings.items() if token != spelling for text in (token, spelling)}
        if any(token.rstrip for token in added):  # It may swallow the start of the next token.
            odd |= {token.content for token in added if token.content[0].isspace()}
        return TokenFinder(AddedToken(text, 0) for text in odd)

    def _needs_library(self, text: str) -> bool:
        needs_normalizing = self._normalizers and not unicodedata.is_normalized(self._normalizers[0], text)
        return needs_normalizing or self._finder_of_odd_tokens.occurs_in(text)

    def _prefixed(self, text: str) -> str:
        return " " + text if self.adds_prefix_space and text[:1] not in ("", " ") else text

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel:
            return super()._encode(texts, edges, as_text, limit)

        def plain(segments: Sequence[str]) -> Ragged:
            return kernel.encode(list(map(self._prefixed, segments)) if self.adds_prefix_space else segments, limit)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            return self._around_added(texts, as_text, plain)

        with suppress(BacktrackingError):
            return routed(texts, self._needs_library, on_kernel, lambda rare: self._run(rare, {}, as_text, False))
        return super()._encode(texts, edges, as_text, limit)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        kernel = self.switch.encoder or self.switch.after(len(text))
        try:
            if kernel and not self._needs_library(text):
                return kernel.encode_one(self._prefixed(text) if self.adds_prefix_space else text)
        except BacktrackingError:
            pass
        return super()._encode_one(text, as_text)

    @cached_property
    def _measures(self) -> Array:
        """By id of a byte-level token: its length, and the spaces that open and close it."""
        measures = np.zeros((3, self.size), np.int64)
        rows = [(len(t), len(t) - len(t.lstrip("Ġ")), len(t) - len(t.rstrip("Ġ"))) for t in self.tokens.values()]
        measures[:, list(self.tokens)] = np.array(rows).T
        return measures

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel or self.adds_prefix_space:
            return super()._offsets(texts, edges, as_text, words)

        def on_library(rare: Sequence[str]) -> Ragged:
            return self._run(rare, {}, as_text, True)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            encoded = kernel.encode(texts)
            lengths = self._measures[0][encoded.ids]
            has_unknown = self._unknown and (encoded.ids == self.id_of(self._unknown)).any()
            if has_unknown or lengths.sum() != sum(map(size_in_bytes, texts)):
                return on_library(texts)
            table = byte_level_table(texts, encoded, lengths, all_pieces(texts, kernel.pieces) if words else None)
            if step := offset_trimming(self.stages):
                leading, trailing = self._measures[1:, encoded.ids]
                _trim_spaces(table.ids, leading, trailing, step.get("add_prefix_space", True))
            return table

        finder = self.finder(as_text)
        with suppress(BacktrackingError):
            return routed(
                texts, lambda text: finder.occurs_in(text) or self._needs_library(text), on_kernel, on_library
            )
        return super()._offsets(texts, edges, as_text, words)


def _trim_spaces(table: Array, leading: Array, trailing: Array, keeps_prefix_space: bool) -> None:
    if keeps_prefix_space:
        leading[(table[:, START] == 0) & (leading == 1)] = 0
    table[:, START] = np.minimum(table[:, START] + leading, table[:, END])
    trimmed = np.maximum(table[:, END] - trailing, table[:, START])
    table[:, END] = np.where(table[:, END] >= trailing, trimmed, table[:, END])
