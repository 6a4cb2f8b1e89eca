"""Make a larger vocabulary from another, keeping every id."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pragya_tok.core.tokenizer import Tokenizer
from pragya_tok.engines import model_proto as proto
from pragya_tok.engines.added import AddedToken
from pragya_tok.engines.base import Engine
from pragya_tok.engines.json_editing import renamed, with_added
from pragya_tok.engines.ranks import SINGLE_BYTES, RankEngine, rank_file
from pragya_tok.engines.raw_bytes import SPECIALS, WORD_PATTERN
from pragya_tok.engines.sentence_piece import SPACE, SentencePieceEngine
from pragya_tok.engines.tokenizer_json import JsonEngine
from pragya_tok.engines.validation import check_spellings, parse_json
from pragya_tok.engines.word_bpe import WordBpeEngine
from pragya_tok.engines.word_merges import END_OF_WORD

RESERVED = re.compile(r"<\|reserved_(special_token_)?\d+\|>|<SPECIAL_\d+>")


class Growth(NamedTuple):
    tokenizer: Tokenizer
    ids: dict[str, int]  # of each string that was added


def grown(tok: Tokenizer, specials: Iterable[str] = (), tokens: Iterable[str] = ()) -> Growth:
    """What the vocabulary already has is passed over. Special tokens take reserved slots before new ids."""
    old = tok.engine
    specials, tokens = list(dict.fromkeys(specials)), list(dict.fromkeys(tokens))
    check_spellings([*specials, *tokens])
    if both := set(specials).intersection(tokens):
        raise ValueError(f"Cannot add {min(both)!r} as both a special and an ordinary token.")
    specials = [token for token in specials if token not in old.specials]
    tokens = [text for text in tokens if not _is_one_token(tok, text)]
    for token in specials:
        if old.id_of(token) is not None:
            raise ValueError(
                f"Cannot add {token!r} as a special token: an ordinary token is spelled so. Choose another."
            )
    in_use = f"{tok.settings.chat_template} {list(tok.settings.roles.values())}"
    free = [
        t
        for t, id in old.special_ids.items()
        if RESERVED.fullmatch(t) and t not in in_use and id not in tok.settings.framing.ids
    ]
    replaced = dict(zip(free, specials, strict=False))
    engine = _grow(old, replaced, specials[len(replaced) :], tokens)

    ids = {token: engine.special_ids[token] for token in specials}
    for text in tokens:
        new = [id for id in engine.encode_one(text, engine.specials) if id >= old.size]
        if len(new) != 1:
            raise _unreachable(text)
        ids[text] = new[0]
    return Growth(Tokenizer(engine, tok.settings), ids)


def _is_one_token(tok: Tokenizer, text: str) -> bool:
    ids = tok.engine.encode_one(text)
    return len(ids) == 1 and (ids[0] not in tok.skipped_ids or text in tok.engine.added)


def _unreachable(text: str) -> ValueError:
    return ValueError(
        f"Cannot add {text!r}: the pattern splits it, so encoding could never produce it. "
        "Add its parts, or add it with --special."
    )


def _grow(old: Any, replaced: Mapping[str, str], specials: list[str], tokens: list[str]) -> Engine:
    growers = {"tokenizer.json": _grow_json, "word-bpe": _grow_words, "sentencepiece": _grow_sentencepiece}
    if old.kind == "bytes":  # It has no file to grow, so it becomes the rank file with the same ids.
        ranks = {token: byte + len(SPECIALS) for token, byte in SINGLE_BYTES.items()}
        old = RankEngine(rank_file("bytes", WORD_PATTERN, ranks, old.special_ids))
    return growers.get(old.kind, _grow_ranks)(old, replaced, specials, tokens)


def _grow_ranks(old: Any, replaced: Mapping[str, str], specials: list[str], tokens: list[str]) -> Engine:
    """A piece that is a token is taken whole, so no merge has to reach a new one."""
    special_ids = {replaced.get(token, token): id for token, id in old.special_ids.items()}
    special_ids |= {token: id for id, token in enumerate(specials, old.size)}
    ranks = old.ranks | {text.encode(): id for id, text in enumerate(tokens, old.size + len(specials))}
    for text in tokens:
        if old.pieces(text).tolist() != [[0, len(text.encode())]]:
            raise _unreachable(text)
    return RankEngine(rank_file(old.name, old.pattern, ranks, special_ids))


def _grow_json(old: Any, replaced: Mapping[str, str], specials: list[str], tokens: list[str]) -> Engine:
    """New tokens are added tokens, as in transformers."""
    for text in tokens:
        if old.library.pre_tokenizer and len(old.library.pre_tokenizer.pre_tokenize_str(text)) > 1:
            raise _unreachable(text)
    added = {
        replaced.get(name, name): token._replace(content=replaced.get(name, name)) for name, token in old.added.items()
    }
    for id, token in enumerate([*specials, *tokens], old.size):
        added[token] = AddedToken(token, id, special=token in specials, normalized=token not in specials)
    document = with_added(renamed(old.export(), {}, replaced), added)
    if isinstance(vocab := document["model"]["vocab"], dict) and len(old.tokens) < old.size:
        vocab |= {token.content: token.id for token in added.values()}  # or `tokenizers` would close the gaps
    engine = JsonEngine(json.dumps(document).encode())
    if moved := [name for name, token in added.items() if engine.added[name].id != token.id]:
        raise ValueError(f"Cannot add {moved[0]!r}: a piece of the vocabulary is spelled so. Choose another.")
    return engine


def _grow_words(old: Any, replaced: Mapping[str, str], specials: list[str], tokens: list[str]) -> Engine:
    """A word is built up by new merges, and each step on the way gets an id too."""
    document = parse_json(old.data)
    vocab = {replaced.get(token, token): id for token, id in document["vocab"].items()}
    document |= {"vocab": vocab, "special_tokens": [replaced.get(t, t) for t in document["special_tokens"]] + specials}

    def include(names: Iterable[str]) -> None:
        for name in names:
            vocab.setdefault(name, old.size + len(vocab) - len(old.vocab))

    include(specials)
    for text in tokens:
        if len(text.split()) != 1:
            raise _unreachable(text)
        made, *rest = WordBpeEngine(json.dumps(document).encode()).merges.apply([*text.strip(), END_OF_WORD])
        include([made, *rest])
        for part in rest:
            document["merges"].append([made, part])
            include([made := made + part])
    return WordBpeEngine(json.dumps(document, ensure_ascii=False).encode())


def _grow_sentencepiece(old: Any, replaced: Mapping[str, str], specials: list[str], tokens: list[str]) -> Engine:
    data = proto.with_changed_pieces(
        old.data, {old.special_ids[name]: proto.written(proto.SPELLING, new.encode()) for name, new in replaced.items()}
    )
    kinds = dict.fromkeys(specials, proto.CONTROL) | {text.replace(" ", SPACE): proto.USER_DEFINED for text in tokens}
    for piece, kind in kinds.items():
        if piece in old.vocab:
            raise ValueError(f"Cannot add {piece!r}: the model has that piece already.")
        data += proto.written(
            proto.PIECE, proto.written(proto.SPELLING, piece.encode()) + proto.written(proto.PIECE_TYPE, kind)
        )
    return SentencePieceEngine(data)
