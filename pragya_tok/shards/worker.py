"""Run one task: read its parts, encode them, and write its shards."""

import hashlib
import os
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Semaphore

import numpy as np

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.joining import recut
from pragya_tok.corpus.options import Fragment, Reading
from pragya_tok.corpus.reading import Documents, Part, read_part
from pragya_tok.runtime.ragged import Array, Ragged, gather
from pragya_tok.runtime.threads import using_threads
from pragya_tok.shards.formats import Format
from pragya_tok.shards.manifest import PARTIAL, Shard, file_hash

# A task that cannot be divided, such as one huge compressed file, starts a further shard past either of these.
SHARD_TOKENS, SHARD_DOCUMENTS = 1 << 30, 1 << 22

Report = Callable[[int, int], None]


class Shared:
    """A tokenizer that is pickled only once, and that another process builds only once."""

    def __init__(self, tok: Tokenizer) -> None:
        self.tok = tok

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.tok)

    def __reduce__(self) -> tuple[Callable[[bytes], "Shared"], tuple[bytes]]:
        return _unpickled, (self._pickled,)


@lru_cache(1)
def _unpickled(data: bytes) -> Shared:
    return Shared(pickle.loads(data))


@dataclass(frozen=True)
class Job:
    """What all tasks share."""

    shared: Shared
    allow_special: tuple[str, ...]
    boundary_id: int
    boundary_first: bool
    reading: Reading
    layout: Format
    id_type: str
    out: Path
    threads: int = 1


@dataclass(frozen=True)
class Task:
    number: int
    parts: list[Part]
    recorded: list[Shard]  # what an earlier run made of it

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


def run_task(
    job: Job,
    task: Task,
    report: Report = lambda size, tokens: None,
    core: Semaphore | None = None,
) -> list[Shard]:
    """`report` hears of each batch's bytes and tokens. `core` is held while there is work for the CPU."""
    with ExitStack() as files:
        with core or nullcontext(), using_threads(job.threads):
            if task.recorded and all(_is_whole(job, shard) for shard in task.recorded):
                report(task.size, 0)
                return task.recorded
            writers = _write(job, task, report, files)
        return [writer.commit() for writer in writers]


def _write(job: Job, task: Task, report: Report, files: ExitStack) -> list["_Writer"]:
    tok, writer, is_open = job.shared.tok, None, False
    writers: list[_Writer] = []
    for texts, size in _batches(job, task, tok):
        tokens = 0
        if texts:
            if not writer:
                writers.append(writer := files.enter_context(_Writer(job, task.number, len(writers))))
            goes_on = isinstance(texts[-1], Fragment)
            encoded = tok.encode_documents(texts, allow_special=job.allow_special)
            tokens, is_open = writer.add(*_bounded(job, encoded, is_open, goes_on)), goes_on
            if not is_open and (writer.tokens >= SHARD_TOKENS or writer.documents >= SHARD_DOCUMENTS):
                writer.finish()
                writer = None
        report(size, tokens)
    if writer:
        writer.finish()
    return writers


def _batches(job: Job, task: Task, tok: Tokenizer) -> Iterator[Documents]:
    for part in task.parts:
        yield from recut(read_part(part, job.reading), tok.engine.safe_cut, part.source.label)


def _bounded(job: Job, encoded: Ragged, continues: bool, goes_on: bool) -> tuple[Array, Array]:
    """The ids with their boundary tokens, and where documents end. The first text may continue one, the last go on."""
    ends = encoded.offsets[1 : len(encoded.offsets) - goes_on]
    places = encoded.offsets[continues:-1] if job.boundary_first else ends
    shifts = np.arange(1, len(ends) + 1) - (job.boundary_first and continues)
    # Runs of text and single boundary tokens take turns.
    pool = np.concatenate([encoded.ids, [job.boundary_id]], dtype=job.id_type, casting="unsafe")
    starts, lengths = np.full(2 * len(places) + 1, len(encoded.ids)), np.ones(2 * len(places) + 1, np.int64)
    starts[::2], lengths[::2] = np.append(0, places), np.diff(places, prepend=0, append=len(encoded.ids))
    return gather(pool, starts, lengths), ends + shifts


def _is_whole(job: Job, shard: Shard) -> bool:
    hashes = {f"{shard.name}.bin": shard.sha256, shard.name + job.layout.index_suffix: shard.index_sha256}
    return all((job.out / name).is_file() and file_hash(job.out / name) == digest for name, digest in hashes.items())


class _Writer:
    """One shard. Its files get their names only once they are whole and on disk."""

    def __init__(self, job: Job, task: int, number: int) -> None:
        self._job, self._task, self._name = job, task, f"shard-{task:06}-{number:03}"
        self._partials = [job.out / f".{uuid.uuid4().hex}{PARTIAL}" for _ in range(2)]
        self._file = self._partials[0].open("wb")
        self._file.write(bytes(job.layout.header_size))
        # A header holds the count of ids, so a file that has one is hashed once it is whole.
        self._digest = None if job.layout.header_size else hashlib.sha256()
        self._ends = [np.zeros(1, np.int64)]
        self.tokens = self.documents = 0

    def __enter__(self) -> "_Writer":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._file.close()
        finally:
            for path in self._partials:
                path.unlink(missing_ok=True)

    def add(self, ids: Array, ends: Array) -> int:
        self._file.write(ids.data)
        if self._digest:
            self._digest.update(ids.data)
        self._ends.append(ends + self.tokens)
        self.tokens, self.documents = self.tokens + len(ids), self.documents + len(ends)
        return len(ids)

    def finish(self) -> None:
        job = self._job
        index = job.layout.index(job.id_type, np.concatenate(self._ends))
        self._ends.clear()
        with self._file:
            self._file.seek(0)
            self._file.write(job.layout.header(job.id_type, self.tokens))
        self._partials[1].write_bytes(index)
        digest = self._digest.hexdigest() if self._digest else file_hash(self._partials[0])
        self._hashes = digest, hashlib.sha256(index).hexdigest()

    def commit(self) -> Shard:
        job = self._job
        for partial, suffix in zip(self._partials[::-1], (job.layout.index_suffix, ".bin"), strict=True):
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(job.out / (self._name + suffix))
        return Shard(self._name, self._task, self.documents, self.tokens, *self._hashes)
