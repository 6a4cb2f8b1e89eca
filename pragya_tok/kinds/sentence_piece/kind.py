"""SentencePiece in the package."""

import base64
import re
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import sentencepiece

from pragya_tok.kernel.recipe import Recipe
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.editable import Editable, Entry, Merge, unigram_score
from pragya_tok.kinds.sentence_piece import model_proto as proto
from pragya_tok.kinds.sentence_piece.engine import SPACE, SentencePieceEngine
from pragya_tok.kinds.sentence_piece.recipe import recipe_of
from pragya_tok.runtime.added_tokens import AddedToken, Edges, Tokens
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.validation import Json, vocabulary_size

_BYTE_FALLBACK = 35
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7d][^\x15]{1,125}\x15", re.DOTALL)


class SentencePiece(Editable, SentencePieceEngine):
    file_suffix = ".model"
    requirement = "sentencepiece"
    conflated = SPACE

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return bool(_FIRST_PIECE.match(data))

    @property
    def is_lossless(self) -> bool:
        return self._has_bytes and not self.charsmap and not self.strips

    @property
    def _has_bytes(self) -> bool:
        return self.sp_model.is_byte(self.sp_model.piece_to_id("<0x00>"))

    def export(self) -> Json:
        if self._is_unusual or self.proto_type not in (proto.UNIGRAM, proto.BPE):
            raise NoExportError("tokenizers has no model like this SentencePiece one")
        normalizers: list[Json] = []
        decoders = [export_parts.replace(" ", String=SPACE), {"type": "ByteFallback"}, {"type": "Fuse"}]
        if self.charsmap:
            normalizers.append(
                {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(self.charsmap).decode()}
            )
        if self.strips:
            normalizers.append(export_parts.replace("", Regex=rf"\A +|(?<![ {SPACE}])[ {SPACE}]+\z|(?<= ) +"))
        if self.adds_prefix_space:
            normalizers.append({"type": "Prepend", "prepend": SPACE})
            decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        normalizers.append(export_parts.replace(SPACE, String=" "))
        model, stages = self._exported_model(), {}
        if kept_whole := self._user_defined - {token.content for token in self.exported_added()}:
            # A user-defined piece is cut out after normalising, and then looked up whole. So would `<0x41>` be, when
            # it is all the text beside such a piece, and its first character is therefore cut off.
            pieces = "|".join(map(_escaped, sorted(kept_whole, key=lambda piece: (-len(piece), piece))))
            steps = [export_parts.split(pieces), export_parts.split(r"\A<(?=0x\h\h>\z)")]
            stages["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
            model |= {"ignore_merges": True} if self.proto_type == proto.BPE else {}
        return export_parts.document(
            self,
            model,
            **stages,
            normalizer={"type": "Sequence", "normalizers": normalizers},
            decoder={"type": "Sequence", "decoders": decoders},
        )

    def _exported_model(self) -> Json:
        scores, unknown = [self.sp_model.get_score(id) for id in range(self.size)], self.sp_model.unk_id()
        if self.proto_type == proto.UNIGRAM:
            vocab = list(map(list, zip(self._pieces, scores, strict=True)))
            return {"type": "Unigram", "unk_id": unknown, "vocab": vocab, "byte_fallback": self._has_bytes}
        options = {"unk_token": self._pieces[unknown], "fuse_unk": True, "byte_fallback": self._has_bytes}
        return export_parts.bpe(self.vocab, self.merge_list(), **options)

    def recipe(self) -> Recipe:
        return recipe_of(self)

    def library_version(self) -> str:
        return sentencepiece.__version__

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        # A model that strips has rules of its own for the spaces beside a token, which the kernel lacks.
        return (
            self._run(texts, edges, as_text, False)
            if edges and self.strips
            else super()._encode(texts, edges, as_text, limit)
        )

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        return (
            self._run(texts, edges, as_text, True)
            if edges and self.strips
            else super()._offsets(texts, edges, as_text, words)
        )

    def _kernel_table(self, table: Ragged) -> Ragged:
        """To sentencepiece a token ends where the next one starts, and a word starts with each space."""
        rows, is_first = table.ids, np.zeros(len(table.ids) + 1, bool)
        is_first[table.offsets] = True
        rows[:, END] = np.where(is_first[1:], rows[:, END], np.roll(rows[:, START], -1))
        is_byte, opens_word = self._traits[:, rows[:, TOKEN]]
        rows[:, END] += is_byte & (rows[:, START] == rows[:, END])
        rows[:, WORD] |= opens_word
        return table

    def configured(self, config: Json) -> "SentencePiece":
        """The config's added tokens become pieces. An id of the model's own that the config names anew is renamed."""
        listed = listed_tokens(config)
        known = self.vocab.keys() | {token.content for token in listed}
        first = max([self.size, *(token.id + 1 for token in listed)])
        named = [token for token in named_tokens(config) if token not in known]
        new = [*listed, *(AddedToken(token, id) for id, token in enumerate(named, first))]
        return self.renumbered(self.vocab, [token for token in new if token.content not in self.vocab])

    def renumbered(self, ids: Mapping[str, int], added: Collection[AddedToken]) -> "SentencePiece":
        """The same model with its pieces at these `ids`, and some added tokens as further pieces."""
        if ids == self.vocab and not added:
            return self
        pieces = self._piece_messages()
        if lost := [piece for piece in self._pieces if piece not in ids and piece not in self.specials]:
            raise ValueError(f"its tokenizer class gives the piece {lost[0]!r} no id")
        by_id = {ids[text]: piece for text, piece in zip(self._pieces, pieces, strict=True) if text in ids}
        for token in added:
            if token.id in by_id and self._pieces[token.id] not in self.added:
                raise ValueError(f"the config gives {token.content!r} the id of the piece {self._pieces[token.id]!r}")
            text = token.content if token.special else token.content.replace(" ", SPACE)
            by_id[token.id] = _piece(text, proto.CONTROL if token.special else proto.USER_DEFINED)
        size = vocabulary_size([""], by_id)
        return SentencePiece(
            proto.with_pieces(
                self.data, (by_id.get(id) or _piece(f"<no_token_{id}>", proto.UNUSED) for id in range(size))
            )
        )

    def _piece_messages(self) -> list[bytes]:
        return [value for number, value in proto.proto_fields(self.data) if number == proto.PIECE]

    @property
    def unknown_id(self) -> int:
        return self.sp_model.unk_id()

    @cached_property
    def _inside_text(self) -> sentencepiece.SentencePieceProcessor:
        """The model as it treats the middle of a text: with no prefix, and no stripping."""
        plain = proto.switched_off(self.data, proto.DUMMY_PREFIX, proto.REMOVE_EXTRA_WHITESPACE)
        return sentencepiece.SentencePieceProcessor(model_proto=plain)

    def _words(self, text: str) -> list[str]:
        return [SPACE * self.adds_prefix_space + self._inside_text.normalize(text)]

    def parts(self, word: str) -> list[str]:
        return self._inside_text.encode(word.replace(SPACE, " "), out_type=str)

    def _by_score(self) -> list[int]:
        """The ordinary pieces, the best first."""
        ids = (id for id, piece in enumerate(self._pieces) if piece not in self.added and not self.sp_model.is_byte(id))
        return sorted(ids, key=lambda id: -self.sp_model.get_score(id))

    def merge_list(self) -> list[Merge]:
        ordinary = [self._pieces[id] for id in self._by_score()] if self.proto_type == proto.BPE else []
        return list(export_parts.every_split(ordinary, ordinary))

    def with_specials(self, renamed: Mapping[str, str], specials: Sequence[str]) -> "SentencePiece":
        if known := [text for text in specials if text.replace(" ", SPACE) in self.vocab]:
            raise ValueError(f"Cannot add {known[0]!r}: the model has that piece already.")
        added = [self.added[old]._replace(content=new) for old, new in renamed.items()]
        return self.renumbered(
            self.vocab, added + [AddedToken(text, id) for id, text in enumerate(specials, self.size)]
        )

    def with_entries(self, entries: Sequence[Entry]) -> "SentencePiece":
        scores = {piece: self.sp_model.get_score(id) for id, piece in enumerate(self._pieces)}
        lowest, new = min(scores.values()), self.ids_for(entries)
        if self.proto_type == proto.BPE:  # The best score merges first. Scores are singles, whose steps may exceed 1.
            step = max(1.0, -2 * float(np.spacing(np.float32(lowest))))
            given = {token: lowest - step * place for place, token in enumerate(new, 1)}
        else:
            given = {entry.token: unigram_score(entry, scores, lowest) for entry in entries}
        pieces = (proto.proto_field(proto.PIECE_TEXT, t.encode()) + _score(given[t]) for t in new)
        return SentencePiece(proto.with_pieces(self.data, [*self._piece_messages(), *pieces]))

    def restricted(self, new_ids: Mapping[int, int]) -> "SentencePiece":
        """Ties between scores are broken as the export breaks them. With pieces gone, it could no longer follow."""
        pieces, last = self._piece_messages(), np.float32(np.inf)
        for id in self._by_score() if self.proto_type == proto.BPE else ():
            if id in new_ids and len(self._pieces[id]) > 1:
                last = min(np.float32(self.sp_model.get_score(id)), np.nextafter(last, np.float32(-np.inf)))
                pieces[id] += _score(float(last)) if last != self.sp_model.get_score(id) else b""
        return SentencePiece(proto.with_pieces(self.data, (pieces[id] for id in new_ids)))


def bpe_model(pieces: Iterable[tuple[str, float, int]], adds_prefix_space: bool) -> SentencePiece:
    """A model with byte fallback that changes no text, from each piece's text, score and type."""
    trainer = proto.proto_field(proto.MODEL_TYPE, proto.BPE) + proto.proto_field(_BYTE_FALLBACK, 1)
    unused = (
        [proto.REMOVE_EXTRA_WHITESPACE] if adds_prefix_space else [proto.REMOVE_EXTRA_WHITESPACE, proto.DUMMY_PREFIX]
    )
    model = proto.switched_off(proto.proto_field(proto.TRAINER, trainer), *unused)
    return SentencePiece(proto.with_pieces(model, (_piece(text, kind) + _score(score) for text, score, kind in pieces)))


def _score(score: float) -> bytes:
    return b"\x15" + struct.pack("<f", score)


def _piece(text: str, piece_type: int) -> bytes:
    return proto.proto_field(proto.PIECE_TEXT, text.encode()) + proto.proto_field(proto.PIECE_TYPE, piece_type)


def _escaped(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)
