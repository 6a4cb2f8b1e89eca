"""Turn a byte-level BPE `tokenizer.json` into a rank file with the same ids."""

import json
from typing import NoReturn

import tokenizers

from pragya_tok.formats.export import disagreement
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.cutting.translation import translate
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.export_parts import every_split
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.ranks import RUST, SINGLE_BYTES, Ranks, rank_file, special_tokens
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.kinds.tokenizer_json.recipe import GPT2_PATTERN
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json


def _refuse(cause: str) -> NoReturn:
    raise ValueError(f"A rank file would give other ids: {cause}. Convert without --to pragya to keep them.")


def to_ranks(source: Kind) -> Ranks:
    if isinstance(source, Ranks):
        return source
    if not isinstance(source, TokenizerJson) or (found := _one_pattern(document := source.export())) is None:
        _refuse("this is not byte-level BPE behind one pattern")
    if document.get("normalizer") or source.adds_prefix_space:
        _refuse("it changes the text before encoding it")
    for token in source.added.values():
        if not token.special or token.lstrip or token.rstrip or token.single_word:
            _refuse(f"its added token {token.content!r} is not a plain special token")
    vocab = {token: id for token, id in document["model"]["vocab"].items() if token not in source.added}
    ranks = {from_printable(token) or b"": id for token, id in vocab.items()}
    if b"" in ranks or not ranks.keys() >= SINGLE_BYTES.keys():
        _refuse("it lacks some single bytes, or has tokens that are not bytes")
    _check_merges(document["model"], vocab)
    try:
        pattern, drops_gaps = found
        if not (drops_gaps or compile_pattern(pattern, ONIGURUMA).covers_all_text):
            raise UnsupportedError("text between its matches makes pieces too")
        pattern = translate(pattern, ONIGURUMA, RUST)
    except UnsupportedError as error:
        _refuse(f"nothing shows that tiktoken reads its pattern alike, as {error}")
    engine = Ranks(rank_file("converted", pattern, ranks, special_tokens(source.special_ids)))
    if difference := disagreement(engine, json.dumps(document)):
        _refuse(difference)
    return engine


def _one_pattern(document: Json) -> tuple[str, bool] | None:
    """The pre-tokenizer as a pattern, and whether it drops the text between matches."""
    model = document["model"]
    if "merges" not in model or any(map(model.get, ("dropout", "continuing_subword_prefix", "end_of_word_suffix"))):
        return None
    match [{"use_regex": True, **step} for step in steps_of(document.get("pre_tokenizer"))]:
        case [{"type": "ByteLevel", "use_regex": True}]:
            return GPT2_PATTERN, False
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert},
            {"type": "ByteLevel", "use_regex": False},
        ] if behavior == "Isolated" or (behavior == "Removed" and invert):
            return pattern, behavior == "Removed"
    return None


def _check_merges(model: Json, vocab: dict[str, int]) -> None:
    """A rank file merges in id order, by any split, and takes a piece that is a token whole."""
    merges = merge_pairs(model)
    made = [vocab.get(left + right, -1) for left, right in merges]
    if made != sorted(made) or -1 in made:
        _refuse("its ids are not in the order of its merges")
    merging = tokenizers.models.BPE(model["vocab"], merges)
    unreached = [token for token in vocab if len(merging.tokenize(token)) > 1]
    if unreached and not (model.get("ignore_merges") and set(merges).issuperset(every_split(unreached, vocab))):
        _refuse(f"its merges never make the token {unreached[0]!r}")
