"""The record of what a folder of shards holds, and what it was made from."""

import hashlib
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from pragya_tok.corpus.inputs import STDIN, Input
from pragya_tok.runtime.folder.location import read_file
from pragya_tok.runtime.folder.names import is_plain_name
from pragya_tok.runtime.validation import Json, as_json, json_field, naming_errors, parse_json
from pragya_tok.shards.formats import FORMATS

MANIFEST = "manifest.json"
VERSION = 1
PARTIAL = ".partial"
SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class Shard:
    name: str  # without a suffix
    task: int
    documents: int
    tokens: int
    sha256: str
    index_sha256: str


@dataclass
class Manifest:
    job: Json  # everything that decides the shards' bytes
    shards: list[Shard]
    complete: bool = False

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        with naming_errors(folder / MANIFEST):
            document = parse_json(read_file(folder / MANIFEST))
            if document.get("version") != VERSION:
                raise ValueError(f"it is not a shard manifest of version {VERSION}")
            job = json_field(document, "job", dict)
            if json_field(job, "format", str) not in FORMATS or job.get("id_type") not in ("<u2", "<i4", "<u4"):
                raise ValueError("its format or id type is unknown")
            return cls(job, list(map(_shard, json_field(document, "shards", list))), document.get("complete") is True)

    def write(self, folder: Path) -> None:
        shards = sorted(self.shards, key=lambda shard: shard.name)
        totals = {key: sum(getattr(shard, key) for shard in shards) for key in ("documents", "tokens")}
        document = {"version": VERSION, "complete": self.complete, **totals, "job": self.job}
        with (partial := folder / f".{MANIFEST}{PARTIAL}").open("wb") as file:
            file.write(as_json(document | {"shards": list(map(asdict, shards))}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / MANIFEST)


def _shard(entry: object) -> Shard:
    if not isinstance(entry, dict) or not is_plain_name(entry.get("name")):
        raise ValueError("a shard's name is not that of a file in the folder")
    counts = [json_field(entry, key, int) for key in ("task", "documents", "tokens")]
    if min(counts) < 0:
        raise ValueError("a shard has a negative count")
    return Shard(
        entry["name"],
        counts[0],
        counts[1],
        counts[2],
        json_field(entry, "sha256", str),
        json_field(entry, "index_sha256", str),
    )


def identity(source: Input) -> Json:
    """Enough to notice a changed input without reading all of it. What came from a pipe is hashed whole."""
    assert source.path is not None
    if source.path.name.endswith(PARTIAL):
        return {"path": STDIN, "bytes": source.size, "sha256": file_hash(source.path)}
    with source.path.open("rb") as file:
        head = file.read(SAMPLE_BYTES)
        file.seek(max((source.size or 0) - SAMPLE_BYTES, 0))
        sample = hashlib.sha256(head + file.read(SAMPLE_BYTES)).hexdigest()
    path = os.fsencode(source.path).decode("utf-8", "backslashreplace")
    return {"path": path, "bytes": source.size, "modified_ns": source.path.stat().st_mtime_ns, "ends_sha256": sample}


def file_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
