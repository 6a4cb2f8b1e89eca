"""Find the vocabulary in a file or a folder, whoever wrote it, and read it with its settings."""

from dataclasses import replace
from pathlib import Path

from pragya_tok.formats.stock import class_defaults, stock_class
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.registry import KINDS
from pragya_tok.runtime.folder.config import read_config, read_named_vocabulary
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, EXPORT, MANIFEST, MODEL_CONFIG, OWN_KEY, is_entry
from pragya_tok.runtime.settings import Settings
from pragya_tok.runtime.validation import Json, LoadError, json_field, naming_errors, parse_json

Loaded = tuple[Kind, Settings]

_NOT_VOCABULARIES = {
    CONFIG,
    MANIFEST,
    MODEL_CONFIG,
    "generation_config.json",
    "special_tokens_map.json",
    "trainer_state.json",
}


class NoVocabularyError(LoadError):
    """The source holds no vocabulary of a known kind."""


class NeedsStockClassError(NoVocabularyError):
    """The ids are made by a transformers class, not by the vocabulary's file alone."""


def _is_stock_copy(folder: Folder, own: Json) -> bool:
    """Whether a stock class loaded one of our folders and saved it here. It copies the config, but not our files."""
    ours = (MANIFEST, own.get("vocabulary"))
    return EXPORT in folder.names and not any(name in ours or is_entry(name) for name in folder.names if name != EXPORT)


def read_folder(folder: Folder) -> Loaded:
    config = read_config(folder)
    if OWN_KEY in config and _is_stock_copy(folder, config[OWN_KEY]):
        del config[OWN_KEY]
    if OWN_KEY in config:
        engine = read_named_vocabulary(folder, config[OWN_KEY], KINDS)
        return _with_settings(folder, engine.file_name or CONFIG, engine, config)
    kind, name = _search(folder)
    if kind.file_suffix == ".model" and stock_class(folder, config) not in ("", "pretrained"):
        raise NeedsStockClassError(folder.label, f"its tokenizer class changes the ids of {name}")
    with naming_errors(f"{folder.label}/{name}"):
        return _with_settings(folder, name, kind(folder.read(name)), config)


def read_vocabulary_file(path: Path, data: bytes) -> Loaded:
    """The config beside the file counts if it describes that file."""
    folder = Folder(path.parent)
    kind = next((kind for kind in KINDS if kind.recognises(data)), None)
    if kind is None:
        if data.lstrip().startswith(b"{"):
            parse_json(data)
        raise NoVocabularyError(path, f"it is not a vocabulary of {_known_kinds()}")
    config = read_config(folder) if CONFIG in folder.names else {}
    if OWN_KEY in config:
        is_described = config[OWN_KEY].get("vocabulary") == path.name
    else:
        is_described = path.name == kind.file_name and kind.file_suffix != ".model"
    return _with_settings(folder, path.name, kind(data), config if is_described else None)


def _with_settings(folder: Folder, name: str, engine: Kind, config: Json | None) -> Loaded:
    meta = f"{name}.meta.json"
    has_meta = engine.file_name == EXPORT and meta in folder.names
    if has_meta:
        with naming_errors(f"{folder.label}/{meta}"):
            engine = _with_meta(engine, folder.read_json(meta))
    with naming_errors(f"{folder.label}/{CONFIG if config else name}"):
        if config is not None and OWN_KEY not in config:
            config = class_defaults(stock_class(folder, config), engine.specials) | config
            engine = engine.configured(config)
        return engine, replace(Settings.from_config(engine, config or {}), writes_meta=has_meta)


def _with_meta(engine: Kind, meta: Json) -> Kind:
    special_ids = json_field(meta, "special_ids", dict)
    for token, id in special_ids.items():
        if engine.id_of(token) != id:
            raise ValueError(f"it gives {token!r} the id {id!r}, but the vocabulary gives it {engine.id_of(token)}")
    if meta.get("vocab_size", engine.size) != engine.size:
        raise ValueError(f"it gives the size {meta['vocab_size']!r}, but the vocabulary has {engine.size} ids")
    return engine.configured({"additional_special_tokens": list(special_ids)})


def _search(folder: Folder) -> tuple[type[Kind], str]:
    for kind in KINDS:
        if kind.file_name in folder.names and kind.file_suffix is None:
            return kind, kind.file_name
        likely = [name for name in folder.names if kind.file_suffix and name.endswith(kind.file_suffix)]
        found = [name for name in likely if name not in _NOT_VOCABULARIES and _holds(folder, name, kind)]
        if kind.file_name in found or len(found) == 1:
            return kind, kind.file_name if kind.file_name in found else found[0]
        if found:
            raise LoadError(folder.label, f"it holds {' and '.join(found)}. Name the file that you mean")
    raise NoVocabularyError(folder.label, f"it holds no vocabulary of {_known_kinds()}")


def _holds(folder: Folder, name: str, kind: type[Kind]) -> bool:
    if name.endswith(".index.json"):
        return False
    try:
        return kind.recognises(folder.read(name))
    except ValueError:  # Some other file, too large or not checked out, is no reason to fail.
        if name == kind.file_name:
            raise
        return False


def _known_kinds() -> str:
    return f"kind {' or '.join(kind.kind for kind in KINDS)}"
