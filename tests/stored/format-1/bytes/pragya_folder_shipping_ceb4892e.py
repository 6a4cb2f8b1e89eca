"""Copy the modules that a tokenizer class needs into a Hub folder, flat, changing only their import lines.

Their names end in a digest of the code: transformers 4 keeps modules by the folder's base name, and would otherwise
mix two releases in one process.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from .pragya_folder_names_ceb4892e import ENTRY, SHIPPED_MODULE

PACKAGE = "pragya_tok"
# The module and class for each kind of vocabulary.
CLASSES = {
    "ranks": ("hf.kinds.ranks", "PragyaTokenizer"),
    "tokenizer.json": ("hf.kinds.tokenizer_json", "PragyaJsonTokenizer"),
    "word-bpe": ("hf.kinds.word_bpe", "PragyaWordTokenizer"),
    "sentencepiece": ("hf.kinds.sentence_piece", "PragyaSentencePieceTokenizer"),
    "bytes": ("hf.kinds.raw_bytes", "PragyaByteTokenizer"),
}

_HERE = Path(__file__)
_IMPORT = re.compile(rf"^( *)from {PACKAGE}\.([\w.]+) import (\w+|\()(?: as (\w+))?", re.MULTILINE)
_ENTRY_TEXT = '''"""The entry to this tokenizer's code, which is a copy of modules of pragya-tok."""

from typing import TYPE_CHECKING

from {module} import {name}

# transformers fetches only the files that are named here.
if TYPE_CHECKING:
{others}

__all__ = ["{name}"]
'''


def is_remote_code() -> bool:
    return bool(SHIPPED_MODULE.fullmatch(_HERE.name))


def auto_map_of(kind: str) -> dict[str, list[str | None]]:
    return {"AutoTokenizer": [f"{ENTRY.removesuffix('.py')}.{CLASSES[kind][1]}", None]}


@cache
def shipped_code(kind: str) -> dict[str, bytes]:
    root, name = CLASSES[kind]
    if own := SHIPPED_MODULE.fullmatch(_HERE.name):
        digest = own[1]
        files = {path.stem: path.read_text("utf-8") for path in _HERE.parent.glob(f"pragya_*_{digest}.py")}
    else:
        sources = _sources(root)
        digest = hashlib.sha256("".join(sources[module] for module in sorted(sources)).encode()).hexdigest()[:8]
        files = {_flat(module, digest): _rewritten(source, digest) for module, source in sources.items()}
    others = "\n".join(f"    from .{module} import *" for module in sorted(files))
    entry = _ENTRY_TEXT.format(module=f".{_flat(root, digest)}", name=name, others=others)
    return {ENTRY: entry.encode(), **{f"{module}.py": files[module].encode() for module in sorted(files)}}


def _path(module: str) -> Path:
    return _HERE.parent.parent.joinpath(*module.split(".")).with_suffix(".py")


def _imported(statement: re.Match[str]) -> str:
    return statement[2] if _path(statement[2]).is_file() else f"{statement[2]}.{statement[3]}"


def _sources(root: str) -> dict[str, str]:
    sources: dict[str, str] = {}
    pending = [root]
    while pending:
        if (module := pending.pop()) not in sources:
            sources[module] = _path(module).read_text("utf-8")
            pending += map(_imported, _IMPORT.finditer(sources[module]))
    return sources


def _flat(module: str, digest: str) -> str:
    return f"pragya_{module.replace('.', '_')}_{digest}"


def _rewritten(source: str, digest: str) -> str:
    def flatten(statement: re.Match[str]) -> str:
        indent, parent, name, alias = statement.groups()
        module = _imported(statement)
        if module == parent:
            return statement[0].replace(f"{PACKAGE}.{parent}", f".{_flat(module, digest)}")
        return f"{indent}from . import {_flat(module, digest)} as {alias or name}"

    return _IMPORT.sub(flatten, source)
