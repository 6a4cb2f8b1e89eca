"""SentencePiece in the package."""

import base64
import re
from collections.abc import Mapping

from pragya_tok.kinds import export_parts
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.sentence_piece import model_proto as proto
from pragya_tok.kinds.sentence_piece.engine import SPACE, SentencePieceEngine
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.validation import Json

_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7d][^\x15]{1,125}\x15", re.DOTALL)


class SentencePiece(Kind, SentencePieceEngine):
    file_suffix = ".model"
    requirement = "sentencepiece"
    conflated = SPACE

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return bool(_FIRST_PIECE.match(data))

    @property
    def is_lossless(self) -> bool:
        return self._has_bytes and not self._charsmap and not self._strips

    @property
    def _has_bytes(self) -> bool:
        return self.sp_model.is_byte(self.sp_model.piece_to_id("<0x00>"))

    def export(self) -> Json:
        if self._is_unusual or self._model_type not in (proto.UNIGRAM, proto.BPE):
            raise NoExportError("tokenizers has no model like this SentencePiece one")
        normalizers: list[Json] = []
        decoders = [export_parts.replace(" ", String=SPACE), {"type": "ByteFallback"}, {"type": "Fuse"}]
        if self._charsmap:
            normalizers.append(
                {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(self._charsmap).decode()}
            )
        if self._strips:
            normalizers.append(export_parts.replace("", Regex=rf"\A +|(?<![ {SPACE}])[ {SPACE}]+\z|(?<= ) +"))
        if self._has_prefix:
            normalizers.append({"type": "Prepend", "prepend": SPACE})
            decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        normalizers.append(export_parts.replace(SPACE, String=" "))
        return export_parts.document(
            self,
            self._exported_model(),
            normalizer={"type": "Sequence", "normalizers": normalizers},
            decoder={"type": "Sequence", "decoders": decoders},
        )

    def _exported_model(self) -> Json:
        scores, unknown = [self.sp_model.get_score(id) for id in range(self.size)], self.sp_model.unk_id()
        if self._model_type == proto.UNIGRAM:
            vocab = list(map(list, zip(self._pieces, scores, strict=True)))
            return {"type": "Unigram", "unk_id": unknown, "vocab": vocab, "byte_fallback": self._has_bytes}
        by_score = sorted(range(self.size), key=lambda id: -scores[id])
        pieces = (self._pieces[id] for id in by_score if not self.sp_model.is_byte(id))
        ordinary = [piece for piece in pieces if piece not in self.added]
        options = {"unk_token": self._pieces[unknown], "fuse_unk": True, "byte_fallback": self._has_bytes}
        return export_parts.bpe(self.vocab, export_parts.every_split(ordinary, ordinary), **options)

    def grown(self, renamed: Mapping[str, str], specials: list[str], tokens: list[str]) -> Kind:
        changes = {
            self.special_ids[old]: proto.proto_field(proto.PIECE_TEXT, new.encode()) for old, new in renamed.items()
        }
        data = proto.with_changed_pieces(self.data, changes)
        types = dict.fromkeys(specials, proto.CONTROL) | {
            text.replace(" ", SPACE): proto.USER_DEFINED for text in tokens
        }
        for piece, piece_type in types.items():
            if piece in self.vocab:
                raise ValueError(f"Cannot add {piece!r}: the model has that piece already.")
            entry = proto.proto_field(proto.PIECE_TEXT, piece.encode()) + proto.proto_field(
                proto.PIECE_TYPE, piece_type
            )
            data += proto.proto_field(proto.PIECE, entry)
        return SentencePiece(data)
