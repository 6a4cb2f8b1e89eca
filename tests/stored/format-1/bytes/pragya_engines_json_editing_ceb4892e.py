"""Read and change the content of a `tokenizer.json`."""

from collections.abc import Mapping
from typing import Any

from tokenizers import Encoding, Tokenizer, models

from .pragya_engines_added_ceb4892e import AddedToken
from .pragya_engines_framing_ceb4892e import FIRST, SECOND, Framing, Part


def steps_of(stage: dict[str, Any] | None) -> list[dict[str, Any]]:
    """A normalizer, pre-tokenizer, post-processor or decoder as a flat list."""
    if stage and stage.get("type") == "Sequence":
        inner = next((value for value in stage.values() if isinstance(value, list)), [])
        return [step for part in inner for step in steps_of(part)]
    return [stage] if stage else []


def merge_pairs(model: dict[str, Any]) -> list[tuple[str, str]]:
    """In order of priority. A pair that is listed twice counts where it stands last."""
    pairs = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]
    return [(pair[0], pair[1]) for pair in dict.fromkeys(reversed(pairs)) if len(pair) == 2][::-1]


def framing_of(library: Tokenizer) -> Framing:
    """What the post-processor does, found by running it."""
    stand_ins = {"A": 0xFFFFFFF0, "B": 0xFFFFFFF1}
    probe = Tokenizer(models.WordLevel(stand_ins))
    probe.post_processor = library.post_processor

    def parts(encoding: Encoding) -> list[list[Any]]:
        names = {id: name for name, id in stand_ins.items()}
        return [[names.get(id, id), kind] for id, kind in zip(encoding.ids, encoding.type_ids, strict=True)]

    return Framing.from_json({"single": parts(probe.encode("A")), "pair": parts(probe.encode("A", "B"))})


def offset_trimming(document: Mapping[str, Any]) -> dict[str, Any] | None:
    """The post-processing step that takes spaces out of offsets."""
    return next((step for step in steps_of(document.get("post_processor")) if step.get("trim_offsets")), None)


def with_framing(document: dict[str, Any], framing: Framing, tokens: Mapping[int, str]) -> dict[str, Any]:
    def piece(part: Part) -> dict[str, Any]:
        name = {FIRST: "A", SECOND: "B"}.get(part.source)
        return {"Sequence" if name else "SpecialToken": {"id": name or tokens[part.source], "type_id": part.type_id}}

    processor = {
        "type": "TemplateProcessing",
        "single": list(map(piece, framing.single)),
        "pair": list(map(piece, framing.pair)),
        "special_tokens": {
            tokens[id]: {"id": tokens[id], "ids": [id], "tokens": [tokens[id]]} for id in sorted(framing.ids)
        },
    }
    if step := offset_trimming(document):
        trimming = {"type": "ByteLevel", "trim_offsets": True, "add_prefix_space": step.get("add_prefix_space", True)}
        processor = {"type": "Sequence", "processors": [trimming, processor]}
    return document | {"post_processor": processor}


def with_added(document: dict[str, Any], added: Mapping[str, AddedToken]) -> dict[str, Any]:
    ordered = sorted(added.values(), key=lambda token: token.id)
    return document | {"added_tokens": [{"id": token.id, **token.flags()} for token in ordered]}


def with_options(document: dict[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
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


def renamed(document: dict[str, Any], added: Mapping[str, str], pieces: Mapping[str, str]) -> dict[str, Any]:
    """Respell some added tokens, and some of the model's pieces, keeping every id."""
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
