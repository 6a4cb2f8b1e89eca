"""Decode a `tokenizer.json`'s ids from a table wherever its decoder allows, which is many times faster."""

import re
from typing import Any

from tokenizers import Tokenizer

from pragya_tok.engines.alphabet import from_printable
from pragya_tok.engines.base import Engine
from pragya_tok.engines.decoding import ContextDecoder, Decoder, TableDecoder

# Under these steps a token's text depends only on whether it comes first.
_POSITIONAL = {"Metaspace", "WordPiece", "Replace", "ByteFallback"}
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def decoder_for(engine: Engine, library: Tokenizer, steps: list[dict[str, Any]]) -> Decoder:
    tokens = engine.tokens
    kinds = [step["type"] for step in steps]
    if kinds == ["ByteLevel"]:
        added = engine.added.values()
        verbatim = {
            token.content for token in added if token.special or library.model.token_to_id(token.content) is None
        }

        def spell_bytes(id: int) -> bytes | None:
            token = tokens.get(id)
            return None if token is None else (token not in verbatim and from_printable(token)) or token.encode()

        return TableDecoder(spell_bytes, engine=engine)

    fused = kinds.index("Fuse") if "Fuse" in kinds else len(kinds)
    only_strips_start = all(
        step["type"] == "Strip" and step["start"] <= 1 and not step["stop"] for step in steps[fused + 1 :]
    )
    if not (_POSITIONAL.issuperset(kinds[:fused]) and only_strips_start):
        return ContextDecoder(lambda ids: library.decode(ids, skip_special_tokens=False), tokens)
    join = library.decoder.decode if library.decoder else " ".join

    def spell(id: int, before: list[str]) -> bytes | None:
        token = tokens.get(id)
        if token is None:
            return None
        if "ByteFallback" in kinds and (byte := _BYTE.fullmatch(token)) and int(byte[1], 16) >= 0x80:
            return bytes.fromhex(byte[1])
        return str(join([*before, token]))[len(before) :].encode()

    return TableDecoder(lambda id: spell(id, ["x"]), lambda id: spell(id, []))
