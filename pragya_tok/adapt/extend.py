"""`pragya-tok extend`: a folder with a larger vocabulary and, if it holds a model, larger embeddings."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pragya_tok.adapt.growing import Growth, grown
from pragya_tok.adapt.resizing import write_grown
from pragya_tok.adapt.weights import INDEX_SUFFIX, text_config, vocabulary_tensors, weight_files
from pragya_tok.api.loading import load, load_folder
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.folder.writing import writing
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.contents import stage_files
from pragya_tok.runtime.folder.location import Folder, HubOptions, Repo, Source, read_source
from pragya_tok.runtime.folder.manifest import written_files
from pragya_tok.runtime.folder.replacing import Stage
from pragya_tok.runtime.validation import as_json

logger = logging.getLogger("pragya_tok")

_OTHER_WEIGHTS = (
    ".bin",
    ".pt",
    ".pth",
    ".ckpt",
    ".h5",
    ".msgpack",
    ".ot",
    ".onnx",
    ".onnx_data",
    ".gguf",
    ".tflite",
    ".mlmodel",
)
_OTHER_VOCABULARIES = (
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
    "tekken.json",
)


class Extended(NamedTuple):
    growth: Growth
    tensors: list[str]


def extend(source: Source, out: Path, specials: Sequence[str], tokens: Sequence[str], code: bool = True) -> Extended:
    if not specials and not tokens:
        raise ValueError("There is nothing to add: give --special or --token.")
    # The source is read under the lock, so that runs which extend one folder in place each see the last one's result.
    with writing(out) as stage:
        if source == "byte" or Path(source).is_file():
            folder, old = None, load(source)
        else:
            folder, old = read_source(
                source, HubOptions(), lambda found: (found, load_folder(found, source, HubOptions()))
            )
        growth = grown(old, specials, tokens)
        files = growth.tokenizer.files(code)
        tensors = _grow_model(folder, stage, old, growth) if folder else []
        if folder and (isinstance(folder, Repo) or folder.root.resolve() != out.resolve()):
            _copy_the_rest(folder, stage, has_grown=bool(tensors))
        stage_files(stage, files)
    return Extended(growth, tensors)


def _grow_model(folder: Folder, stage: Stage, old: Tokenizer, growth: Growth) -> list[str]:
    """Returns the names of the tensors that were changed."""
    new = growth.tokenizer
    config = folder.read_json(names.MODEL_CONFIG)
    if len(new) == len(old):
        return []
    if not weight_files(folder):
        if others := [name for name in folder.names if name.endswith(_OTHER_WEIGHTS) and "model" in name]:
            raise ValueError(
                f"Cannot grow {others[0]}: only safetensors weights can be grown. Save the model in that format."
            )
        tensors = []
    elif not (tensors := vocabulary_tensors(folder, text_config(config).get("vocab_size"))):
        raise ValueError(f"Cannot find the embeddings among the weights in {folder.label}.")
    if short := [tensor for tensor in tensors if tensor.rows < len(old)]:
        raise ValueError(
            f"{short[0].name} has {short[0].rows:,} rows for {len(old):,} ids: this is not that model's tokenizer."
        )

    # A new token starts as the mean of the tokens that used to spell it; a special one, of all tokens.
    origins: dict[int, list[int]] = {id: [] for id in range(len(old), len(new))}
    origins |= {id: old.engine.encode_one(text) for text, id in growth.ids.items() if text not in new.special_ids}
    added: dict[str, tuple[int, int]] = {}
    for file in dict.fromkeys(tensor.file for tensor in tensors):
        inside = [tensor for tensor in tensors if tensor.file == file]
        added[file] = write_grown(folder.path(file), stage.path(file), inside, len(old), len(new), origins)
    for name in (name for name in folder.names if name.endswith(INDEX_SUFFIX)):
        index = folder.read_json(name)
        totals, files = index.get("metadata", {}), set(index.get("weight_map", {}).values())
        for place, key in enumerate(("total_parameters", "total_size")):
            if key in totals:
                totals[key] += sum(counts[place] for file, counts in added.items() if file in files)
        stage.path(name).write_bytes(as_json(index))
    if "vocab_size" in text_config(config):
        for part in (config, text_config(config)):
            if "vocab_size" in part:
                part["vocab_size"] = max(part["vocab_size"], len(new))
        stage.path(names.MODEL_CONFIG).write_bytes(as_json(config))
    return [tensor.name for tensor in tensors]


def _copy_the_rest(folder: Folder, stage: Stage, has_grown: bool) -> None:
    """All but the old tokenizer's files, and weights that still have the old size."""
    own = (names.CONFIG, names.MANIFEST, names.EXPORT, names.META, "pragya.tokenizer.json")
    old_tokenizer, out = {*written_files(folder), *_OTHER_VOCABULARIES, *own}, stage.root
    paths = [] if isinstance(folder, Repo) else [path for path in folder.root.glob("*/**/*") if path.is_file()]
    nested = [
        path.relative_to(folder.root).as_posix() for path in paths if not path.resolve().is_relative_to(out.resolve())
    ]
    for name in dict.fromkeys([*folder.names, *nested]):
        is_tokenizers = name in old_tokenizer or name.endswith(".model") or names.template_key(name)
        if is_tokenizers or name.startswith(".") or name in stage.files:
            continue
        is_weights = name.removesuffix(".index.json").endswith(_OTHER_WEIGHTS) or (
            name.endswith(".safetensors") and "/" in name
        )
        if has_grown and is_weights:
            logger.warning("Left out %s, which cannot be grown with the model.", name)
        else:
            shutil.copyfile(folder.path(name), stage.path(name))
