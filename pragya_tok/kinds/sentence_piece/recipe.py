"""Describe a SentencePiece model to the kernel."""

from collections.abc import Iterator

import numpy as np
import sentencepiece

from pragya_tok.kernel import tables
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.recipe import (
    Bpe,
    Collapse,
    Context,
    FindTokens,
    Normalize,
    Prepend,
    Recipe,
    Replace,
    Strip,
    TextStep,
    Unigram,
)
from pragya_tok.kinds.sentence_piece import model_proto as proto
from pragya_tok.kinds.sentence_piece.engine import SPACE, SentencePieceEngine
from pragya_tok.runtime.added_tokens import AddedToken

_UNKNOWN_PENALTY = np.float32(10)
_ESCAPE_WHITESPACES = 5


def recipe_of(engine: SentencePieceEngine) -> Recipe:
    if engine.is_suffixed or engine.proto_type not in (proto.BPE, proto.UNIGRAM):
        raise UnsupportedError("its model is neither BPE nor Unigram, or puts the space after each word")
    return Recipe(list(_steps(engine)), _model(engine), has_sentencepiece_rules=True)


def _for_library(tokens: dict[str, AddedToken]) -> dict[str, AddedToken]:
    return {text: token._replace(id=tables.RARE) for text, token in tokens.items()}


def _steps(engine: SentencePieceEngine) -> Iterator[TextStep]:
    specials = {name: token for name, token in engine.added.items() if token.special}
    user_defined = {name: token for name, token in engine.added.items() if not token.special}
    # A model that strips has rules of its own for the spaces beside a special token. User-defined pieces escape the
    # character map, and get a score of their own in Unigram, which changes from release to release.
    early = _for_library(specials) if engine.strips else specials
    escaping = {name: token for name, token in user_defined.items() if engine.charsmap or " " in name}
    yield FindTokens(early | _for_library(escaping))
    prefix = [Prepend(" ", tables.FIRST, has_width=False)] if engine.adds_prefix_space else []
    if not engine.strips:
        yield from prefix
    if engine.charsmap:
        plain = proto.switched_off(engine.data, proto.DUMMY_PREFIX, proto.REMOVE_EXTRA_WHITESPACE, _ESCAPE_WHITESPACES)
        normalize = sentencepiece.SentencePieceProcessor(model_proto=plain).normalize
        yield Normalize(normalize, Context.PREFIXES, engine.charsmap)
    if engine.strips:
        yield Strip(True, False, " ")
        yield Collapse(" ", stands_first=True)
        yield from prefix
    yield Replace(" ", SPACE)
    if engine.strips:
        yield Strip(False, True, SPACE)
    # The library also looks for these pieces before it writes SPACE. Where one found then overlaps one found now, it
    # gives the two the same offsets.
    openings = {name[0] for name in user_defined} - {SPACE}
    odd = {
        name: token
        for name, token in user_defined.items()
        if engine.proto_type != proto.BPE or (SPACE in name and not openings.isdisjoint(name))
    }
    yield FindTokens(user_defined | _for_library(odd), are_words=False)


def _model(engine: SentencePieceEngine) -> Bpe | Unigram:
    model, is_bpe = engine.sp_model, engine.proto_type == proto.BPE
    scores = [model.get_score(id) for id in range(engine.size)]
    byte_ids = [id for id in range(engine.size) if model.is_byte(id)]
    byte_ids.sort(key=engine.tokens.__getitem__)
    ordinary = {piece: id for id, piece in engine.tokens.items() if piece not in engine.added and not model.is_byte(id)}
    unused = {piece for piece, id in ordinary.items() if model.is_unused(id)}
    if not is_bpe:
        ids = {piece: id for piece, id in ordinary.items() if piece not in unused}
        lowest = np.float32(min(scores[id] for id in ids.values()))
        rounding = tables.STORED_SINGLE if sentencepiece.__version__ == "0.2.1" else tables.SINGLE
        return Unigram(ids, scores, model.unk_id(), float(lowest - _UNKNOWN_PENALTY), byte_ids, rounding)
    ids = ordinary | dict.fromkeys(unused, tables.RARE)
    merged = sorted((piece for piece in ordinary if len(piece) > 1), key=lambda piece: -scores[ordinary[piece]])
    characters = set("".join(ordinary)).union(piece for piece in engine.added if len(piece) == 1)
    return Bpe(
        byte_ids,
        [piece.encode() for piece in merged],
        [ids[piece] for piece in merged],
        [tables.ANY_SPLIT] * len(merged),
        alphabet={char: ids.get(char, tables.RARE) for char in sorted(characters)},
        unknown=model.unk_id(),
        fuses_unknowns=True,
        scores=[scores[ordinary[piece]] for piece in merged],
    )
