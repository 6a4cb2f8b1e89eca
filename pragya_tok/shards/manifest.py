"""The record of what a folder of shards holds, and what it was made from."""

import hashlib
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pragya_tok.corpus.inputs import STDIN, Input
from pragya_tok.runtime.folder.location import read_file
from pragya_tok.runtime.folder.names import is_plain_name
from pragya_tok.runtime.validation import Json, as_json, json_field, naming_errors, parse_json
from pragya_tok.shards.formats import FORMATS

MANIFEST = "manifest.json"
VERSION, READABLE_VERSIONS = 2, (1, 2)
SKIPPED = "skipped.jsonl"
MASK = ".mask"
# Each task's validation documents and bad records, which are put together at the end and kept for resuming.
BY_TASK = ".tasks"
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
    mask_sha256: str | None = None  # A shard with no chat has no mask.


@dataclass(frozen=True)
class Outcome:
    """What a task made."""

    shards: list[Shard]
    held: list[Shard] = field(default_factory=list)  # its validation documents, in BY_TASK
    skipped: int = 0
    lines: list[int] = field(default_factory=list)  # by part, which gives a bad record its line in the whole file


@dataclass
class Manifest:
    job: Json  # everything that decides the shards' bytes
    plan: list[list[int]]  # see `planning.py`; version 1 did not record it
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by task
    validation: list[Shard] = field(default_factory=list)
    complete: bool = False

    @property
    def shards(self) -> list[Shard]:
        return [shard for _, outcome in sorted(self.outcomes.items()) for shard in outcome.shards]

    @property
    def skipped(self) -> int:
        return sum(outcome.skipped for outcome in self.outcomes.values())

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        with naming_errors(folder / MANIFEST):
            document: Json = {"validation": [], "tasks": []}
            document |= parse_json(read_file(folder / MANIFEST))
            if document.get("version") not in READABLE_VERSIONS:
                raise ValueError("it is not a shard manifest of a version that this release reads")
            job = json_field(document, "job", dict)
            if json_field(job, "format", str) not in FORMATS or job.get("id_type") not in ("<u2", "<i4", "<u4"):
                raise ValueError("its format or id type is unknown")
            tasks = [task if isinstance(task, dict) else {} for task in json_field(document, "tasks", list)]
            outcomes = {
                number: Outcome(
                    [], _shards(task, "held"), json_field(task, "skipped", int), json_field(task, "lines", list)
                )
                for number, task in enumerate(tasks)
                if "held" in task
            }
            for shard in _shards(document, "shards"):
                outcomes.setdefault(shard.task, Outcome([])).shards.append(shard)
            plan = [json_field(task, "inputs", list) for task in tasks]
            return cls(job, plan, outcomes, _shards(document, "validation"), document.get("complete") is True)

    def write(self, folder: Path) -> None:
        tasks: list[Json] = [{"inputs": inputs} for inputs in self.plan]
        for number, outcome in self.outcomes.items():
            tasks[number] |= {
                "held": list(map(asdict, outcome.held)),
                "skipped": outcome.skipped,
                "lines": outcome.lines,
            }
        lists = {"shards": self.shards, "validation": self.validation}
        totals = {key: sum(getattr(shard, key) for shard in lists["shards"]) for key in ("documents", "tokens")}
        document = {"version": VERSION, "complete": self.complete, **totals, "skipped": self.skipped, "job": self.job}
        document |= {key: list(map(asdict, shards)) for key, shards in lists.items()} | {"tasks": tasks}
        (partial := folder / f".{MANIFEST}{PARTIAL}").write_bytes(as_json(document))
        put_in_place(partial, folder / MANIFEST)


def put_in_place(partial: Path, path: Path) -> None:
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def _shards(document: Json, key: str) -> list[Shard]:
    return list(map(_shard, json_field(document, key, list)))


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
        json_field(entry, "mask_sha256", str) if entry.get("mask_sha256") else None,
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
