"""Let a pickle of remote code open in a process, or on a machine, that has never loaded that code.

This module's own source travels in the pickle, so it may import nothing from the rest of the code.
"""

import importlib
import tempfile
from pathlib import Path
from typing import Any


class ClassCarrier:
    """Pickles as a class of remote code, together with the files that define it."""

    def __init__(self, cls: type, files: dict[str, bytes]) -> None:
        self._arguments = (cls.__module__, cls.__name__, files)

    def __call__(self, *arguments: Any) -> Any:
        return find_class(*self._arguments)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        scope = {"source": Path(__file__).read_text("utf-8"), "arguments": self._arguments}
        return eval, ("exec(source, globals()) or find_class(*arguments)", scope)


def find_class(module: str, name: str, files: dict[str, bytes]) -> Any:
    """Make `module` importable under its old name, since the rest of the pickle names its siblings."""
    from transformers.dynamic_module_utils import create_dynamic_module, init_hf_modules

    init_hf_modules()
    package = module.rpartition(".")[0]
    create_dynamic_module(Path(*package.split(".")))
    importlib.invalidate_caches()
    folder = Path(importlib.import_module(package).__path__[0])
    for file, source in files.items():
        if not (folder / file).exists():
            # Written aside and renamed, as many workers may be doing the same.
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as temporary:
                temporary.write(source)
            Path(temporary.name).replace(folder / file)
    importlib.invalidate_caches()
    return getattr(importlib.import_module(module), name)
