"""Write documents into a run of shards. A shard's files get their names only once they are whole and on disk."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from pragya_tok.runtime.ragged import Array
from pragya_tok.shards.formats import Format
from pragya_tok.shards.manifest import MASK, PARTIAL, Shard, file_hash, put_in_place

# A further shard starts past either of these, as in one huge compressed file, but only for FEWEST_TOKENS or more.
SHARD_TOKENS, SHARD_DOCUMENTS, FEWEST_TOKENS = 1 << 30, 1 << 22, 1 << 22


class Run(NamedTuple):
    """Some ids of the stream. The last document may go on in the next run."""

    ids: Array
    ends: Array  # of the documents, in `ids`
    mask: Array | None = None  # `None` stands for all true


@dataclass(frozen=True)
class Place:
    """Where and how shards are written."""

    folder: Path
    layout: Format
    id_type: str

    def hashes(self, shard: Shard) -> dict[Path, str]:
        by_suffix = {".bin": shard.sha256, self.layout.index_suffix: shard.index_sha256, MASK: shard.mask_sha256}
        return {self.folder / (shard.name + suffix): digest for suffix, digest in by_suffix.items() if digest}

    def is_whole(self, shard: Shard) -> bool:
        return all(path.is_file() and file_hash(path) == digest for path, digest in self.hashes(shard).items())


class Writer:
    """Its shards are named `prefix` and a number. Leaving its `with` block removes whatever was not committed."""

    def __init__(self, place: Place, prefix: str, task: int) -> None:
        self._place, self._prefix, self._task = place, prefix, task
        self._shards: list[_OpenShard] = []
        self._waiting: list[Run] = []  # what has come since the last shard was full

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        for shard in self._shards:
            shard.discard()

    def add(self, run: Run) -> None:
        self._waiting.append(run)
        if self._shards and self._shards[-1].is_full:
            if sum(len(each.ids) for each in self._waiting) < FEWEST_TOKENS:
                return
            self._shards[-1].finish()
        if not self._shards or self._shards[-1].is_full:
            self._shards.append(_OpenShard(self._place, f"{self._prefix}-{len(self._shards):03}", self._task))
        self._flush()

    def finish(self) -> None:
        """All that is left after this is to wait for the disk."""
        if self._shards:
            self._flush()
            self._shards[-1].finish()

    def commit(self) -> list[Shard]:
        return [shard.commit() for shard in self._shards]

    def _flush(self) -> None:
        while self._waiting:
            self._shards[-1].add(self._waiting.pop(0))


class _OpenShard:
    def __init__(self, place: Place, name: str, task: int) -> None:
        self._place, self._name, self._task = place, name, task
        self._files: dict[str, BinaryIO] = {}  # by suffix
        self._open(".bin").write(bytes(place.layout.header_size))
        # A header holds the count of ids, so a file that has one is hashed once it is whole.
        self._digests = {} if place.layout.header_size else {".bin": hashlib.sha256()}
        self._ends, self._tokens, self._documents = [np.zeros(1, np.int64)], 0, 0
        self.is_full = False

    def _open(self, suffix: str) -> BinaryIO:
        self._files[suffix] = (self._place.folder / f".{uuid.uuid4().hex}{PARTIAL}").open("wb")
        return self._files[suffix]

    def _write(self, suffix: str, values: Array) -> None:
        self._files[suffix].write(values.data)
        if suffix in self._digests:
            self._digests[suffix].update(values.data)

    def add(self, run: Run) -> None:
        self._write(".bin", run.ids)
        if run.mask is not None and MASK not in self._files:
            self._open(MASK)
            self._digests[MASK] = hashlib.sha256()
            for done in range(0, self._tokens, 1 << 20):
                self._write(MASK, np.ones(min(self._tokens - done, 1 << 20), bool))
        if MASK in self._files:
            self._write(MASK, np.ones(len(run.ids), bool) if run.mask is None else run.mask)
        self._ends.append(run.ends + self._tokens)
        self._tokens, self._documents = self._tokens + len(run.ids), self._documents + len(run.ends)
        is_between_documents = bool(len(run.ends) and run.ends[-1] == len(run.ids))
        self.is_full = is_between_documents and (self._tokens >= SHARD_TOKENS or self._documents >= SHARD_DOCUMENTS)

    def finish(self) -> None:
        layout, id_type = self._place.layout, self._place.id_type
        self._open(layout.index_suffix).write(layout.index(id_type, np.concatenate(self._ends)))
        self._ends.clear()
        self._files[".bin"].seek(0)
        self._files[".bin"].write(layout.header(id_type, self._tokens))
        for file in self._files.values():
            file.close()
        self._hashes = {
            suffix: self._digests[suffix].hexdigest() if suffix in self._digests else file_hash(Path(file.name))
            for suffix, file in self._files.items()
        }

    def commit(self) -> Shard:
        for suffix, file in reversed(self._files.items()):
            put_in_place(Path(file.name), self._place.folder / (self._name + suffix))
        hashes = self._hashes[".bin"], self._hashes[self._place.layout.index_suffix], self._hashes.get(MASK)
        return Shard(self._name, self._task, self._documents, self._tokens, *hashes)

    def discard(self) -> None:
        for file in self._files.values():
            Path(file.name).unlink(missing_ok=True)
            with suppress(OSError):  # On a full disk, closing fails too.
                file.close()
