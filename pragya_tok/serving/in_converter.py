"""Run llama.cpp's converter with a given tokenizer: python in_converter.py KEYS.json CONVERTER ARGUMENT...

This runs in the converter's Python, where pragya-tok may not be installed. The converter does all else as it would.
"""

import importlib.util
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_KEY = "tokenizer.ggml."
_UNUSED = 5
# It describes the model, though it stands among the tokenizer's keys.
_KEPT = f"{_KEY}token_type_count"


def supply_tokenizer(model: Any, keys: dict[str, Any]) -> None:
    own_way = model.set_vocab

    def set_vocab() -> None:
        # An architecture's own way counts for the other keys that it sets. It may well fail on a new vocabulary.
        with suppress(Exception):
            own_way()
        writer, written = model.gguf_writer, model.gguf_writer.kv_data[0]
        theirs = written.get(f"{_KEY}tokens")
        rows = len(theirs.value) if theirs else model.hparams.get("vocab_size", 0)
        for key in [key for key in written if key.startswith("tokenizer.") and key != _KEPT]:
            del written[key]
        add = {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string, list: writer.add_array}
        for key, value in _padded(keys, rows).items():
            add[type(value)](key, value)

    model.set_vocab, model.get_vocab_base_pre = set_vocab, lambda tokenizer: keys[f"{_KEY}pre"]


def _padded(keys: dict[str, Any], rows: int) -> dict[str, Any]:
    """llama.cpp wants a token for each row of the embeddings."""
    spare = range(len(keys[f"{_KEY}tokens"]), rows)
    fillers: dict[str, list[Any]] = {
        f"{_KEY}tokens": [f"[PAD{id}]" for id in spare],
        f"{_KEY}token_type": [_UNUSED] * len(spare),
        f"{_KEY}scores": [-1e9] * len(spare),
    }
    return {key: value + fillers[key] if key in fillers else value for key, value in keys.items()}


def main(keys_file: str, script: str, *arguments: str) -> None:
    keys = json.loads(Path(keys_file).read_bytes())
    sys.path[0], sys.argv = str(Path(script).parent), [script, *arguments]
    spec = importlib.util.spec_from_file_location("convert_hf_to_gguf", script)
    assert spec and spec.loader
    converter = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(converter)
    construct = converter.ModelBase.__init__

    def construct_and_supply(model: Any, *args: object, **kwargs: object) -> None:
        construct(model, *args, **kwargs)
        supply_tokenizer(model, keys)

    converter.ModelBase.__init__ = construct_and_supply
    converter.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
