"""Decode a `tokenizer.json`'s ids from a table wherever its decoder allows, which is many times faster."""

import re
from collections.abc import Callable, Container, Mapping

import tokenizers

from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.decoding import ContextDecoder, Decoder, TableDecoder, TokenBytes
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.tokenizers_versions import IS_COMPILED
from pragya_tok.runtime.validation import Json

# Under these steps a token's text depends only on whether it comes first.
_POSITIONAL_STEPS = {"Metaspace", "WordPiece", "Replace", "ByteFallback"}
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def byte_level_bytes(engine: Engine, pieces: Container[str]) -> TokenBytes:
    """Added tokens stand for their own text, but for ordinary ones that are among the model's `pieces`."""
    tokens, added = engine.tokens, engine.added.values()
    verbatim = {token.content for token in added if token.special or token.content not in pieces}

    def token_bytes(id: int) -> bytes | None:
        token = tokens.get(id)
        return None if token is None else (token not in verbatim and from_printable(token)) or token.encode()

    return token_bytes


def other_decoder(
    tokens: Mapping[int, str],
    library: tokenizers.Tokenizer,
    steps: list[Json],
    table_decoder: Callable[..., TableDecoder],
) -> Decoder:
    kinds = [step["type"] for step in steps]
    fused = kinds.index("Fuse") if "Fuse" in kinds else len(kinds)
    only_strips_start = all(
        step["type"] == "Strip" and step["start"] <= 1 and not step["stop"] for step in steps[fused + 1 :]
    )
    if IS_COMPILED or not (_POSITIONAL_STEPS.issuperset(kinds[:fused]) and only_strips_start):
        return ContextDecoder(library, tokens)
    join = library.decoder.decode if library.decoder else " ".join

    def bytes_after(before: list[str], id: int) -> bytes | None:
        token = tokens.get(id)
        if token is None:
            return None
        if "ByteFallback" in kinds and (byte := _BYTE_PIECE.fullmatch(token)) and int(byte[1], 16) >= 0x80:
            return bytes.fromhex(byte[1])
        return join([*before, token])[len(before) :].encode()

    return table_decoder(lambda id: bytes_after(["x"], id), lambda id: bytes_after([], id))
