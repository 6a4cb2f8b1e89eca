"""The vocabulary with no file: four special tokens, then the 256 bytes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import pragya_engines_exporting_ceb4892e as exporting
from .pragya_engines_added_ceb4892e import AddedToken, Edges
from .pragya_engines_alphabet_ceb4892e import printable
from .pragya_engines_base_ceb4892e import Engine, Muted
from .pragya_engines_decoding_ceb4892e import Decoder, TableDecoder
from .pragya_engines_locating_ceb4892e import locate_bytes
from .pragya_ragged_ceb4892e import ID, Ragged, running_total
from .pragya_unicode_ceb4892e import to_utf8

SPECIALS = ("<pad>", "<bos>", "<eos>", "<sep>")
SPELLINGS = dict(enumerate([*map(str.encode, SPECIALS), *(bytes([byte]) for byte in range(256))]))
WORD_PATTERN = r"[ \t\r\n]*[^ \t\r\n]+|[ \t\r\n]+"


class ByteEngine(Engine):
    kind = "bytes"
    file_name = None
    is_lossless = True

    def __init__(self, data: bytes = b"") -> None:
        super().__init__(b"", len(SPELLINGS), (AddedToken(token, id) for id, token in enumerate(SPECIALS)))

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return False

    def stated_config(self) -> dict[str, Any]:
        return {"sep_token": "<sep>", "add_bos_token": True, "add_eos_token": True}

    def export(self) -> dict[str, Any]:
        splitter, model = exporting.split_into_bytes(WORD_PATTERN), exporting.bpe(self.vocab, [])
        return exporting.document(self, model, pre_tokenizer=splitter, decoder=exporting.byte_level())

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: printable(spelling) for id, spelling in SPELLINGS.items()}

    def _decoder(self) -> Decoder:
        return TableDecoder(SPELLINGS.get)

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged:
        return self._around_added(texts, muted, _encode_plain)

    def _plain_cut(self, text: str, start: int) -> int | None:
        return start if text[start : start + 1].isprintable() else None

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        return [byte + len(SPECIALS) for byte in to_utf8([text])[0]]

    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged:
        def locate_plain(texts: Sequence[str]) -> Ragged:
            encoded, pieces = _encode_plain(texts), None
            if words:
                ends = running_total(len(word.encode()) for text in texts for word in re.findall(WORD_PATTERN, text))
                pieces = np.stack([ends[:-1], ends[1:]], 1)
            return locate_bytes(texts, encoded, np.ones(len(encoded.ids), np.int64), pieces)

        return self._around_added(texts, muted, locate_plain)


def _encode_plain(texts: Sequence[str]) -> Ragged:
    parts = to_utf8(texts)
    ids = np.add(np.frombuffer(b"".join(parts), np.uint8), len(SPECIALS), dtype=ID)
    return Ragged(ids, running_total(map(len, parts)))
