"""A tokenizer as the files of a folder."""

import json
import logging
import re
from collections.abc import Iterable

from pragya_tok.runtime.core import CoreTokenizer, NoExportError
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.manifest import manifest_of, stale_files
from pragya_tok.runtime.folder.names import (
    CLASS_NAME,
    CONFIG,
    EXPORT,
    FORMAT,
    MANIFEST,
    META,
    OWN_KEY,
    TEMPLATE,
    TEMPLATE_FOLDER,
    is_entry,
    template_key,
)
from pragya_tok.runtime.folder.replacing import Stage
from pragya_tok.runtime.settings import ROLES, Templates
from pragya_tok.runtime.validation import Json, as_json

Files = dict[str, bytes]

_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


def portable(template: str) -> str:
    """The template with its `generation` blocks, which only transformers knows, as blocks that always render."""
    return _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), template)


def stage_files(stage: Stage, files: Files) -> None:
    """Stage a tokenizer in place of the folder's present one, unless the two are the same."""
    old = Folder(stage.root)
    stage.stale = stale_files(old, files)
    is_same = all(name in old.names and old.path(name).read_bytes() == data for name, data in files.items())
    if stage.stale or stage.files or not is_same:
        for name, data in files.items():
            stage.path(name).write_bytes(data)


def folder_files(core: CoreTokenizer, code: Files, probes: Iterable[str]) -> Files:
    """With no `code`, the folder is a plain one for the stock class. The manifest records the ids of `probes`."""
    engine, no_export = core.engine, None
    files = {engine.file_name: engine.data} if engine.file_name else {}
    try:
        files[EXPORT] = core.export().encode()
    except NoExportError as error:
        no_export = str(error)
        message = "No exact %s exists (%s), so the folder needs trust_remote_code=True."
        logging.getLogger("pragya_tok").warning(message, EXPORT, no_export)
    if core.settings.writes_meta and engine.file_name == EXPORT:
        files[META] = as_json({"vocab_size": engine.size, "special_ids": engine.special_ids})
    if not core.settings.templates_in_config:
        files |= _template_files(core.settings.chat_template)
    manifest = json.dumps(manifest_of(engine, files, code, probes, no_export)).encode()
    return {**files, **code, MANIFEST: manifest, CONFIG: as_json(_config(core, code, EXPORT in files))}


def _config(core: CoreTokenizer, code: Files, has_export: bool) -> Json:
    """With `trust_remote_code`, transformers follows `auto_map`; without, `tokenizer_class` and the export."""
    engine, settings = core.engine, core.settings
    own: Json = {
        "format": FORMAT,
        "kind": engine.kind,
        "vocabulary": engine.file_name,
        "framing": settings.framing.to_json(),
    }
    # The stock class protects a chat by this key on the releases that can, and must read a template's tokens as tokens.
    for_stock: Json = {"sanitize_control_tokens": True} if settings.chat_template else {}
    if settings.chat_template and settings.split_special_tokens:
        own["split_special_tokens"], for_stock["split_special_tokens"] = True, False
    # For Ollama and TGI, which read only this file. transformers prefers a template's own file, and the export.
    if templates := settings.chat_template:
        copy = str if settings.templates_in_config else portable
        by_name = templates.items() if isinstance(templates, dict) else ()
        for_stock["chat_template"] = [{"name": k, "template": copy(v)} for k, v in by_name] or copy(str(templates))
    for role, ids in (("bos", core.before), ("eos", core.after)):
        if ids in ([], [core.role_ids.get(role)]):
            for_stock[f"add_{role}_token"] = bool(ids)
    for_stock["add_prefix_space"] = engine.adds_prefix_space
    added = engine.exported_added()
    named = {f"{role}_token": token for role, token in settings.roles.items() if role not in ROLES}
    classes = [name.removesuffix("py") + CLASS_NAME for name in code if is_entry(name)]
    return {
        "tokenizer_class": "PreTrainedTokenizerFast" if has_export else CLASS_NAME,
        **({"auto_map": {"AutoTokenizer": [*classes, None]}, OWN_KEY: own} if code else {}),
        **settings.to_config(),
        **for_stock,
        **({"extra_special_tokens": named} if named else {}),
        "additional_special_tokens": [
            t.content for t in added if t.special and t.content not in settings.roles.values()
        ],
        "added_tokens_decoder": {str(token.id): token.flags() for token in added},
    }


def _template_files(templates: Templates) -> Files:
    files = {}
    for key, text in ({"default": templates} if isinstance(templates, str) else templates or {}).items():
        name = TEMPLATE if key == "default" else f"{TEMPLATE_FOLDER}/{key}.jinja"
        if template_key(name) != key:
            raise ValueError(f"Cannot save a chat template named {key!r}. Name it with letters, digits, '_' and '-'.")
        files[name] = text.encode()
    return files
