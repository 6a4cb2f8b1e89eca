"""`tokenizer.json`: on the kernel if it is byte-level BPE, and otherwise on `tokenizers`."""

import json
import secrets
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import tokenizers

from pragya_tok.engines.added import END, START, TOKEN, WORD, AddedToken, Edges
from pragya_tok.engines.alphabet import printable
from pragya_tok.engines.base import Engine, Muted
from pragya_tok.engines.decoding import Decoder
from pragya_tok.engines.framing import Framing
from pragya_tok.engines.json_decoding import decoder_for
from pragya_tok.engines.json_editing import framing_of, offset_trimming, renamed, steps_of, with_added, with_options
from pragya_tok.engines.json_kernel import byte_level_split, kernel_merges, spells_itself
from pragya_tok.engines.locating import all_pieces, locate_bytes, size_in_bytes
from pragya_tok.engines.validation import check_spellings, field, library_errors, parse_json, vocabulary_size
from pragya_tok.kernel.automaton import Automaton
from pragya_tok.kernel.switch import Switch
from pragya_tok.kernel.vocabulary import Merges
from pragya_tok.ragged import ID, Array, Ragged, gather, routed, running_total
from pragya_tok.unicode import well_formed

_STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_DROPPING = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "CharDelimiterSplit", "Metaspace")
_FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")
# No text can hold this. It opens a segment that follows a token, and respells the tokens that text must not yield.
_SECRET = f"\ue000{secrets.randbits(96)}\ue000"


class JsonEngine(Engine):
    kind = "tokenizer.json"
    file_name = "tokenizer.json"
    switch: Switch

    def __init__(self, data: bytes) -> None:
        document = parse_json(data)
        vocab = field(document, "model", dict).get("vocab")
        if not isinstance(vocab, dict | list):
            raise ValueError('its "model" has no "vocab"')
        size = vocabulary_size(vocab, vocab.values() if isinstance(vocab, dict) else range(len(vocab)))
        if odd := [stage for stage in _STAGES if not isinstance(document.get(stage), dict | None)]:
            raise ValueError(f'"{odd[0]}" must be an object or null')
        with library_errors("tokenizers cannot read it"):
            self.library = tokenizers.Tokenizer.from_str(data.decode("utf-8-sig"))
            self._truncation, self._padding = self.library.truncation or {}, self.library.padding or {}
            self.library.no_truncation()
            self.library.no_padding()
            self._framing = framing_of(self.library)
        found = self.library.get_added_tokens_decoder().items()
        added = [AddedToken(token.content, id, *(getattr(token, flag) for flag in _FLAGS)) for id, token in found]
        super().__init__(data, max([size, *(token.id + 1 for token in added)]), added)

        self._stages = {key: value for key, value in document.items() if key not in ("model", "added_tokens")}
        self._unknown = document["model"].get("unk_token")
        steps = steps_of(document.get("pre_tokenizer"))
        self._is_byte_level = any(step["type"] == "ByteLevel" for step in steps)
        self._normalizers = [step.get("type", "") for step in steps_of(document.get("normalizer"))]
        self._adds_prefix_space = any(step.get("add_prefix_space") for step in steps)
        has_every_byte = self._is_byte_level and all(printable(bytes([byte])) in vocab for byte in range(0xC0))
        drops_text = any(step["type"] in _DROPPING or step.get("behavior") == "Removed" for step in steps)
        changes_text = self._normalizers or self._adds_prefix_space or document["model"].get("end_of_word_suffix")
        self.is_lossless = has_every_byte and not drops_text and not changes_text
        self._muting = lru_cache(4)(self._build_muting)
        self.switch = Switch(self._for_kernel)

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return b'"model"' in data and (b'"added_tokens"' in data or b'"pre_tokenizer"' in data)

    def stated_config(self) -> dict[str, Any]:
        stated = {
            "model_max_length": self._truncation.get("max_length"),
            "truncation_side": self._truncation.get("direction"),
            "padding_side": self._padding.get("direction"),
            "pad_token": self._padding.get("pad_token") if self._padding.get("pad_token") in self.added else None,
            "unk_token": self._unknown if self._unknown in self.added else None,
        }
        return {key: value for key, value in stated.items() if value is not None}

    def stated_framing(self) -> Framing:
        return self._framing

    def configured(self, config: Mapping[str, Any]) -> "JsonEngine":
        added = dict(self.added)
        listed: dict[str, Any] = {"added_tokens_decoder": {}, "additional_special_tokens": []} | {
            k: v for k, v in config.items() if v is not None
        }
        check_spellings(field(listed, "additional_special_tokens", list))
        for id, entry in field(listed, "added_tokens_decoder", dict).items():
            check_spellings([entry.get("content") if isinstance(entry, dict) else None])
            added[entry["content"]] = AddedToken(entry["content"], int(id), *(bool(entry.get(flag)) for flag in _FLAGS))
        roles = [value for key, value in config.items() if key.endswith("_token") and isinstance(value, str)]
        for token in map(well_formed, [*roles, *listed["additional_special_tokens"]]):
            if token in added:
                added[token] = added[token]._replace(special=True)
            elif (id := self.library.token_to_id(token)) is not None:
                added[token] = AddedToken(token, id)
        if added == self.added and with_options(self._stages, config) == self._stages:
            return self
        return JsonEngine(json.dumps(with_added(with_options(parse_json(self.data), config), added)).encode())

    def export(self) -> dict[str, Any]:
        return with_added(parse_json(self.data), self.added) | {"truncation": None, "padding": None}

    def text_of(self, tokens: list[str]) -> str:
        if all(token in self.vocab for token in tokens):
            return super().text_of(tokens)
        return self.library.decoder.decode(tokens) if self.library.decoder else " ".join(tokens)

    def _for_kernel(self) -> tuple[Automaton, Merges] | None:
        if self._normalizers not in ([], ["NFC"], ["NFKC"]) or any(token.single_word for token in self.added.values()):
            return None
        document = parse_json(self.data)
        split = byte_level_split(document)
        merges = split and kernel_merges(document["model"], frozenset(self.added))
        return (split.automaton(), merges) if split and merges else None

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: token for id in range(self.size) if (token := self.library.model.id_to_token(id)) is not None}

    def _decoder(self) -> Decoder:
        return decoder_for(self, self.library, steps_of(self._stages.get("decoder")))

    def _build_muting(self, muted: Muted) -> tokenizers.Tokenizer:
        """The library's own switch would still let the model, or a normalizer, make a muted token out of text."""
        names = {token: f"{_SECRET}{number}{_SECRET}" for number, token in enumerate(muted)}
        # In a byte-level model, a piece such as `é` is one byte of other characters, and has to stay.
        pieces = {token: name for token, name in names.items() if spells_itself(token) or not self._is_byte_level}
        kept = {token for token in names.keys() - pieces if self.library.model.token_to_id(token) is not None}
        document = renamed(self.export(), names, pieces)
        document["added_tokens"] = [
            token for token in document["added_tokens"] if token["content"] not in map(names.get, kept)
        ]
        library = tokenizers.Tokenizer.from_str(json.dumps(document))
        library.add_tokens([tokenizers.AddedToken(_SECRET, normalized=False)])
        return library

    def _run_library(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, locates: bool) -> Ragged:
        library = self._muting(muted) if muted else self.library
        marked = [row for row, beside in edges.items() if beside.after_token and not self._is_byte_level]
        inputs = list(map(well_formed, texts))
        for row in marked:
            inputs[row] = _SECRET + inputs[row]
        with library_errors("Cannot encode this text: tokenizers fails on it"):
            encode = library.encode_batch if locates else library.encode_batch_fast
            encodings = encode(inputs, add_special_tokens=False)
        result = _located(encodings) if locates else Ragged.from_lists(encoding.ids for encoding in encodings)
        if not marked:
            return result
        marks = np.zeros(len(texts), ID)
        marks[marked] = 1
        lengths = result.lengths - marks
        ids = gather(result.ids, result.offsets[:-1] + marks, lengths)
        if locates:
            ids[:, START : END + 1] -= marks.repeat(lengths)[:, None] * len(_SECRET)
        return Ragged(ids, running_total(lengths))

    def _plain_cut(self, text: str, start: int) -> int | None:
        cut = super()._plain_cut(text, start)
        # A space gets no prefix space, and composes with nothing before it.
        return cut if cut and (text[cut] == " " or not (self._adds_prefix_space or self._normalizers)) else None

    def _needs_normalizing(self, text: str) -> bool:
        return bool(self._normalizers) and not unicodedata.is_normalized(self._normalizers[0], text)

    def _prefixed(self, text: str) -> str:
        return " " + text if self._adds_prefix_space and text[:1] not in ("", " ") else text

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel:
            return self._run_library(texts, edges, muted, False)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            def plain(segments: Sequence[str]) -> Ragged:
                return kernel.encode(
                    list(map(self._prefixed, segments)) if self._adds_prefix_space else segments, limit
                )

            return self._around_added(texts, muted, plain)

        if not self._normalizers:
            return on_kernel(texts)
        return routed(texts, self._needs_normalizing, on_kernel, lambda rare: self._run_library(rare, {}, muted, False))

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        kernel = self.switch.encoder or self.switch.after(len(text))
        if kernel and not (self._normalizers and self._needs_normalizing(text)):
            return kernel.encode_one(self._prefixed(text) if self._adds_prefix_space else text)
        with library_errors("Cannot encode this text: tokenizers fails on it"):
            library = self._muting(muted) if muted else self.library
            return list(library.encode_batch_fast([well_formed(text)], add_special_tokens=False)[0].ids)

    @cached_property
    def _measures(self) -> Array:
        """By id of a byte-level token: its length, and the spaces that open and close it."""
        measures = np.zeros((3, self.size), np.int64)
        rows = [(len(t), len(t) - len(t.lstrip("Ġ")), len(t) - len(t.rstrip("Ġ"))) for t in self.tokens.values()]
        measures[:, list(self.tokens)] = np.array(rows).T
        return measures

    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged:
        kernel = self.switch.encoder or self.switch.after(sum(map(len, texts)))
        if not kernel or self._adds_prefix_space:
            return self._run_library(texts, edges, muted, True)

        def on_library(rare: Sequence[str]) -> Ragged:
            return self._run_library(rare, {}, muted, True)

        def on_kernel(texts: Sequence[str]) -> Ragged:
            encoded = kernel.encode(texts)
            lengths = self._measures[0][encoded.ids]
            has_unknown = self._unknown and (encoded.ids == self.id_of(self._unknown)).any()
            if has_unknown or lengths.sum() != sum(map(size_in_bytes, texts)):
                return on_library(texts)
            located = locate_bytes(texts, encoded, lengths, all_pieces(texts, kernel.pieces) if words else None)
            if step := offset_trimming(self._stages):
                leading, trailing = self._measures[1:, encoded.ids]
                _trim_spaces(located.ids, leading, trailing, step.get("add_prefix_space", True))
            return located

        cutter = self.cutter(muted)
        return routed(
            texts, lambda text: cutter.occurs_in(text) or self._needs_normalizing(text), on_kernel, on_library
        )


def _located(encodings: list[tokenizers.Encoding]) -> Ragged:
    ids, offsets = Ragged.from_lists([encoding.ids for encoding in encodings])
    table = np.empty((len(ids), 4), ID)
    spans = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
    table[:, TOKEN], table[:, START : END + 1] = ids, np.fromiter(spans, ID, 2 * len(ids)).reshape(-1, 2)
    words = Ragged.from_lists([encoding.word_ids for encoding in encodings]).ids
    table[:, WORD] = np.diff(words, prepend=0)
    firsts = offsets[:-1][offsets[:-1] < offsets[1:]]
    table[firsts, WORD] = words[firsts] + 1
    return Ragged(table, offsets)


def _trim_spaces(table: Array, leading: Array, trailing: Array, keeps_prefix_space: bool) -> None:
    if keeps_prefix_space:
        leading[(table[:, START] == 0) & (leading == 1)] = 0
    table[:, START] = np.minimum(table[:, START] + leading, table[:, END])
    table[:, END] = np.where(
        table[:, END] >= trailing, np.maximum(table[:, END] - trailing, table[:, START]), table[:, END]
    )
