"""The post-processor of a `tokenizer.json`, which is where that format keeps its framing."""

import json
from collections.abc import Mapping

import tokenizers

from pragya_tok.runtime.framing import TEXT_NAMES, Framing, Part
from pragya_tok.runtime.tokenizers_versions import library_of
from pragya_tok.runtime.validation import MAX_ID, Json


def steps_of(stage: Json | None) -> list[Json]:
    """A normalizer, pre-tokenizer, post-processor or decoder as a flat list."""
    if stage and stage.get("type") == "Sequence":
        inner: list[Json] = next((value for value in stage.values() if isinstance(value, list)), [])
        return [step for part in inner for step in steps_of(part)]
    return [stage] if stage else []


def framing_of(document: Json) -> Framing:
    """What the post-processor does, found by running it on two stand-in tokens."""
    stand_ins = {"A": MAX_ID + 1, "B": MAX_ID + 2}
    model = {"type": "WordLevel", "vocab": stand_ins, "unk_token": "A"}
    probe = library_of(json.dumps({"version": "1.0", "model": model, "post_processor": document.get("post_processor")}))

    def parts(encoding: tokenizers.Encoding) -> list[list[str | int]]:
        names = {id: name for name, id in stand_ins.items()}
        return [[names.get(id, id), kind] for id, kind in zip(encoding.ids, encoding.type_ids, strict=True)]

    single, pair = (parts(probe.encode_batch([sample])[0]) for sample in ("A", ("A", "B")))
    return Framing.from_json({"single": single, "pair": pair})


def offset_trimming(document: Json) -> Json | None:
    """The post-processing step that takes spaces out of offsets."""
    return next((step for step in steps_of(document.get("post_processor")) if step.get("trim_offsets")), None)


def with_framing(document: Json, framing: Framing, tokens: Mapping[int, str]) -> Json:
    def piece(part: Part) -> Json:
        name = TEXT_NAMES.get(part.source)
        return {"Sequence" if name else "SpecialToken": {"id": name or tokens[part.source], "type_id": part.type_id}}

    processor: Json = {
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
