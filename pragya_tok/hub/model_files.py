"""Which of a folder's files are the model's, for `push --with-model`."""

import re
from pathlib import Path

from pragya_tok.adapt.weights import weight_files
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, MODEL_CONFIG

_WEIGHTS = re.compile(
    r"(?!optimizer)[^/]+\.safetensors(\.index\.json)?|(pytorch|adapter)_model[^/]*\.bin(\.index\.json)?"
)
# The files that transformers looks for first. One that stayed from an earlier push would be loaded in place of the new.
_LOADED_WEIGHTS = re.compile(r"(pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)(\.index\.json)?")


def model_files(folder: Folder) -> dict[str, Path]:
    """The weights, the configs, and any code that the model's config names; nothing, if there are no weights."""
    names = {name for name in folder.names if _WEIGHTS.fullmatch(name)}
    if not names:
        return {}
    weight_files(folder)  # It raises if a shard is missing.
    names |= {name for name in folder.names if re.fullmatch(r"(\w+_)?config\.json", name) and name != CONFIG}
    auto_map = folder.read_json(MODEL_CONFIG).get("auto_map")
    classes = [name for name in auto_map.values() if isinstance(name, str)] if isinstance(auto_map, dict) else []
    for module in {f"{name.rpartition('.')[0]}.py" for name in classes}.intersection(folder.names):
        from transformers.dynamic_module_utils import get_relative_import_files  # It takes a second.

        names |= {module, *(Path(path).name for path in get_relative_import_files(folder.path(module)))}
    return {name: folder.path(name) for name in sorted(names.intersection(folder.names))}


def replaced_weights(remote: Folder, new: dict[str, Path]) -> list[str]:
    """The weights in a repo that are those of the model that `new` replaces."""
    if not any(map(_LOADED_WEIGHTS.fullmatch, new)):
        return []
    return [name for name in remote.names if _LOADED_WEIGHTS.fullmatch(name) and name not in new]
