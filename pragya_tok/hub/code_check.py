"""Is a folder's code what pragya-tok wrote? Anyone who edits it can edit the manifest too, so that settles nothing."""

from pragya_tok.folder.bundling import BUNDLE_NAME, bundled_code
from pragya_tok.hub.checks import REWRITE, FaultError, NotApplicableError
from pragya_tok.kinds.base import Kind
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.manifest import content_hash
from pragya_tok.runtime.folder.names import CONFIG, MANIFEST, is_entry
from pragya_tok.runtime.validation import json_field
from pragya_tok.version import VERSION

_MEND = "Write the code again: pragya-tok convert FOLDER FOLDER --force."


def check_code(folder: Folder, kind: type[Kind]) -> str:
    named = _named_code(folder)
    if missing := [name for name in named if is_entry(name) and name not in folder.names]:
        problem = f"auto_map in {CONFIG} names {missing[0]}, which is not here, as when the stock class saves a copy"
        raise FaultError(problem, _MEND)
    if MANIFEST not in folder.names:
        raise NotApplicableError("pragya-tok did not write this folder")
    manifest = folder.read_json(MANIFEST)
    recorded = json_field(manifest, "code", dict)
    if named != set(filter(is_entry, recorded)) or bool(named) != bool(recorded):
        raise FaultError(f"auto_map in {CONFIG} does not name the code that was saved here", REWRITE)
    if not recorded:
        raise NotApplicableError("there is none")

    for name, digest in recorded.items():
        if name not in folder.names:
            raise FaultError(f"{name} is missing", _MEND)
        found, bundle = content_hash(folder.read(name)), BUNDLE_NAME.fullmatch(name)
        if found != digest or (bundle and not found.startswith(bundle[1])):
            raise _edited(name)
    own = {name: content_hash(data) for name, data in bundled_code(kind).items()}
    if own.keys().isdisjoint(recorded):
        raise NotApplicableError(
            f"it is not the code of the installed release, so there is no knowing whether it was edited. "
            f"Read it before trusting it. {_MEND}"
        )
    if changed := [name for name in own if own[name] != recorded.get(name)]:
        raise _edited(changed[0])
    if named != set(filter(is_entry, own)):
        raise FaultError(f"auto_map in {CONFIG} names code that pragya-tok did not write", REWRITE)
    return f"it is the installed release's own ({VERSION})"


def _named_code(folder: Folder) -> set[str]:
    """The files from which `AutoTokenizer` would take a class."""
    auto_map = folder.read_json(CONFIG).get("auto_map")
    classes = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
    references = classes if isinstance(classes, list) else []
    return {f"{name.rpartition('.')[0]}.py" for name in references if isinstance(name, str)}


def _edited(name: str) -> FaultError:
    return FaultError(f"{name} has changed since pragya-tok wrote it", f"Read it before trusting it. {_MEND}")
