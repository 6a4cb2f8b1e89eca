"""The manifest records which files a save wrote, and how the tokenizer behaved then."""

import hashlib
import json
import logging
from collections.abc import Collection, Iterable, Mapping

from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, EXPORT, FORMAT, MANIFEST, META, OWN_KEY, template_key
from pragya_tok.runtime.validation import Json, json_field
from pragya_tok.version import VERSION


def manifest_of(
    engine: Engine, files: Mapping[str, bytes], code: Mapping[str, bytes], probes: Iterable[str], no_export: str | None
) -> Json:
    return {
        "format": FORMAT,
        "release": VERSION,
        "no_export": no_export,
        "files": {name: content_hash(data) for name, data in files.items()},
        "code": {name: content_hash(data) for name, data in code.items()},
        "tokens": tokens_hash(engine),
        "probes": [probe_record(engine, text) for text in probes],
    }


def probe_record(engine: Engine, text: str) -> Json:
    ids = engine.encode_one(text, engine.specials)
    return {"text": text, "ids": ids, "decoded": engine.decoder.decode(ids, frozenset())}


def tokens_hash(engine: Engine) -> str:
    return hashlib.sha256(json.dumps(sorted(engine.tokens.items())).encode()).hexdigest()


def content_hash(data: bytes) -> str:
    """The same however git has rewritten the line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def written_files(folder: Folder) -> dict[str, str | None]:
    """The files that the folder's last save wrote, with their hashes where it recorded those."""
    try:
        manifest = folder.read_json(MANIFEST)
        if manifest.get("format") == 1:
            # That format lists its code alone. It does not say whether a template is its own or the user's.
            vocabulary = json_field(folder.read_json(CONFIG), OWN_KEY, dict).get("vocabulary")
            manifest["files"] = dict.fromkeys([str(vocabulary), *([] if manifest.get("no_export") else [EXPORT, META])])
        listed = json_field(manifest, "files", dict) | json_field(manifest, "code", dict)
    except ValueError:
        return {}
    return {name: listed[name] for name in folder.names if name in listed}


def stale_files(old: Folder, new: Collection[str]) -> list[str]:
    """The files to remove when the `new` ones replace a folder's tokenizer: only those that are as a save left them."""
    outdated = {name: digest for name, digest in written_files(old).items() if name not in new}
    stale = [name for name, digest in outdated.items() if digest is None or digest == content_hash(old.read(name))]
    for name in set(old.names).difference(new, stale):
        if name in (EXPORT, META):
            raise FileExistsError(
                f"{old.label}/{name} belongs to another tokenizer and would be loaded with the new one. "
                "pragya-tok removes only files that it wrote, so move this one away."
            )
        if template_key(name):
            message = "%s/%s stays, and will be loaded with the new tokenizer. Remove it if it does not belong."
            logging.getLogger("pragya_tok").warning(message, old.label, name)
    return stale
