"""Find the vocabulary in a file, a folder or a repo, and read it with its settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .pragya_engines_base_ceb4892e import Engine
from .pragya_engines_validation_ceb4892e import field, parse_json
from .pragya_folder_config_ceb4892e import class_defaults, read_config, stock_class
from .pragya_folder_location_ceb4892e import Folder, HubOptions, Source, open_folder, read_file
from .pragya_folder_names_ceb4892e import CONFIG, EXPORT, MANIFEST, META_SUFFIX, MODEL_CONFIG, OWN_KEY, is_plain_name
from .pragya_folder_settings_ceb4892e import Settings

Kinds = Sequence[type[Engine]]
Loaded = tuple[Engine, Settings]

_NOT_VOCABULARIES = {
    CONFIG,
    MANIFEST,
    MODEL_CONFIG,
    "generation_config.json",
    "special_tokens_map.json",
    "trainer_state.json",
}


class NoVocabularyError(ValueError):
    """The source holds no vocabulary of the kinds that were looked for."""


class NeedsStockClassError(NoVocabularyError):
    """The ids are made by a transformers class, not by the vocabulary's file alone."""


@contextmanager
def blaming(label: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if str(error).startswith("Cannot load"):
            raise
        raise ValueError(f"Cannot load {label}: {str(error).rstrip('.')}.") from None


def read_tokenizer(source: Source, kinds: Kinds, options: HubOptions) -> Loaded:
    """`kinds` are in order of precedence."""
    path = Path(source).expanduser()
    if path.exists() and not path.is_dir():
        return read_vocabulary_file(path, kinds)
    return read_folder(open_folder(source, options), kinds)


def read_folder(folder: Folder, kinds: Kinds) -> Loaded:
    config = read_config(folder)
    kind, name = _named(folder, config, kinds) or _search(folder, kinds)
    if OWN_KEY not in config and kind.file_suffix == ".model" and stock_class(folder, config) not in ("", "pretrained"):
        raise NeedsStockClassError(f"Cannot load {folder.label}: its tokenizer class changes the ids of {name}.")
    return _read(folder, name, kind, folder.read(name) if name else b"", config)


def read_vocabulary_file(path: Path, kinds: Kinds, data: bytes | None = None) -> Loaded:
    """The config beside the file counts if it describes that file."""
    data, folder = read_file(path) if data is None else data, Folder(path.parent)
    kind = next((kind for kind in kinds if kind.recognises(data)), None)
    if kind is None:
        if data.lstrip().startswith(b"{"):
            with blaming(path):
                parse_json(data)
        raise NoVocabularyError(f"Cannot load {path}: it is not a vocabulary of {_listed(kinds)}.")
    config = read_config(folder) if CONFIG in folder.names else {}
    if isinstance(own := config.get(OWN_KEY), dict):
        is_described = own.get("vocabulary") == path.name
    else:
        is_described = path.name == kind.file_name and kind.file_suffix != ".model"
    return _read(folder, path.name, kind, data, config if is_described else None)


def _read(folder: Folder, name: str, kind: type[Engine], data: bytes, config: dict[str, Any] | None) -> Loaded:
    with blaming(f"{folder.label}/{name}"):
        engine = kind(data)  # type: ignore[call-arg]
    has_meta = kind.file_name == EXPORT and name + META_SUFFIX in folder.names
    if has_meta:
        with blaming(f"{folder.label}/{name}{META_SUFFIX}"):
            engine = _with_meta(engine, folder.read_json(name + META_SUFFIX))
    with blaming(f"{folder.label}/{CONFIG if config else name}"):
        if config is not None and OWN_KEY not in config:
            config = class_defaults(stock_class(folder, config), engine.specials) | config
            engine = engine.configured(config)
        settings = Settings.from_config(engine, config or {})
    return engine, replace(settings, writes_meta=True) if has_meta else settings


def _with_meta(engine: Engine, meta: Mapping[str, Any]) -> Engine:
    special_ids = field(dict(meta), "special_ids", dict)
    for token, id in special_ids.items():
        if engine.id_of(token) != id:
            raise ValueError(f"it gives {token!r} the id {id!r}, but the vocabulary gives it {engine.id_of(token)}")
    if meta.get("vocab_size", engine.size) != engine.size:
        raise ValueError(f"it gives the size {meta['vocab_size']!r}, but the vocabulary has {engine.size} ids")
    return engine.configured({"additional_special_tokens": list(special_ids)})


def _named(folder: Folder, config: dict[str, Any], kinds: Kinds) -> tuple[type[Engine], str] | None:
    own = config.get(OWN_KEY)
    if not isinstance(own, dict):
        return None
    name = own.get("vocabulary")
    if name is not None and not is_plain_name(name):
        raise ValueError(f"Cannot load {folder.label}/{CONFIG}: {name!r} is not the name of a file in that folder.")
    if name and name not in folder.names:
        if MANIFEST in folder.names or EXPORT not in folder.names:
            raise FileNotFoundError(f"Cannot load {folder.label}: {CONFIG} names {name}, which is missing.")
        # The stock class saved this folder: it copied the config, but not the files that the config names.
        del config[OWN_KEY]
        return None
    kind = next((kind for kind in kinds if kind.kind == own.get("kind") and bool(kind.file_name) == bool(name)), None)
    if kind is None:
        raise NoVocabularyError(
            f"Cannot load {folder.label}: its vocabulary is of kind {own.get('kind')!r}, not of {_listed(kinds)}. "
            "Load it with AutoTokenizer and trust_remote_code=True, or with pragya_tok.load."
        )
    return kind, name or ""


def _search(folder: Folder, kinds: Kinds) -> tuple[type[Engine], str]:
    for kind in kinds:
        if kind.file_name in folder.names and kind.file_suffix is None:
            return kind, kind.file_name
        likely = [name for name in folder.names if kind.file_suffix and name.endswith(kind.file_suffix)]
        found = [name for name in likely if name not in _NOT_VOCABULARIES and _holds(folder, name, kind)]
        if kind.file_name in found or len(found) == 1:
            return kind, kind.file_name if kind.file_name in found else found[0]
        if found:
            raise ValueError(
                f"Cannot load {folder.label}: it holds {' and '.join(found)}. Name the file that you mean."
            )
    raise NoVocabularyError(f"Cannot load {folder.label}: it holds no vocabulary of {_listed(kinds)}.")


def _holds(folder: Folder, name: str, kind: type[Engine]) -> bool:
    if name.endswith(".index.json"):
        return False
    try:
        return kind.recognises(folder.read(name))
    except ValueError:  # Some other file, too large or not checked out, is no reason to fail.
        if name == kind.file_name:
            raise
        return False


def _listed(kinds: Kinds) -> str:
    return f"kind {' or '.join(kind.kind for kind in kinds)}"
