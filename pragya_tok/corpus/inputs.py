"""Turn files, folders, globs and `-` into a list of inputs, and open them."""

import codecs
import glob
import io
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pragya_tok.corpus.compression import DAMAGE, SUFFIXES, decompressing
from pragya_tok.runtime.folder.location import Folder, Source

logger = logging.getLogger("pragya_tok")

STDIN = "standard input"
MAGIC = {b"PAR1": "parquet", b"%PDF": "pdf", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_DATASET_STATE, _DATASET_SPLITS = "state.json", "dataset_dict.json"
# Files that hold data in a form that cannot be read. In a folder they are an error, where an image is passed over.
_UNREADABLE = {
    *(".zip", ".tar", ".tgz", ".7z", ".rar", ".lz4", ".lz", ".br", ".snappy", ".z", ".warc"),
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".epub"),
    *(".avro", ".orc", ".tfrecord", ".tfrecords", ".mds", ".lance", ".h5", ".hdf5", ".msgpack"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".pkl", ".pickle", ".npy", ".npz"),
}
_FORMATS = {
    **dict.fromkeys([".txt", ".text", ".md", ".markdown", ".rst"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".jsonlines"], "jsonl"),
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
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
        return _FORMATS.get((name.with_suffix("") if name.suffix in SUFFIXES else name).suffix)


@dataclass(frozen=True)
class Opened:
    stream: io.BufferedReader  # buffered and decompressed
    raw: io.BufferedReader
    is_compressed: bool


def find_inputs(sources: Source | Iterable[Source], skipping: Path | None = None) -> list[Input]:
    """In the order given; within a folder or glob, in name order. `skipping` is the folder being written to."""
    inputs: dict[Path | str, Input] = {}
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    for path, count in Counter(Path(source).expanduser().resolve() for source in sources).items():
        if count > 1:
            raise ValueError(
                f"{path} is named {count} times, but each file is read once. "
                f"To count it more in training, name it once and pass --weight FILE={count}."
            )
    for source in sources:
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
    if saved := _dataset_files(folder):
        yield from saved
        return
    for path in sorted(folder.iterdir()):
        if skipping and path.resolve() == skipping.resolve():
            continue
        if path.name == _DATASET_SPLITS:
            logger.warning(
                "%s holds a dataset's splits, and all are read. Name a split's folder for that alone.", folder
            )
        elif path.name.startswith("."):
            logger.warning("Skipped %s, which is hidden. Name it to read it.", path)
        elif path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):
                yield from _inside(path, skipping)
        elif _is_binary(path):
            logger.warning("Skipped %s, which is not text.", path)
        else:
            yield path


def _dataset_files(folder: Path) -> list[Path]:
    """Those of a folder that `save_to_disk` wrote. It also holds descriptions, and may hold caches of the same rows."""
    if not ((folder / _DATASET_STATE).is_file() and (folder / "dataset_info.json").is_file()):
        return []
    listed = Folder(folder).read_json(_DATASET_STATE).get("_data_files") or []
    files = [folder / Path(entry["filename"]).name for entry in listed]
    if missing := [file for file in files if not file.is_file()]:
        raise FileNotFoundError(f"No such file: {missing[0]}, which {_DATASET_STATE} lists")
    return files


def _is_binary(path: Path) -> bool:
    """Whether the file is neither text nor data. One that only looks like data is read, and so gives its error."""
    if Input(path, path.name).named_format or path.suffix.lower() in _UNREADABLE:
        return False
    with suppress(*DAMAGE), opened(Input(path, str(path))) as file:
        head = file.stream.read(4096)
        return b"\0" in head and not file.is_compressed and not head.startswith((*MAGIC, *UTF16_MARKS))
    return False


@contextmanager
def opened(source: Input) -> Iterator[Opened]:
    with ExitStack() as stack:
        file = stack.enter_context(source.path.open("rb")) if source.path else sys.stdin.buffer
        raw = file if isinstance(file, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, file))
        if stream := decompressing(raw):
            yield Opened(stack.enter_context(io.BufferedReader(cast(io.RawIOBase, stream), 1 << 16)), raw, True)
        else:
            yield Opened(raw, raw, False)
