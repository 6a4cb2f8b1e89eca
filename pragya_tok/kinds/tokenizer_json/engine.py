"""A `tokenizer.json`, on the `tokenizers` library."""

import json
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import tokenizers

from pragya_tok.kinds.tokenizer_json.decoding import byte_level_bytes, other_decoder
from pragya_tok.kinds.tokenizer_json.editing import (
    adds_prefix_space,
    is_own_text,
    merge_pairs,
    renamed_tokens,
    with_added,
    with_stage_options,
)
from pragya_tok.runtime.added_tokens import NO_TOKENS, AddedToken, Edges, Tokens
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.chat.marked_text import ProtectedText
from pragya_tok.runtime.decoding import Decoder
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.post_processor import framing_of, steps_of
from pragya_tok.runtime.ragged import ID, Ragged, gather, routed, running_total
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.tokenizers_versions import IS_COMPILED, encode_ids, library_of
from pragya_tok.runtime.unicode import well_formed
from pragya_tok.runtime.validation import Json, json_field, library_errors, parse_json, vocabulary_size

AnyJsonEngine = TypeVar("AnyJsonEngine", bound="JsonEngine")

FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")
_STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
# No text can hold this. It opens a segment that follows a token, and renames the tokens that text must not yield.
_UNGUESSABLE = f"\ue000{secrets.randbits(96)}\ue000"


class JsonEngine(Engine):
    kind = "tokenizer.json"
    file_name = "tokenizer.json"

    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        document = parse_json(data)
        vocab = json_field(document, "model", dict).get("vocab")
        if not isinstance(vocab, dict | list):
            raise ValueError('its "model" has no "vocab"')
        size = vocabulary_size(vocab, vocab.values() if isinstance(vocab, dict) else range(len(vocab)))
        if odd := [stage for stage in _STAGES if not isinstance(document.get(stage), dict | None)]:
            raise ValueError(f'"{odd[0]}" must be an object or null')
        with library_errors("tokenizers cannot read it"):
            self.library = library_of(data.decode("utf-8-sig"))
            self._framing = framing_of(document)
        self._truncation, self._padding = document.get("truncation") or {}, document.get("padding") or {}
        self.model_type = document["model"].get("type") or ("BPE" if "merges" in document["model"] else "")
        self.stages = {stage: document.get(stage) for stage in _STAGES}
        self._unknown = document["model"].get("unk_token")
        self._unknown_id = self.library.token_to_id(self._unknown) if self._unknown else document["model"].get("unk_id")
        self._pre_tokenizers = steps_of(document.get("pre_tokenizer"))
        self._is_byte_level = any(step["type"] == "ByteLevel" for step in self._pre_tokenizers)
        self.adds_prefix_space = adds_prefix_space(document)
        self._variants: Recent[tokenizers.Tokenizer] = Recent(4)
        found = self.library.get_added_tokens_decoder().items()
        added = [AddedToken(token.content, id, *(getattr(token, flag) for flag in FLAGS)) for id, token in found]
        # The library looks for these tokens in the normalised text, or by their neighbours, which our finder cannot do.
        has_normalizer = bool(steps_of(document.get("normalizer")))
        self._hard_to_find = frozenset(t.content for t in added if t.single_word or (t.normalized and has_normalizer))
        is_plain = self._is_byte_level and not any(step["type"] == "Metaspace" for step in self._pre_tokenizers)
        may_overlap = any(t.rstrip for t in added) and any(t.content[0].isspace() for t in added)
        self.encodes_segments_alike = is_plain and not (self._hard_to_find or may_overlap)
        names = {token.content for token in added}
        # The added tokens that are pieces of the model too.
        self._pieces_added = names.intersection(vocab if isinstance(vocab, dict) else (entry[0] for entry in vocab))
        return max([size, *(token.id + 1 for token in added)]), added

    def stated_config(self) -> Json:
        stated = {
            "model_max_length": self._truncation.get("max_length"),
            "truncation_side": self._truncation.get("direction", "").lower() or None,
            "padding_side": self._padding.get("direction", "right").lower(),
            "pad_token": self._padding.get("pad_token") if self._padding.get("pad_token") in self.added else None,
            "unk_token": self._unknown if self._unknown in self.added else None,
        }
        return {key: value for key, value in stated.items() if value is not None}

    def stated_framing(self) -> Framing:
        return self._framing

    def with_options(self: AnyJsonEngine, options: Json) -> AnyJsonEngine:
        # Some of Mistral's files were published with another model's pattern. transformers mends only those.
        is_tekken = self.size > 100_000 and "[INST]" in self.added
        options = options | {"fix_mistral_regex": is_tekken and options.get("fix_mistral_regex")}
        if with_stage_options(self.stages, options) == self.stages:
            return self
        return type(self)(json.dumps(with_stage_options(parse_json(self.data), options)).encode())

    def text_of(self, tokens: list[str]) -> str:
        if IS_COMPILED or all(token in self.vocab for token in tokens):
            return super().text_of(tokens)
        return self.library.decoder.decode(tokens) if self.library.decoder else " ".join(tokens)

    def _document(self) -> Json:
        """The file's content, with the ids that the library gave the added tokens."""
        return with_added(parse_json(self.data), self.added) | {"truncation": None, "padding": None}

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: token for id in range(self.size) if (token := self.library.id_to_token(id)) is not None}

    def _decoder(self) -> Decoder:
        steps = steps_of(self.stages["decoder"])
        if [step["type"] for step in steps] == ["ByteLevel"]:
            return self._table_decoder(byte_level_bytes(self, self._pieces_added - self._idle_pieces()))
        return other_decoder(self.tokens, self.library, steps, self._table_decoder)

    def _idle_pieces(self) -> set[str]:
        """Added tokens such as `naïve` that stand in a byte-level model only to keep their ids. No bytes make them."""
        readings = {token: (from_printable(token) or b"").decode(errors="replace") for token in self._pieces_added}
        odd = {token for token, text in readings.items() if len(token) > 1 and "\ufffd" in text}
        return odd and odd.difference(map("".join, merge_pairs({"merges": []} | parse_json(self.data)["model"])))

    def _library_without(self, as_text: Tokens) -> tokenizers.Tokenizer:
        """The library's own switch would still let the model, or a normalizer, make these tokens out of text."""
        if not as_text:
            return self.library
        if library := self._variants.get(as_text):
            return library
        names = {token: f"{_UNGUESSABLE}{number}{_UNGUESSABLE}" for number, token in enumerate(as_text)}
        # In a byte-level model, a piece such as `é` is one byte of other characters, and has to stay.
        pieces = {token: name for token, name in names.items() if is_own_text(token) or not self._is_byte_level}
        kept = {names[token] for token in names.keys() - pieces if token in self._pieces_added}
        document = renamed_tokens(self._document(), names, pieces)
        document["added_tokens"] = [token for token in document["added_tokens"] if token["content"] not in kept]
        # tokenizers gives this the next free id, whatever the file says.
        document["added_tokens"].append({"id": self.size, **AddedToken(_UNGUESSABLE, 0, special=False).flags()})
        return self._variants.keep(as_text, library_of(json.dumps(document)))

    def _run(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, as_table: bool) -> Ragged:
        if as_table and IS_COMPILED:
            raise ValueError("Cannot give offsets: tokenizers 1.0 has none. Install tokenizers<1.")
        library = self._library_without(as_text)
        marked = [row for row, beside in edges.items() if beside.after_token and not self._is_byte_level]
        inputs = list(map(well_formed, texts))
        for row in marked:
            inputs[row] = _UNGUESSABLE + inputs[row]
        with library_errors("Cannot encode this text: tokenizers fails on it"):
            encodings = (
                library.encode_batch(inputs, add_special_tokens=False) if as_table else encode_ids(library, inputs)
            )
        result = _token_table(encodings) if as_table else Ragged.from_lists(encoding.ids for encoding in encodings)
        if not marked:
            return result
        marks = np.zeros(len(texts), ID)
        marks[marked] = 1
        lengths = result.lengths - marks
        ids = gather(result.ids, result.offsets[:-1] + marks, lengths)
        if as_table:
            ids[:, START : END + 1] -= marks.repeat(lengths)[:, None] * len(_UNGUESSABLE)
        return Ragged(ids, running_total(lengths))

    def _encode_chats(self, encode: Callable[..., Ragged], chats: Sequence[ProtectedText]) -> Ragged:
        control, finder = self._control_of(chats)
        cut_up = partial(super()._encode_chats, encode)
        if self._hard_to_find.isdisjoint(control):
            return cut_up(chats)
        guarded = {self.added[token].id for token in control} - {self._unknown_id}

        def is_forged(chat: ProtectedText) -> bool:
            """Whether the library, left to itself, makes a control token where the template wrote none."""
            own = finder.find(str.__str__(chat), chat.own)
            made = (row for row in self.encode_with_offsets([str.__str__(chat)]).ids.tolist() if row[TOKEN] in guarded)
            remaining = iter(own)
            return not all(
                any(own_id == id and start < own_end and own_start < end for own_start, own_end, own_id in remaining)
                for id, start, end, _ in made
            )

        return routed(
            chats, is_forged, lambda harmless: encode(list(map(str.__str__, harmless)), {}, NO_TOKENS), cut_up
        )

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        return self._run(texts, edges, as_text, False)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        with library_errors("Cannot encode this text: tokenizers fails on it"):
            return encode_ids(self._library_without(as_text), [well_formed(text)])[0].ids

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        return self._run(texts, edges, as_text, True)


def _token_table(encodings: list[tokenizers.Encoding]) -> Ragged:
    ids, offsets = Ragged.from_lists([encoding.ids for encoding in encodings])
    table = np.empty((len(ids), 4), ID)
    spans = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
    table[:, TOKEN], table[:, START : END + 1] = ids, np.fromiter(spans, ID, 2 * len(ids)).reshape(-1, 2)
    words = Ragged.from_lists([encoding.word_ids for encoding in encodings]).ids
    table[:, WORD] = np.diff(words, prepend=0)
    firsts = offsets[:-1][offsets[:-1] < offsets[1:]]
    table[firsts, WORD] = words[firsts] + 1
    return Ragged(table, offsets)
