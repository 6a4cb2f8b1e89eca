"""Make a larger vocabulary from another, keeping every id."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.kinds.editable import Editable, Entry, Merge, earliest_merge
from pragya_tok.runtime.validation import check_token_strings

RESERVED = re.compile(r"<\|reserved_(special_token_)?\d+\|>|<SPECIAL_\d+>")
IS_SPLIT, IS_NOT_MADE = "the pattern splits them", "encoding would never produce them"
# A token has to come out behind at least one of these. A model may put a space of its own before a text.
_CONTEXTS = ("", "\n", "0", "(")


class Growth(NamedTuple):
    tokenizer: Tokenizer
    ids: dict[str, int]  # of each string that was asked for and is now a token
    refused: dict[str, str]  # why each of the others is not


def grown(tok: Tokenizer, specials: Iterable[str] = (), tokens: Iterable[str] = ()) -> Growth:
    """What the vocabulary already has is passed over. Special tokens take reserved slots before new ids."""
    specials, tokens = list(dict.fromkeys(specials)), list(dict.fromkeys(tokens))
    check_token_strings([*specials, *tokens])
    if both := set(specials).intersection(tokens):
        raise ValueError(f"Cannot add {min(both)!r} as both a special and an ordinary token.")
    if new := [token for token in specials if token not in tok.engine.specials]:
        tok = Tokenizer(_with_specials(tok, new), tok.settings)
    ids, refused = (
        {token: tok.engine.added[token].id for token in (*specials, *tokens) if token in tok.engine.added},
        {},
    )
    if tokens := [text for text in tokens if text not in ids]:
        old = tok.engine.editable()
        cut = {text: old.spelled(text) for text in tokens}
        refused = {text: IS_SPLIT if words else IS_NOT_MADE for text, words in cut.items() if len(words) != 1}
        words = {text: words[0] for text, words in cut.items() if text not in refused}
        engine = _with_words(old, words)
        # Without the tokens that fail, the others may be reached in another way, so all are tried again.
        while failed := [text for text, word in words.items() if not _is_produced(engine, text, word)]:
            refused |= dict.fromkeys(failed, IS_NOT_MADE)
            engine = _with_words(old, words := {text: word for text, word in words.items() if text not in refused})
        ids |= {text: engine.vocab[word] for text, word in words.items()}
        tok = tok if engine is old else Tokenizer(engine, tok.settings)
    return Growth(tok, ids, refused)


def _with_specials(tok: Tokenizer, specials: Sequence[str]) -> Editable:
    old = tok.engine
    if taken := [token for token in specials if old.id_of(token) is not None]:
        raise ValueError(
            f"Cannot add {taken[0]!r} as a special token: an ordinary token is spelled so. Choose another."
        )
    in_use = f"{tok.settings.chat_template} {list(tok.settings.roles.values())}"
    free = [
        token
        for token, id in old.special_ids.items()
        if RESERVED.fullmatch(token) and token not in in_use and id not in tok.settings.framing.ids
    ]
    replaced = dict(zip(free, specials, strict=False))
    return old.editable().with_specials(replaced, specials[len(replaced) :])


def _with_words(engine: Editable, by_text: dict[str, str]) -> Editable:
    words = [word for word in dict.fromkeys(by_text.values()) if word not in engine.added]
    if engine.model_type != "BPE":
        entries = [Entry(word, engine.parts(word)) for word in words if word not in engine.vocab]
        return engine.with_entries(entries) if entries else engine

    characters = dict.fromkeys("".join(word.removesuffix(engine.end_suffix) for word in words))
    if missing := [Entry(character) for character in characters if character not in engine.vocab]:
        engine = engine.with_entries(missing)
    split = [parts for parts in map(engine.parts, words) if len(parts) > 1 and _are_ordinary(engine, parts)]
    return engine.with_entries(_steps_towards(engine, split)) if split else engine


def _steps_towards(engine: Editable, words: list[list[str]]) -> list[Entry]:
    """Merges that make one token of each word's parts. They go from its start, and so catch few other words."""
    ranks: dict[Merge, int] = {}
    for parts in words:
        while len(parts) > 1:
            at = earliest_merge(parts, ranks) or 0
            ranks.setdefault((parts[at], parts[at + 1]), len(ranks))
            parts[at : at + 2] = [engine.joined(parts[at], parts[at + 1])]
    return [Entry(token, pair) for pair in ranks if (token := engine.joined(*pair)) not in engine.added]


def _are_ordinary(engine: Editable, parts: list[str]) -> bool:
    return all(part in engine.vocab and part not in engine.added for part in parts)


def _is_produced(engine: Editable, text: str, word: str) -> bool:
    probes = [text.removeprefix(" "), *(context + text.removeprefix(engine.inner_prefix) for context in _CONTEXTS)]
    is_ordinary = word in engine.vocab and word not in engine.specials
    return is_ordinary and any(engine.vocab[word] in engine.encode_one(probe) for probe in probes)
