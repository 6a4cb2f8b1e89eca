"""Read and change the content of a `tokenizer.json`."""

from collections.abc import Mapping

from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.validation import Json


def is_own_text(token: str) -> bool:
    """Whether a byte-level model would reach this added token from the very text that the token stands for."""
    return len(token) > 1 and from_printable(token) == token.encode()


def merge_pairs(model: Json) -> list[tuple[str, str]]:
    """In order of priority. A pair that is listed twice counts where it stands last."""
    pairs = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]
    return [(pair[0], pair[1]) for pair in dict.fromkeys(reversed(pairs)) if len(pair) == 2][::-1]


def with_added(document: Json, added: Mapping[str, AddedToken]) -> Json:
    ordered = sorted(added.values(), key=lambda token: token.id)
    return document | {"added_tokens": [{"id": token.id, **token.flags()} for token in ordered]}


def with_stage_options(document: Json, config: Json) -> Json:
    """Apply the settings that stock tokenizers take from their config in place of the file's own."""
    changed = dict(document)
    prefix = config.get("add_prefix_space")
    if isinstance(prefix, bool) and (document.get("pre_tokenizer") or {}).get("type") == "ByteLevel":
        changed["pre_tokenizer"] = document["pre_tokenizer"] | {"add_prefix_space": prefix}
        if (document.get("post_processor") or {}).get("type") == "RobertaProcessing":
            changed["post_processor"] = document["post_processor"] | {"add_prefix_space": prefix}
    if (document.get("normalizer") or {}).get("type") == "BertNormalizer":
        names = {
            "do_lower_case": "lowercase",
            "strip_accents": "strip_accents",
            "tokenize_chinese_chars": "handle_chinese_chars",
        }
        changed["normalizer"] = document["normalizer"] | {names[key]: config[key] for key in names if key in config}
    return changed


def renamed_tokens(document: Json, added: Mapping[str, str], pieces: Mapping[str, str]) -> Json:
    """Rename some added tokens, and some of the model's pieces, keeping every id."""
    model = dict(document["model"])
    if isinstance(model["vocab"], dict):
        model["vocab"] = {pieces.get(token, token): id for token, id in model["vocab"].items()}
    else:
        model["vocab"] = [[pieces.get(token, token), score] for token, score in model["vocab"]]
    if model.get("unk_token"):
        model["unk_token"] = pieces.get(model["unk_token"], model["unk_token"])
    if "merges" in model:
        skip = len(model.get("continuing_subword_prefix") or "")
        model["merges"] = [(a, b) for a, b in merge_pairs(model) if pieces.keys().isdisjoint((a, b, a + b[skip:]))]
    tokens = [token | {"content": added.get(token["content"], token["content"])} for token in document["added_tokens"]]
    return document | {"model": model, "added_tokens": tokens}
