"""Turn files, folders, globs and `-` into a list of inputs, and open them."""

import glob
import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pragya_tok.runtime.folder.location import Source

logger = logging.getLogger("pragya_tok")

STDIN = "standard input"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")
_FORMATS = {
    **dict.fromkeys([".txt", ".text", ".md", ".markdown", ".rst"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".jsonlines"], "jsonl"),
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".pdf": "pdf",
}


@dataclass(frozen=True)
class Input:
    path: Path | None  # None is standard input
    label: str
    size: int | None = None

    @property
    def named_format(self) -> str | None:
        name = Path(self.label.lower())
        return _FORMATS.get((name.with_suffix("") if name.suffix in _COMPRESSED_SUFFIXES else name).suffix)


@dataclass(frozen=True)
class Opened:
    stream: io.BufferedReader  # buffered and decompressed
    raw: io.BufferedReader
    is_compressed: bool


def find_inputs(sources: Source | Iterable[Source], skipping: Path | None = None) -> list[Input]:
    """In the order given; within a folder or glob, in name order. `skipping` is the folder being written to."""
    inputs: dict[Path | str, Input] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if source == "-":
            inputs[STDIN] = Input(None, STDIN)
            continue
        path = Path(source).expanduser()
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
        if not matches:
            raise FileNotFoundError(f"No such file or folder: {source}")
        for file in (file for match in matches for file in (_inside(match, skipping) if match.is_dir() else [match])):
            inputs.setdefault(file.resolve(), Input(file, str(file), file.stat().st_size if file.is_file() else None))
    if not inputs:
        raise ValueError("There are no files to read.")
    return list(inputs.values())


def _inside(folder: Path, skipping: Path | None) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if skipping and path.resolve() == skipping.resolve():
            continue
        if path.name.startswith("."):
            logger.warning("Skipped %s, which is hidden. Name it to read it.", path)
        elif path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):
                yield from _inside(path, skipping)
        elif _is_binary(path):
            logger.warning("Skipped %s, which is not text.", path)
        else:
            yield path


def _is_binary(path: Path) -> bool:
    if Input(path, path.name).named_format:
        return False
    with opened(Input(path, str(path))) as file:
        head = file.stream.read(4096)
    return b"\0" in head and not head.startswith(b"PAR1")


@contextmanager
def opened(source: Input) -> Iterator[Opened]:
    with ExitStack() as stack:
        file = stack.enter_context(source.path.open("rb")) if source.path else sys.stdin.buffer
        raw = file if isinstance(file, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, file))
        head = raw.peek(4)
        codec = next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)
        if codec is None:
            yield Opened(raw, raw, False)
        else:
            import pyarrow

            stream = pyarrow.CompressedInputStream(pyarrow.PythonFile(raw, "r"), codec)
            yield Opened(stack.enter_context(io.BufferedReader(stream, 1 << 16)), raw, True)
