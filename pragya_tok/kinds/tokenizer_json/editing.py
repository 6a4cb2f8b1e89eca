"""Read and change the content of a `tokenizer.json`."""

from collections.abc import Mapping

from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.byte_alphabet import from_printable
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json

TEKKEN_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def is_own_text(token: str) -> bool:
    """Whether a byte-level model would reach this added token from the very text that the token stands for."""
    return len(token) > 1 and from_printable(token) == token.encode()


def merge_pairs(model: Json) -> list[tuple[str, str]]:
    """In order of priority. A pair that is listed twice counts where it stands last."""
    merges = model["merges"]
    pairs = list(map(tuple, (merge.split(" ") for merge in merges) if merges and type(merges[0]) is str else merges))
    if len(set(pairs)) < len(pairs):
        pairs = list(dict.fromkeys(reversed(pairs)))[::-1]
    return [pair for pair in pairs if len(pair) == 2]


def with_added(document: Json, added: Mapping[str, AddedToken]) -> Json:
    ordered = sorted(added.values(), key=lambda token: token.id)
    return document | {"added_tokens": [{"id": token.id, **token.flags()} for token in ordered]}


def adds_prefix_space(document: Json) -> bool:
    steps = [*steps_of(document.get("normalizer")), *steps_of(document.get("pre_tokenizer"))]
    return any(
        step.get("add_prefix_space", step.get("prepend_scheme", "never") != "never" or "prepend" in step)
        for step in steps
    )


def with_stage_options(document: Json, config: Json) -> Json:
    """Apply the settings that stock tokenizers take from their config in place of the file's own."""
    changed = dict(document)
    prefix = config.get("add_prefix_space")
    if isinstance(prefix, bool) and (document.get("pre_tokenizer") or {}).get("type") == "ByteLevel":
        changed["pre_tokenizer"] = document["pre_tokenizer"] | {"add_prefix_space": prefix}
        if (document.get("post_processor") or {}).get("type") == "RobertaProcessing":
            changed["post_processor"] = document["post_processor"] | {"add_prefix_space": prefix}
    elif isinstance(prefix, bool) and prefix != adds_prefix_space(document):
        changed |= {
            stage: _with_metaspace_prefix(document.get(stage), prefix) for stage in ("pre_tokenizer", "decoder")
        }
    pre_tokenizers = steps_of(document.get("pre_tokenizer"))
    if config.get("fix_mistral_regex") and pre_tokenizers and pre_tokenizers[0]["type"] == "Split":
        steps = [pre_tokenizers[0] | {"pattern": {"Regex": TEKKEN_PATTERN}}, *pre_tokenizers[1:]]
        changed["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    if (document.get("normalizer") or {}).get("type") == "BertNormalizer":
        names = {
            "do_lower_case": "lowercase",
            "strip_accents": "strip_accents",
            "tokenize_chinese_chars": "handle_chinese_chars",
        }
        changed["normalizer"] = document["normalizer"] | {names[key]: config[key] for key in names if key in config}
    return changed


def _with_metaspace_prefix(stage: Json | None, prefix: bool) -> Json | None:
    if stage and stage["type"] == "Metaspace":
        kept = {key: value for key, value in stage.items() if key != "add_prefix_space"}
        return kept | {"prepend_scheme": "always" if prefix else "never"}
    lists = {key: steps for key, steps in (stage or {}).items() if isinstance(steps, list)}
    return stage and stage | {key: [_with_metaspace_prefix(s, prefix) for s in steps] for key, steps in lists.items()}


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
