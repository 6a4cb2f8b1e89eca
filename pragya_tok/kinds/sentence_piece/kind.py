"""SentencePiece in the package."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import sentencepiece

from pragya_tok.kernel.recipe import Recipe
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.sentence_piece import model_proto as proto
from pragya_tok.kinds.sentence_piece.engine import SPACE, SentencePieceEngine
from pragya_tok.kinds.sentence_piece.recipe import recipe_of
from pragya_tok.runtime.added_tokens import AddedToken, Edges, Tokens
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.offsets import END, START, TOKEN, WORD
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.validation import Json, vocabulary_size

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
        by_score = sorted(range(self.size), key=lambda id: -scores[id])
        pieces = (self._pieces[id] for id in by_score if not self.sp_model.is_byte(id))
        ordinary = [piece for piece in pieces if piece not in self.added]
        options = {"unk_token": self._pieces[unknown], "fuse_unk": True, "byte_fallback": self._has_bytes}
        return export_parts.bpe(self.vocab, export_parts.every_split(ordinary, ordinary), **options)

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
        pieces = [value for number, value in proto.proto_fields(self.data) if number == proto.PIECE]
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

    def grown(self, renamed: Mapping[str, str], specials: list[str], tokens: list[str]) -> Kind:
        if known := [text for text in (*specials, *tokens) if text.replace(" ", SPACE) in self.vocab]:
            raise ValueError(f"Cannot add {known[0]!r}: the model has that piece already.")
        added = [self.added[old]._replace(content=new) for old, new in renamed.items()]
        added += [AddedToken(text, id, text in specials) for id, text in enumerate([*specials, *tokens], self.size)]
        return self.renumbered(self.vocab, added)


def _piece(text: str, piece_type: int) -> bytes:
    return proto.proto_field(proto.PIECE_TEXT, text.encode()) + proto.proto_field(proto.PIECE_TYPE, piece_type)


def _escaped(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)
