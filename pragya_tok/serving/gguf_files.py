"""`pragya-tok gguf`: run llama.cpp's converter with our tokenizer, and check what it wrote."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gguf import GGUFReader

from pragya_tok.runtime.validation import Json
from pragya_tok.serving import in_converter
from pragya_tok.serving.llama_cpp import TOKENS

SCRIPT = "convert_hf_to_gguf.py"
_EMBEDDINGS = "token_embd.weight"


def write_gguf(
    folder: Path, out: Path, keys: Json, converter: Path, python: str | None = None, options: Sequence[str] = ()
) -> list[Path]:
    """Returns the files, which are several if the converter was told to split. None is put in place unchecked."""
    script = (converter / SCRIPT if converter.is_dir() else converter).resolve()
    if not script.is_file():
        raise FileNotFoundError(f"There is no {script}. Give --converter a checkout of llama.cpp, or its {SCRIPT}.")
    if any(option.startswith("--outf") for option in options):
        raise ValueError("Cannot pass --outfile on: OUT names the file.")
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as work:
        (keys_file := Path(work, "keys.json")).write_text(json.dumps(keys), "ascii")
        command = [python or sys.executable, in_converter.__file__, keys_file, script, folder.resolve()]
        # With no input, transformers cannot be told to run a folder's code.
        status = subprocess.run(
            [*map(str, command), "--outfile", str(Path(work, out.name)), *options], stdin=subprocess.DEVNULL
        )
        if status.returncode:
            raise OSError(
                "llama.cpp's converter failed, as it says above, so nothing was written. "
                "If it lacks torch or another module, name a Python that has them with --python."
            )
        written = sorted(set(Path(work).iterdir()) - {keys_file})
        if written and (fault := fault_in(written, keys)):
            raise ValueError(f"Nothing was written, as the converter's file {fault}.")
        return [path.replace(out.parent / path.name) for path in written]


def fault_in(files: Sequence[Path], keys: Json) -> str | None:
    """The first way in which a model's files do not hold this tokenizer."""
    readers = list(map(GGUFReader, files))
    found = {key: field.contents() for key in keys if (field := readers[0].get_field(key))}
    for key, wanted in keys.items():
        if key not in found:
            return f"has no {key}"
        value = found[key][: len(wanted)] if isinstance(wanted, list) else found[key]
        if value != wanted:
            return f"does not have the tokenizer's {key}"
    rows = [int(tensor.shape[-1]) for reader in readers for tensor in reader.tensors if tensor.name == _EMBEDDINGS]
    if rows and rows[0] != len(found[TOKENS]):
        return f"has {len(found[TOKENS]):,} tokens for {rows[0]:,} rows of embeddings"
    return None
