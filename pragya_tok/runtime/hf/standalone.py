"""Loading, saving and pickling where the pragya-tok package is not installed."""

import json
import operator
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from transformers.dynamic_module_utils import init_hf_modules

from pragya_tok.runtime.core import CoreTokenizer, NoExportError
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.config import read_config, read_named_vocabulary
from pragya_tok.runtime.folder.contents import folder_files, stage_files
from pragya_tok.runtime.folder.entry import code_files
from pragya_tok.runtime.folder.location import Folder, Source, read_source
from pragya_tok.runtime.folder.names import CLASS_NAME, EXPORT, MANIFEST, META, OWN_KEY
from pragya_tok.runtime.folder.replacing import replacing
from pragya_tok.runtime.hf.load_options import take_hub_options
from pragya_tok.runtime.hf.tokenizer import BaseTokenizer
from pragya_tok.runtime.post_processor import with_framing
from pragya_tok.runtime.settings import Settings
from pragya_tok.runtime.validation import json_field, naming_errors


class StoredTokenizer(CoreTokenizer):
    """Keeps the export and the probe texts of the folder that it came from, so that it can write a whole one again."""

    def __init__(self, folder: Folder, kind: type[Engine]) -> None:
        config, manifest = read_config(folder), folder.read_json(MANIFEST)
        with naming_errors(folder.label):
            engine = read_named_vocabulary(folder, json_field(config, OWN_KEY, dict), [kind])
            super().__init__(engine, replace(Settings.from_config(engine, config), writes_meta=META in folder.names))
        self._probes = [probe["text"] for probe in manifest.get("probes", [])]
        self._no_export = manifest.get("no_export") or f"the folder had no {EXPORT}"
        self._export = folder.read(EXPORT) if EXPORT in folder.names and engine.file_name != EXPORT else None
        self._exported_framing = self.settings.framing

    def export(self) -> str:
        data = self.engine.data if self.engine.file_name == EXPORT else self._export
        if data is None:
            raise NoExportError(self._no_export)
        if self.settings.framing == self._exported_framing:
            return data.decode("utf-8-sig")
        return json.dumps(with_framing(json.loads(data), self.settings.framing, self.engine.tokens), ensure_ascii=False)

    def save(self, folder: Source) -> list[Path]:
        root, files = (
            Path(folder).expanduser(),
            folder_files(self, code_files(Path(__file__).read_bytes()), self._probes),
        )
        with replacing(root) as stage:
            stage_files(stage, files)
        return [root / name for name in files]


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[object, ...]:
        return self._call


class StandaloneTokenizer(BaseTokenizer):
    engine_class: ClassVar[type[Engine]]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Source, **kwargs: object) -> "StandaloneTokenizer":
        """Load a folder or a Hub repo that pragya-tok wrote."""
        source, options = pretrained_model_name_or_path, take_hub_options(kwargs)
        core = read_source(source, options, lambda folder: StoredTokenizer(folder, cls.engine_class))
        # vLLM would ask a fast class for a backend, which a vocabulary with no export lacks.
        own_class = cls.__bases__[0] if cls.__name__ == CLASS_NAME and not core.has_export() else cls
        return own_class(core, str(kwargs.pop("name_or_path", source)), **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        # A pickle names this file, which lies in transformers' cache. So it first has that cache made importable.
        create, arguments, state = super().__reduce__()
        return operator.getitem, ((_Call(init_hf_modules), _Call(create, *arguments)), 1), state
