"""Add entries to the model of a `tokenizer.json`, take them out, and replace its pattern."""

from collections.abc import Mapping, Sequence

from pragya_tok.kinds import export_parts
from pragya_tok.kinds.editable import Entry, Merge, unigram_score
from pragya_tok.kinds.tokenizer_json.editing import merge_pairs
from pragya_tok.kinds.tokenizer_json.recipe import GPT2_PATTERN
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.validation import Json


def grown_model(model: Json, added: Mapping[str, int], entries: Sequence[Entry], ids: Mapping[str, int]) -> Json:
    """The `added` tokens go into the model too, or `tokenizers` would number them after the new entries."""
    if isinstance(model["vocab"], dict):
        vocab = dict(sorted({**model["vocab"], **added, **ids}.items(), key=lambda item: item[1]))
        if "merges" not in model:
            return model | {"vocab": vocab}
        return model | {
            "vocab": vocab,
            "merges": merge_pairs(model) + [entry.parts for entry in entries if entry.parts],
        }
    scores = dict(model["vocab"])
    lowest = min(scores.values())
    outside = [[token, lowest] for token in added if token not in scores]
    new = [[entry.token, unigram_score(entry, scores, lowest)] for entry in entries]
    return model | {"vocab": [*model["vocab"], *outside, *new]}


def restricted_model(model: Json, new_ids: Mapping[int, int], merges: list[Merge]) -> Json:
    if isinstance(model["vocab"], dict):
        vocab = {token: new_ids[id] for token, id in model["vocab"].items() if id in new_ids}
        return model | {"vocab": vocab} | ({"merges": merges} if "merges" in model else {})
    rows = [row for id, row in enumerate(model["vocab"]) if id in new_ids]
    return model | {"vocab": rows, "unk_id": new_ids.get(model.get("unk_id", -1))}


def cutting_steps(pre_tokenizer: Json | None) -> list[Json]:
    """Its steps, with the pattern that `ByteLevel` has built in as a step of its own."""
    steps = []
    for step in steps_of(pre_tokenizer):
        if step["type"] == "ByteLevel" and step.get("use_regex", True) and not step["add_prefix_space"]:
            steps.append(export_parts.split(GPT2_PATTERN))
            step = step | {"use_regex": False}
        steps.append(step)
    return steps


def word_step(steps: list[Json]) -> Json | None:
    """In a byte-level model, the split that finds words: the last one before the text becomes bytes."""
    kinds = [step["type"] for step in steps]
    before = steps[: kinds.index("ByteLevel")] if "ByteLevel" in kinds else []
    return next((step for step in reversed(before) if "Regex" in step.get("pattern", ())), None)
