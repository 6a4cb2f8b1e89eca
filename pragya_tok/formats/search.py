"""Find the vocabulary in a file or a folder, whoever wrote it, and read it with its settings."""

from dataclasses import replace

from pragya_tok.formats.conversions import warn_of_another_model
from pragya_tok.formats.stock_config import (
    KEEPING_MODEL_IDS,
    stock_family,
    stock_settings,
    with_class_defaults,
    with_side_files,
)
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.registry import KINDS
from pragya_tok.kinds.sentence_piece.kind import SentencePiece
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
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
    """The ids are made by a transformers class, not by its SentencePiece `model` alone."""

    model: SentencePiece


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
        return with_settings(folder, engine.file_name or CONFIG, engine, config)
    kind, name = _search(folder, config)
    with naming_errors(f"{folder.label}/{name}"):
        engine = kind(folder.read(name))
    if isinstance(engine, SentencePiece) and stock_family(folder, config) not in KEEPING_MODEL_IDS:
        error = NeedsStockClassError(folder.label, f"its tokenizer class changes the ids of {name}")
        error.model = engine
        raise error
    if isinstance(engine, TokenizerJson):
        warn_of_another_model(folder, engine)
    return with_settings(folder, name, engine, config)


def read_vocabulary_file(folder: Folder, name: str, data: bytes) -> Loaded:
    """The config beside the file counts if it describes that file."""
    kind = next((kind for kind in KINDS if kind.recognises(data)), None)
    if kind is None:
        if data.lstrip().startswith(b"{"):
            parse_json(data)
        raise NoVocabularyError(folder.path(name), f"it is not a vocabulary of {_known_kinds()}")
    config = read_config(folder) if CONFIG in folder.names else {}
    if OWN_KEY in config:
        is_described = config[OWN_KEY].get("vocabulary") == name
    else:
        keeps_ids = kind is not SentencePiece or stock_family(folder, config) in KEEPING_MODEL_IDS
        is_described = name == kind.file_name and keeps_ids
    return with_settings(folder, name, kind(data), config if is_described else None)


def with_settings(folder: Folder, name: str, engine: Kind, config: Json | None) -> Loaded:
    """`config` is `None` if the folder's other files say nothing about this vocabulary."""
    meta = f"{name}.meta.json"
    has_meta = engine.file_name == EXPORT and meta in folder.names
    if has_meta:
        with naming_errors(f"{folder.label}/{meta}"):
            engine = _with_meta(engine, folder.read_json(meta))
    with naming_errors(f"{folder.label}/{CONFIG if config else name}"):
        if config is None or OWN_KEY in config:
            settings = Settings.from_config(engine, config or {})
        else:
            family = stock_family(folder, config)
            config = with_class_defaults(with_side_files(folder, config), family, engine)
            settings = stock_settings(engine := engine.configured(config), config, family)
    return engine, replace(settings, writes_meta=has_meta)


def _with_meta(engine: Kind, meta: Json) -> Kind:
    special_ids = json_field(meta, "special_ids", dict)
    for token, id in special_ids.items():
        if engine.id_of(token) != id:
            raise ValueError(f"it gives {token!r} the id {id!r}, but the vocabulary gives it {engine.id_of(token)}")
    if meta.get("vocab_size", engine.size) != engine.size:
        raise ValueError(f"it gives the size {meta['vocab_size']!r}, but the vocabulary has {engine.size} ids")
    return engine.configured({"additional_special_tokens": list(special_ids)})


def _search(folder: Folder, config: Json) -> tuple[type[Kind], str]:
    # A repo may keep a file for each release of transformers from which on it applies, as `tokenizer.4.0.0.json`.
    if versioned := [name for name in folder.names if name in (config.get("fast_tokenizer_files") or ())]:
        return TokenizerJson, max(
            versioned, key=lambda name: [int(part) for part in name.split(".") if part.isdecimal()]
        )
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
