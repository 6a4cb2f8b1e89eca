"""SentencePiece models, on their own library."""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor

from pragya_tok.engines import exporting
from pragya_tok.engines import model_proto as proto
from pragya_tok.engines.added import END, START, TOKEN, WORD, AddedToken, Edges, around_cuts
from pragya_tok.engines.base import NOTHING, Engine, Muted, NoExportError
from pragya_tok.engines.decoding import ContextDecoder, Decoder, TableDecoder
from pragya_tok.engines.validation import library_errors, vocabulary_size
from pragya_tok.ragged import ID, Array, Ragged
from pragya_tok.threads import SMALLEST_SHARE, thread_count
from pragya_tok.unicode import well_formed

SPACE = "▁"
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7d][^\x15]{1,125}\x15", re.DOTALL)


class SentencePieceEngine(Engine):
    """The library knows nothing of special strings in text, so they are cut out first. A dummy prefix goes only before
    the first ordinary text, and a space beside a special token is kept even by a model that strips its input.
    """

    kind = "sentencepiece"
    file_name = "tokenizer.model"
    file_suffix = ".model"
    conflated = SPACE

    def __init__(self, data: bytes) -> None:
        with library_errors("it is not a sound SentencePiece model"):
            self.library: Any = SentencePieceProcessor(model_proto=data)
            self._pieces: list[str] = self.library.id_to_piece(list(range(len(self.library))))
            user_defined = self._read_settings(data)
        ids = range(len(self._pieces))
        special = [id for id in ids if self.library.is_control(id) or self.library.is_unknown(id)]
        added = [AddedToken(self._pieces[id], id) for id in special]
        added += [AddedToken(self._pieces[id], id, special=False, normalized=True) for id in user_defined]
        super().__init__(data, vocabulary_size(self._pieces, ids), added)
        self._user_defined = frozenset(self.added.keys() - self.specials)
        self._has_bytes = self.library.is_byte(self.library.piece_to_id("<0x00>"))
        self.is_lossless = self._has_bytes and not self._charsmap and not self._strips
        self._variant = lru_cache(8)(self._build_variant)

    def _read_settings(self, data: bytes) -> set[int]:
        """Returns the ids of the user-defined pieces."""
        messages: dict[int, list[bytes]] = {}
        for number, value in proto.fields(data):
            messages.setdefault(number, []).append(value)
        trainer, normalizer, denormalizer = (
            dict(proto.fields(b"".join(messages.get(number, []))))
            for number in (proto.TRAINER, proto.NORMALIZER, proto.DENORMALIZER)
        )
        self._model_type = trainer.get(proto.MODEL_TYPE, proto.UNIGRAM)
        self._charsmap = normalizer.get(proto.CHARSMAP, b"")
        self._has_prefix = bool(normalizer.get(proto.DUMMY_PREFIX, True))
        self._strips = bool(normalizer.get(proto.REMOVE_EXTRA_WHITESPACE, True))
        self._is_suffixed = bool(trainer.get(proto.WHITESPACE_AS_SUFFIX))
        self._is_unusual = self._is_suffixed or bool(denormalizer.get(proto.CHARSMAP))
        mark = proto.written(proto.PIECE_TYPE, proto.USER_DEFINED)
        likely = ((id, piece) for id, piece in enumerate(messages[proto.PIECE]) if mark in piece)
        return {id for id, piece in likely if dict(proto.fields(piece)).get(proto.PIECE_TYPE) == proto.USER_DEFINED}

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return bool(_FIRST_PIECE.match(data))

    def stated_config(self) -> dict[str, Any]:
        ids = {role: getattr(self.library, f"{role}_id")() for role in ("bos", "eos", "pad", "unk")}
        return {f"{role}_token": self._pieces[id] for role, id in ids.items() if id >= 0}

    def export(self) -> dict[str, Any]:
        if self._is_unusual or self._model_type not in (proto.UNIGRAM, proto.BPE):
            raise NoExportError("tokenizers has no model like this SentencePiece one")
        scores = [self.library.get_score(id) for id in range(self.size)]
        unknown = self.library.unk_id()
        if self._model_type == proto.UNIGRAM:
            vocab = list(map(list, zip(self._pieces, scores, strict=True)))
            model = {"type": "Unigram", "unk_id": unknown, "vocab": vocab, "byte_fallback": self._has_bytes}
        else:
            by_score = sorted(range(self.size), key=lambda id: -scores[id])
            ordinary = [
                self._pieces[i] for i in by_score if self._pieces[i] not in self.added and not self.library.is_byte(i)
            ]
            options = {"unk_token": self._pieces[unknown], "fuse_unk": True, "byte_fallback": self._has_bytes}
            model = exporting.bpe(self.vocab, exporting.every_split(ordinary, ordinary), **options)
        charsmap = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(self._charsmap).decode()}
        steps = [
            *[charsmap] * bool(self._charsmap),
            *[exporting.replace("", Regex=rf"\A +|(?<![ {SPACE}])[ {SPACE}]+\z|(?<= ) +")] * self._strips,
            *[{"type": "Prepend", "prepend": SPACE}] * self._has_prefix,
            exporting.replace(SPACE, String=" "),
        ]
        strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
        decoders = [exporting.replace(" ", String=SPACE), {"type": "ByteFallback"}, {"type": "Fuse"}]
        return exporting.document(
            self,
            model,
            normalizer={"type": "Sequence", "normalizers": steps},
            decoder={"type": "Sequence", "decoders": decoders + [strip] * self._has_prefix},
        )

    def _build_variant(self, muted: Muted, has_prefix: bool) -> Any:
        # No text yields a control piece.
        changes = {self.added[token].id: proto.written(proto.PIECE_TYPE, proto.CONTROL) for token in muted}
        data = proto.with_changed_pieces(self.data, changes) if changes else self.data
        normalizer = proto.written(proto.NORMALIZER, proto.written(proto.DUMMY_PREFIX, int(has_prefix)))
        return SentencePieceProcessor(model_proto=data + normalizer)

    def _library_for(self, muted: Muted, has_prefix: bool) -> Any:
        pieces = muted & self._user_defined if self._user_defined else NOTHING
        return self._variant(pieces, has_prefix) if pieces or has_prefix != self._has_prefix else self.library

    def _spacing(self, segment: str, edges: Edges) -> tuple[bool, bool]:
        """Whether a segment gets the dummy space, and whether a stripped one has to be put back at its other end."""
        opens, closes = (self._strips and end.isspace() for end in (segment[:1], segment[-1:]))
        if self._is_suffixed:
            return closes if edges.before_token else self._has_prefix, opens and edges.after_token
        return opens if edges.after_text else self._has_prefix, closes and edges.before_token

    def _run(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, locates: bool) -> Ragged:
        def run_library(segments: list[str], has_prefix: bool) -> list[Array]:
            if not segments:
                return []
            threads = thread_count() if sum(map(len, segments)) > SMALLEST_SHARE // 8 else 1
            library, kind = self._library_for(muted, has_prefix), "offset_mapping" if locates else "numpy"
            results = library.encode(segments, return_type=kind, num_threads=threads)
            return list(map(self._located, results) if locates else results)

        def leaf(parts: Sequence[str], inner: Mapping[int, Edges]) -> Ragged:
            segments = list(map(well_formed, parts))
            spacings = {row: self._spacing(segments[row], beside) for row, beside in (inner or edges).items()}
            others = {row: segments[row] for row, (has_prefix, _) in spacings.items() if has_prefix != self._has_prefix}
            rows = run_library(["" if row in others else text for row, text in enumerate(segments)], self._has_prefix)
            for row, ids in zip(others, run_library(list(others.values()), not self._has_prefix), strict=True):
                rows[row] = ids
            for row in (row for row, (_, is_lost) in spacings.items() if is_lost and SPACE in self.vocab):
                at = 0 if self._is_suffixed else len(segments[row]) - 1
                space = (self.vocab[SPACE], at, at + 1, 1) if locates else self.vocab[SPACE]
                rows[row] = np.insert(rows[row], 0 if self._is_suffixed else len(rows[row]), space, axis=0)
            return Ragged.from_arrays(rows, 4 * locates)

        return around_cuts(texts, self.cutter(muted | self._user_defined).find_all(texts), leaf)

    def _located(self, found: dict[str, Any]) -> Array:
        table = np.empty((len(found["ids"]), 4), ID)
        table[:, TOKEN] = found["ids"]
        table[:, START : END + 1] = np.fromiter(chain.from_iterable(found["offsets"]), ID).reshape(-1, 2)
        is_byte, opens_word = self._traits[:, table[:, TOKEN]]
        # The library gives all but the last byte of a character no width.
        table[:, END] += is_byte & (table[:, START] == table[:, END])
        table[:, WORD] = np.roll(opens_word, 1) if self._is_suffixed else opens_word
        table[:1, WORD] = 1
        return table

    @cached_property
    def _traits(self) -> Array:
        """By id: whether the piece is a byte, and whether it holds the space between two words."""
        end = -1 if self._is_suffixed else 0
        return np.array([(self.library.is_byte(id), piece[end] == SPACE) for id, piece in enumerate(self._pieces)]).T

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged:
        return self._run(texts, edges, muted, locates=False)

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        return list(self._library_for(muted, self._has_prefix).encode(well_formed(text)))

    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged:
        return self._run(texts, edges, muted, locates=True)

    def _ordinary_tokens(self) -> dict[int, str]:
        return dict(enumerate(self._pieces))

    def _decoder(self) -> Decoder:
        if self._is_unusual:
            return ContextDecoder(self._decode_with_library, range(self.size))
        return TableDecoder(self._spelling, self._opening if self._has_prefix or self._strips else None)

    def _decode_with_library(self, ids: list[int]) -> str:
        # The library prints a string that is not one of its pieces as it is, so the marker gets specials through.
        pieces = [f"\0{piece}" if piece in self.specials else piece for piece in map(self._pieces.__getitem__, ids)]
        return str(self.library.decode_pieces(pieces)).replace("\0", "") if ids else ""

    def _spelling(self, id: int) -> bytes | None:
        if not 0 <= id < self.size:
            return None
        piece = self._pieces[id]
        if self.library.is_byte(id):
            return bytes.fromhex(piece[3:5])
        return (piece if piece in self.specials else piece.replace(SPACE, " ")).encode()

    def _opening(self, id: int) -> bytes | None:
        if self._pieces[id] in self.specials and not self.library.is_unknown(id):
            return None
        spelling = self._spelling(id)
        return spelling[1:] if spelling and self._pieces[id][0] == SPACE else spelling
