"""A tokenizer as the files of a folder."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from .pragya_engines_base_ceb4892e import Engine, NoExportError
from . import pragya_folder_names_ceb4892e as names
from .pragya_folder_export_ceb4892e import encodable, exact_export
from .pragya_folder_location_ceb4892e import Folder, Source
from .pragya_folder_probes_ceb4892e import PROBES
from .pragya_folder_settings_ceb4892e import ROLES, Settings
from .pragya_folder_shipping_ceb4892e import CLASSES, auto_map_of, shipped_code
from .pragya_folder_staging_ceb4892e import staged
from .pragya_version_ceb4892e import VERSION

logger = logging.getLogger("pragya_tok")


def write_tokenizer(folder: Source, engine: Engine, settings: Settings) -> list[Path]:
    """Add or replace the tokenizer's own files. Everything else stays, and a failure changes nothing."""
    root = Path(folder).expanduser()
    files = folder_files(engine, settings)
    with staged(root, leftovers(Folder(root)) if root.is_dir() else ()) as stage:
        write_files(stage, files)
    return [root / name for name in files]


def write_files(root: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(data)


def leftovers(folder: Folder) -> list[str]:
    """The files that must not outlive the folder's present tokenizer."""
    try:
        own = folder.read_json(names.CONFIG).get(names.OWN_KEY)
    except ValueError:
        own = None
    vocabulary = own.get("vocabulary") if isinstance(own, dict) else None
    is_written_by_us = vocabulary in names.VOCABULARIES
    return [name for name in folder.names if names.would_shadow(name) or (is_written_by_us and name == vocabulary)]


def folder_files(engine: Engine, settings: Settings) -> dict[str, bytes]:
    files = {engine.file_name: engine.data} if engine.file_name else {}
    no_export = None
    try:
        files[names.EXPORT] = exact_export(engine, settings.framing).encode()
    except NoExportError as error:
        no_export = str(error)
        logger.warning("No exact %s exists (%s), so the folder needs trust_remote_code=True.", names.EXPORT, no_export)
    if settings.writes_meta and engine.file_name == names.EXPORT:
        files[names.EXPORT + names.META_SUFFIX] = as_json(
            {"vocab_size": engine.size, "special_ids": engine.special_ids}
        )
    files[names.CONFIG] = as_json(_config(engine, settings, has_export=no_export is None))
    files |= _template_files(settings.chat_template)
    code = shipped_code(engine.kind)
    manifest = {
        "format": names.FORMAT,
        "release": VERSION,
        "no_export": no_export,
        "code": {name: code_hash(data) for name, data in code.items()},
        "tokens": tokens_hash(engine),
        "probes": [probe_record(engine, text) for text in encodable(engine, PROBES)],
    }
    return {**files, **code, names.MANIFEST: json.dumps(manifest).encode()}


def probe_record(engine: Engine, text: str) -> dict[str, Any]:
    ids = engine.encode_one(text, engine.specials)
    return {"text": text, "ids": ids, "decoded": engine.decoder.decode(ids, frozenset())}


def tokens_hash(engine: Engine) -> str:
    return hashlib.sha256(json.dumps(sorted(engine.tokens.items())).encode()).hexdigest()


def code_hash(source: bytes) -> str:
    """The same however git has rewritten the line ends."""
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


def as_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _config(engine: Engine, settings: Settings, has_export: bool) -> dict[str, Any]:
    """With `trust_remote_code`, transformers follows `auto_map`; without, `tokenizer_class` and the export."""
    name = CLASSES[engine.kind][1]
    own = {"format": names.FORMAT, "kind": engine.kind, "vocabulary": engine.file_name}
    named = {f"{role}_token": token for role, token in settings.roles.items() if role not in ROLES}
    return {
        "tokenizer_class": "PreTrainedTokenizerFast" if has_export else name,
        "auto_map": auto_map_of(engine.kind),
        names.OWN_KEY: own | {"framing": settings.framing.to_json()},
        **settings.to_config(),
        **({"extra_special_tokens": named} if named else {}),
        "additional_special_tokens": [token for token in engine.special_ids if token not in settings.roles.values()],
        "added_tokens_decoder": {str(token.id): token.flags() for token in engine.added.values()},
    }


def _template_files(templates: str | dict[str, str] | None) -> dict[str, bytes]:
    files = {}
    for key, text in ({"default": templates} if isinstance(templates, str) else templates or {}).items():
        name = names.TEMPLATE if key == "default" else f"{names.TEMPLATE_FOLDER}/{key}.jinja"
        if not names.would_shadow(name):
            raise ValueError(f"Cannot save a chat template named {key!r}. Name it with letters, digits, '_' and '-'.")
        files[name] = text.encode()
    return files
