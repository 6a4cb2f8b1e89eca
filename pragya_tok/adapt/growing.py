"""Make a larger vocabulary from another, keeping every id."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.kinds.base import unreachable_token
from pragya_tok.runtime.validation import check_token_strings

RESERVED = re.compile(r"<\|reserved_(special_token_)?\d+\|>|<SPECIAL_\d+>")


class Growth(NamedTuple):
    tokenizer: Tokenizer
    ids: dict[str, int]  # of each string that was added


def grown(tok: Tokenizer, specials: Iterable[str] = (), tokens: Iterable[str] = ()) -> Growth:
    """What the vocabulary already has is passed over. Special tokens take reserved slots before new ids."""
    old = tok.engine
    specials, tokens = list(dict.fromkeys(specials)), list(dict.fromkeys(tokens))
    check_token_strings([*specials, *tokens])
    if both := set(specials).intersection(tokens):
        raise ValueError(f"Cannot add {min(both)!r} as both a special and an ordinary token.")
    specials = [token for token in specials if token not in old.specials]
    tokens = [text for text in tokens if not _is_one_token(tok, text)]
    if not specials and not tokens:
        return Growth(tok, {})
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
    engine = old.grown(replaced, specials[len(replaced) :], tokens)

    ids = {token: engine.special_ids[token] for token in specials}
    for text in tokens:
        new = [id for id in engine.encode_one(text, engine.specials) if id >= old.size]
        if len(new) != 1:
            raise unreachable_token(text)
        ids[text] = new[0]
    return Growth(Tokenizer(engine, tok.settings), ids)


def _is_one_token(tok: Tokenizer, text: str) -> bool:
    ids = tok.engine.encode_one(text)
    return len(ids) == 1 and (ids[0] not in tok.skipped_ids or text in tok.engine.added)
