"""SentencePiece models, on their own library."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import tokenizers
from sentencepiece import SentencePieceProcessor

from pragya_tok.kinds.sentence_piece.model_proto import (
    BPE,
    CHARSMAP,
    CONTROL,
    DENORMALIZER,
    DUMMY_PREFIX,
    MODEL_TYPE,
    NORMALIZER,
    PIECE,
    PIECE_TYPE,
    REMOVE_EXTRA_WHITESPACE,
    TRAINER,
    UNIGRAM,
    USER_DEFINED,
    WHITESPACE_AS_SUFFIX,
    proto_field,
    proto_fields,
    with_changed_pieces,
)
from pragya_tok.runtime.added_tokens import NO_TOKENS, AddedToken, Edges, Tokens, encode_around
from pragya_tok.runtime.decoding import ContextDecoder, Decoder
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.ragged import ID, Array, Ragged
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.threads import SMALLEST_SHARE, thread_count
from pragya_tok.runtime.unicode import well_formed
from pragya_tok.runtime.validation import Json, library_errors, vocabulary_size

SPACE = "▁"
# From sentencepiece 0.2.2 on. SGLang pins 0.2.1.
_HAS_ARRAYS = hasattr(SentencePieceProcessor, "encode_as_offset_mapping")

AnyPieceEngine = TypeVar("AnyPieceEngine", bound="SentencePieceEngine")


class SentencePieceEngine(Engine):
    """The library knows nothing of special strings in text, so they are cut out first. A dummy prefix goes only before
    the first ordinary text, and a space beside a special token is kept even by a model that strips its input.
    """

    kind = "sentencepiece"
    file_name = "tokenizer.model"

    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        with library_errors("it is not a sound SentencePiece model"):
            self.sp_model = SentencePieceProcessor(model_proto=data)
            self._pieces: list[str] = self.sp_model.id_to_piece(list(range(len(self.sp_model))))
            user_defined = self._read_settings(data)
        ids = range(len(self._pieces))
        special = [id for id in ids if self.sp_model.is_control(id) or self.sp_model.is_unknown(id)]
        added = [AddedToken(self._pieces[id], id) for id in special]
        added += [AddedToken(self._pieces[id], id, special=False, normalized=True) for id in user_defined]
        self._user_defined = frozenset(self._pieces[id] for id in user_defined)
        self._variants: Recent[SentencePieceProcessor] = Recent(8)
        return vocabulary_size(self._pieces, ids), added

    def _read_settings(self, data: bytes) -> set[int]:
        """Returns the ids of the user-defined pieces."""
        messages: dict[int, list[bytes]] = {}
        for number, value in proto_fields(data):
            messages.setdefault(number, []).append(value)
        trainer, normalizer, denormalizer = (
            dict(proto_fields(b"".join(messages.get(number, [])))) for number in (TRAINER, NORMALIZER, DENORMALIZER)
        )
        self.proto_type = trainer.get(MODEL_TYPE, UNIGRAM)
        self.model_type = "BPE" if self.proto_type == BPE else "Unigram"
        self.charsmap = normalizer.get(CHARSMAP, b"")
        self.adds_prefix_space = bool(normalizer.get(DUMMY_PREFIX, True))
        self.strips = bool(normalizer.get(REMOVE_EXTRA_WHITESPACE, True))
        self.is_suffixed = bool(trainer.get(WHITESPACE_AS_SUFFIX))
        self._is_unusual = self.is_suffixed or bool(denormalizer.get(CHARSMAP))
        mark = proto_field(PIECE_TYPE, USER_DEFINED)
        likely = ((id, piece) for id, piece in enumerate(messages[PIECE]) if mark in piece)
        return {id for id, piece in likely if dict(proto_fields(piece)).get(PIECE_TYPE) == USER_DEFINED}

    def stated_config(self) -> Json:
        ids = {role: getattr(self.sp_model, f"{role}_id")() for role in ("bos", "eos", "pad", "unk")}
        return {"padding_side": "right"} | {f"{role}_token": self._pieces[id] for role, id in ids.items() if id >= 0}

    def with_options(self: AnyPieceEngine, options: Json) -> AnyPieceEngine:
        if options.get("add_prefix_space") in (None, self.adds_prefix_space):
            return self
        return type(self)(
            self.data + proto_field(NORMALIZER, proto_field(DUMMY_PREFIX, int(not self.adds_prefix_space)))
        )

    def exported_added(self) -> list[AddedToken]:
        """`tokenizers` would normalise the text on each side of an added token as if it were a text of its own."""
        return [token for token in self.added.values() if token.special or not (self.adds_prefix_space or self.strips)]

    def _build_variant(self, as_text: Tokens, has_prefix: bool) -> SentencePieceProcessor:
        # No text yields a control piece.
        changes = {self.added[token].id: proto_field(PIECE_TYPE, CONTROL) for token in as_text}
        data = with_changed_pieces(self.data, changes) if changes else self.data
        normalizer = proto_field(NORMALIZER, proto_field(DUMMY_PREFIX, int(has_prefix)))
        return SentencePieceProcessor(model_proto=data + normalizer)

    def _library_for(self, as_text: Tokens, has_prefix: bool) -> SentencePieceProcessor:
        pieces = as_text & self._user_defined if self._user_defined else NO_TOKENS
        if not pieces and has_prefix == self.adds_prefix_space:
            return self.sp_model
        return self._variants.get(key := (pieces, has_prefix)) or self._variants.keep(key, self._build_variant(*key))

    def _spacing(self, segment: str, edges: Edges) -> tuple[bool, bool]:
        """Whether a segment gets the dummy space, and whether a stripped one has to be put back at its other end."""
        opens, closes = (self.strips and end.isspace() for end in (segment[:1], segment[-1:]))
        if self.is_suffixed:
            return closes if edges.before_token else self.adds_prefix_space, opens and edges.after_token
        # A space that a template writes after a token, as in "[INST] Hi", is the dummy prefix spelled out.
        is_spelled_out = edges.after_token and segment[:1] == " " and not self.strips
        return (
            opens if edges.after_text else self.adds_prefix_space and not is_spelled_out,
            closes and edges.before_token,
        )

    def _run(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, as_table: bool) -> Ragged:
        def run_library(segments: list[str], has_prefix: bool) -> list[Array]:
            if not segments:
                return []
            threads = thread_count() if sum(map(len, segments)) > SMALLEST_SHARE // 8 else 1
            encode = partial(self._library_for(as_text, has_prefix).encode, segments, num_threads=threads)
            if not _HAS_ARRAYS:
                found = encode(out_type="immutable_proto" if as_table else int)
                return [self._table_of_proto(row) if as_table else np.array(row, ID) for row in found]
            found = encode(return_type="offset_mapping" if as_table else "numpy")
            return [self._token_table(row["ids"], row["offsets"]) for row in found] if as_table else list(found)

        def encode(parts: Sequence[str], inner: Mapping[int, Edges]) -> Ragged:
            segments = list(map(well_formed, parts))
            spacings = {row: self._spacing(segments[row], beside) for row, beside in (inner or edges).items()}
            others = {
                row: segments[row] for row, (has_prefix, _) in spacings.items() if has_prefix != self.adds_prefix_space
            }
            rows = run_library(
                ["" if row in others else text for row, text in enumerate(segments)], self.adds_prefix_space
            )
            for row, ids in zip(others, run_library(list(others.values()), not self.adds_prefix_space), strict=True):
                rows[row] = ids
            for row in (row for row, (_, is_lost) in spacings.items() if is_lost and SPACE in self.vocab):
                at = 0 if self.is_suffixed else len(segments[row]) - 1
                space = (self.vocab[SPACE], at, at + 1, 1) if as_table else self.vocab[SPACE]
                rows[row] = np.insert(rows[row], 0 if self.is_suffixed else len(rows[row]), space, axis=0)
            return Ragged.from_arrays(rows, 4 * as_table)

        return encode_around(texts, self.finder(as_text | self._user_defined).find_all(texts), encode)

    def _table_of_proto(self, found: Any) -> Array:
        return self._token_table([each.id for each in found.pieces], [(each.begin, each.end) for each in found.pieces])

    def _token_table(self, ids: list[int], offsets: list[tuple[int, int]]) -> Array:
        table = np.empty((len(ids), 4), ID)
        table[:, TOKEN] = ids
        table[:, START : END + 1] = np.fromiter(chain.from_iterable(offsets), ID).reshape(-1, 2)
        is_byte, opens_word = self._traits[:, table[:, TOKEN]]
        # The library gives all but the last byte of a character no width.
        table[:, END] += is_byte & (table[:, START] == table[:, END])
        table[:, WORD] = np.roll(opens_word, 1) if self.is_suffixed else opens_word
        table[:1, WORD] = 1
        return table

    @cached_property
    def _traits(self) -> Array:
        """By id: whether the piece is a byte, and whether it holds the space between two words."""
        end = -1 if self.is_suffixed else 0
        return np.array([(self.sp_model.is_byte(id), piece[end] == SPACE) for id, piece in enumerate(self._pieces)]).T

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        return self._run(texts, edges, as_text, as_table=False)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        return list(self._library_for(as_text, self.adds_prefix_space).encode(well_formed(text)))

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        return self._run(texts, edges, as_text, as_table=True)

    def _ordinary_tokens(self) -> dict[int, str]:
        return dict(enumerate(self._pieces))

    def _decoder(self) -> Decoder:
        if self._is_unusual:
            library = tokenizers.Tokenizer(tokenizers.models.WordLevel(self.vocab))
            library.decoder = tokenizers.decoders.Decoder.custom(self)
            return ContextDecoder(library, range(self.size))
        pieces, specials, model = self._pieces, self.specials, self.sp_model

        def token_bytes(id: int) -> bytes | None:
            if not 0 <= id < len(pieces):
                return None
            if model.is_byte(id):
                return bytes.fromhex(pieces[id][3:5])
            return (pieces[id] if pieces[id] in specials else pieces[id].replace(SPACE, " ")).encode()

        def first_bytes(id: int) -> bytes | None:
            if pieces[id] in specials and not model.is_unknown(id):
                return None
            data = token_bytes(id)
            return data[1:] if data and pieces[id][0] == SPACE else data

        return self._table_decoder(token_bytes, first_bytes if self.adds_prefix_space or self.strips else None)

    def decode_chain(self, pieces: list[str]) -> list[str]:
        """SentencePiece's own decoding, as `tokenizers` calls a custom decoder."""
        # It prints a string that is not one of its pieces as it is, so the marker gets special tokens through.
        marked = [f"\0{piece}" if piece in self.specials else piece for piece in pieces]
        return [self.sp_model.decode_pieces(marked).replace("\0", "")] if pieces else []
