"""The vocabulary with no file: four special tokens, then the 256 bytes."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pragya_tok.kinds import export_parts
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.ranks import SINGLE_BYTES, Ranks, rank_file
from pragya_tok.runtime.added_tokens import AddedToken, Tokens
from pragya_tok.runtime.byte_alphabet import printable
from pragya_tok.runtime.decoding import Decoder, TableDecoder
from pragya_tok.runtime.engine import SegmentEngine
from pragya_tok.runtime.offsets import byte_level_table
from pragya_tok.runtime.ragged import ID, Ragged, running_total
from pragya_tok.runtime.unicode import to_utf8
from pragya_tok.runtime.validation import Json

SPECIALS = ("<pad>", "<bos>", "<eos>", "<sep>")
BYTES_BY_ID = dict(enumerate([*map(str.encode, SPECIALS), *(bytes([byte]) for byte in range(256))]))
WORD_PATTERN = r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+"


class ByteEngine(SegmentEngine):
    kind = "bytes"
    file_name = None

    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        return len(BYTES_BY_ID), (AddedToken(token, id) for id, token in enumerate(SPECIALS))

    def stated_config(self) -> Json:
        return {"sep_token": "<sep>", "add_bos_token": True, "add_eos_token": True}

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: printable(data) for id, data in BYTES_BY_ID.items()}

    def _decoder(self) -> Decoder:
        return TableDecoder(BYTES_BY_ID.get)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        return [byte + len(SPECIALS) for byte in to_utf8([text])[0]]

    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        parts = to_utf8(texts)
        ids = np.add(np.frombuffer(b"".join(parts), np.uint8), len(SPECIALS), dtype=ID)
        return Ragged(ids, running_total(map(len, parts)))

    def _plain_offsets(self, texts: Sequence[str], words: bool) -> Ragged:
        encoded, pieces = self._encode_plain(texts), None
        if words:
            ends = running_total(len(word.encode()) for text in texts for word in re.findall(WORD_PATTERN, text))
            pieces = np.stack([ends[:-1], ends[1:]], 1)
        return byte_level_table(texts, encoded, np.ones(len(encoded.ids), np.int64), pieces)


class RawBytes(Kind, ByteEngine):
    has_fast_interface = True
    is_lossless = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.switch.reason = "copying bytes has no need of it"

    def export(self) -> Json:
        splitter, model = export_parts.split_into_bytes(WORD_PATTERN), export_parts.bpe(self.vocab, [])
        return export_parts.document(self, model, pre_tokenizer=splitter, decoder=export_parts.byte_level())

    def editable(self) -> Ranks:
        """There is no file to change, so this becomes the rank file with the same ids."""
        ranks = {token: byte + len(SPECIALS) for token, byte in SINGLE_BYTES.items()}
        return Ranks(rank_file("bytes", WORD_PATTERN, ranks, self.added.values()))

    def safe_cut(self, text: str, start: int) -> int | None:
        return start if text[start : start + 1].isprintable() and "<" not in text[max(start - 8, 0) : start] else None
