"""Describe the model of a `tokenizer.json` to the kernel."""

from collections.abc import Callable

from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.recipe import Bpe, Unigram, WordPiece
from pragya_tok.kernel.tables import NO_SPLIT, RARE
from pragya_tok.kinds.editable import BYTE_PIECES
from pragya_tok.kinds.tokenizer_json.editing import is_own_text, merge_pairs
from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.byte_alphabet import from_printable, printable
from pragya_tok.runtime.validation import Json

_UNKNOWN_PENALTY = 10.0


def model_recipe(model: Json, added: Tokens, is_byte_level: bool) -> Bpe | WordPiece | Unigram:
    """Whether the model may give an `added` token depends on the call, so the library decides."""
    if model["type"] == "BPE":
        return _bpe(model, frozenset(filter(is_own_text, added)) if is_byte_level else added, is_byte_level)
    if is_byte_level or model["type"] not in ("WordPiece", "Unigram"):
        raise UnsupportedError(f"its model is {'byte-level ' * is_byte_level}{model['type']}")
    if model["type"] == "WordPiece":
        ids = model["vocab"] | dict.fromkeys(added & model["vocab"].keys(), RARE)
        unknown, prefix = model["vocab"].get(model["unk_token"], RARE), model["continuing_subword_prefix"]
        return WordPiece(ids, unknown, prefix, min(model["max_input_chars_per_word"], 1 << 40))
    ids = {piece: id for id, (piece, _) in enumerate(model["vocab"])}
    scores, unknown = [score for _, score in model["vocab"]], model["unk_id"]
    if unknown is None or min(scores) >= _UNKNOWN_PENALTY:
        raise UnsupportedError("its Unigram model has no unknown token, or one that would beat its other tokens")
    byte_ids = [ids.get(piece, RARE) for piece in BYTE_PIECES] if model["byte_fallback"] else []
    ids |= dict.fromkeys((added & ids.keys()) | {model["vocab"][unknown][0]}, RARE)
    return Unigram(ids, scores, unknown, min(scores) - _UNKNOWN_PENALTY, byte_ids)


def _bpe(model: Json, guarded: Tokens, is_byte_level: bool) -> Bpe:
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model[option]:
            raise UnsupportedError(f"its BPE has the option {option}")
    pairs, vocab = merge_pairs(model), model["vocab"]
    ids = vocab | dict.fromkeys(_made_from(guarded & vocab.keys(), pairs), RARE)
    encode: Callable[[str], bytes | None] = from_printable if is_byte_level else str.encode
    made = [(left + right, len(left if is_byte_level else left.encode())) for left, right in pairs]
    if model["ignore_merges"]:
        merged = {token for token, _ in made}
        made += [(token, NO_SPLIT) for token in vocab if len(token) > 1 and token not in merged]
    rows = [(data, ids[token], at) for token, at in made if (data := encode(token))]
    tokens, token_ids, splits = zip(*rows, strict=True) if rows else ((), (), ())
    if is_byte_level:
        byte_ids = [ids.get(printable(bytes([byte])), RARE) for byte in range(256)]
        return Bpe(byte_ids, tokens, token_ids, splits, model["ignore_merges"])

    stand_ins = {model["unk_token"], *(BYTE_PIECES if model["byte_fallback"] else ())}
    alphabet = {token: id for token, id in ids.items() if len(token) == 1}
    if not alphabet or any(not stand_ins.isdisjoint(pair) for pair in pairs):
        raise UnsupportedError("its BPE has no single characters, or merges unknown ones")
    byte_ids = [vocab.get(piece, RARE) for piece in BYTE_PIECES] if model["byte_fallback"] else []
    unknown = vocab.get(model["unk_token"], RARE)
    return Bpe(byte_ids, tokens, token_ids, splits, model["ignore_merges"], alphabet, unknown, model["fuse_unk"])


def _made_from(parts: Tokens | set[str], pairs: list[tuple[str, str]]) -> set[str]:
    """These tokens, and all that merges make of them."""
    found, count = set(parts), 0
    while len(found) > count:
        count = len(found)
        found.update([left + right for left, right in pairs if left in found or right in found])
    return found
