"""Write a changed tokenizer into a folder, with the model that came with it changed to match."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pragya_tok.adapt.config_ids import ids_in, with_ids
from pragya_tok.adapt.resizing import Rows, write_resized
from pragya_tok.adapt.weights import GENERATION_CONFIG, INDEX_SUFFIX, text_config, vocabulary_tensors, weight_files
from pragya_tok.api.loading import load, load_folder
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.folder.writing import require_free, writing
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.contents import stage_files
from pragya_tok.runtime.folder.location import Folder, HubOptions, Repo, Source, read_source
from pragya_tok.runtime.folder.manifest import written_files
from pragya_tok.runtime.folder.replacing import Stage
from pragya_tok.runtime.validation import as_json

logger = logging.getLogger("pragya_tok")

_OTHER_WEIGHTS = (
    *(".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".ot"),
    *(".onnx", ".onnx_data", ".gguf", ".tflite", ".mlmodel"),
)
_OTHER_VOCABULARIES = (
    *("vocab.json", "vocab.txt", "merges.txt"),
    *("special_tokens_map.json", "added_tokens.json", "tekken.json"),
)
_CONFIGS = (names.MODEL_CONFIG, GENERATION_CONFIG)


def is_same_folder(source: Source, out: Path) -> bool:
    """A file counts as the folder that holds it."""
    path = Path(source).expanduser().resolve()
    return path.exists() and out.resolve() == (path if path.is_dir() else path.parent)


@contextmanager
def rewriting(source: Source, out: Path, force: bool) -> Iterator["Rewrite"]:
    require_free(out, force, also=(".safetensors", "config.json"))
    # The source is read under the lock, so that runs which extend one folder in place each see the last one's result.
    with writing(out) as stage:
        if source == "byte" or Path(source).expanduser().is_file():
            yield Rewrite(stage, None, load(source))
        else:
            options = HubOptions()
            yield Rewrite(
                stage, *read_source(source, options, lambda found: (found, load_folder(found, source, options)))
            )


class Rewrite:
    """`old` is the source's tokenizer. Nothing shows in the new folder until the whole block has succeeded."""

    def __init__(self, stage: Stage, folder: Folder | None, old: Tokenizer) -> None:
        self.stage, self.old, self._folder = stage, old, folder
        self._configs = {name: folder.read_json(name) for name in _CONFIGS if folder and name in folder.names}

    def ids_in_configs(self) -> set[int]:
        return set().union(*map(ids_in, self._configs.values()))

    def write(
        self, new: Tokenizer, code: bool, rows: Rows | None, new_ids: Mapping[int, int] | None = None
    ) -> list[str]:
        """`rows` is `None` where the model stays as it is. Returns the names of the tensors that were changed."""
        files, folder = new.files(code), self._folder
        tensors = self._write_weights(folder, rows) if folder and rows else []
        for name, old_config in self._configs.items():
            config = with_ids(old_config, new_ids.__getitem__ if new_ids else int)
            if rows and "vocab_size" in text_config(config):
                for part in (config, text_config(config)):
                    if "vocab_size" in part:
                        part["vocab_size"] = rows.count(part["vocab_size"])
            if config != old_config:
                self.stage.path(name).write_bytes(as_json(config))
        if folder and (isinstance(folder, Repo) or folder.root.resolve() != self.stage.root.resolve()):
            _copy_the_rest(folder, self.stage, is_resized=bool(tensors))
        stage_files(self.stage, files)
        return tensors

    def _write_weights(self, folder: Folder, rows: Rows) -> list[str]:
        if not weight_files(folder):
            if others := [name for name in folder.names if name.endswith(_OTHER_WEIGHTS) and "model" in name]:
                raise ValueError(f"Cannot resize {others[0]}: only safetensors weights can be. Save the model so.")
            return []
        stated = text_config(self._configs.get(names.MODEL_CONFIG, {})).get("vocab_size")
        if not (tensors := vocabulary_tensors(folder, stated)):
            raise ValueError(f"Cannot find the embeddings among the weights in {folder.label}.")
        if short := [tensor for tensor in tensors if tensor.rows < len(self.old)]:
            raise ValueError(
                f"{short[0].name} has {short[0].rows:,} rows for {len(self.old):,} ids: "
                "this is not that model's tokenizer."
            )
        changes: dict[str, tuple[int, int]] = {}
        for file in dict.fromkeys(tensor.file for tensor in tensors):
            inside = [tensor for tensor in tensors if tensor.file == file]
            changes[file] = write_resized(folder.path(file), self.stage.path(file), inside, rows)
        for name in (name for name in folder.names if name.endswith(INDEX_SUFFIX)):
            index = folder.read_json(name)
            totals, files = index.get("metadata", {}), set(index.get("weight_map", {}).values())
            for place, key in enumerate(("total_parameters", "total_size")):
                if key in totals:
                    totals[key] += sum(counts[place] for file, counts in changes.items() if file in files)
            self.stage.path(name).write_bytes(as_json(index))
        return [tensor.name for tensor in tensors]


def _copy_the_rest(folder: Folder, stage: Stage, is_resized: bool) -> None:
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
        if is_resized and is_weights:
            logger.warning("Left out %s, which cannot be resized with the model.", name)
        else:
            shutil.copyfile(folder.path(name), stage.path(name))
