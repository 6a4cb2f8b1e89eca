"""Run one task: read its parts, encode them, and write its shards."""

import hashlib
import os
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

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


@dataclass(frozen=True)
class Job:
    """What all tasks share."""

    tokenizer: bytes  # pickled, so that a worker builds it once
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


_tokenizer: Callable[[bytes], Tokenizer] = lru_cache(1)(pickle.loads)


def run_task(job: Job, task: Task, report: Report = lambda size, tokens: None) -> list[Shard]:
    """`report` hears of each batch's bytes and tokens."""
    if task.recorded and all(_is_whole(job, shard) for shard in task.recorded):
        report(task.size, 0)
        return task.recorded
    tok = _tokenizer(job.tokenizer)
    shards: list[Shard] = []
    with using_threads(job.threads), ExitStack() as stack:
        writer, is_open = None, False
        for texts, size in _batches(job, task, tok):
            tokens = 0
            if texts:
                writer = writer or stack.enter_context(_Writer(job, task.number, len(shards)))
                goes_on = isinstance(texts[-1], Fragment)
                tokens = writer.add(
                    *_bounded(job, tok.encode_documents(texts, allow_special=job.allow_special), is_open, goes_on)
                )
                is_open = goes_on
                if not is_open and (writer.tokens >= SHARD_TOKENS or writer.documents >= SHARD_DOCUMENTS):
                    shards.append(writer.finish())
                    writer = None
            report(size, tokens)
        return [*shards, writer.finish()] if writer else shards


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
        self._ends.append(ends + self.tokens)
        self.tokens, self.documents = self.tokens + len(ids), self.documents + len(ends)
        return len(ids)

    def finish(self) -> Shard:
        job = self._job
        index = job.layout.index(job.id_type, np.concatenate(self._ends))
        self._ends.clear()
        self._file.seek(0)
        with self._file, self._partials[1].open("wb") as index_file, ThreadPoolExecutor(1) as pool:
            for file, data in ((self._file, job.layout.header(job.id_type, self.tokens)), (index_file, index)):
                file.write(data)
                file.flush()
            syncing = pool.map(os.fsync, (self._file.fileno(), index_file.fileno()))
            digest = file_hash(self._partials[0])
            list(syncing)
        self._partials[1].replace(job.out / (self._name + job.layout.index_suffix))
        self._partials[0].replace(job.out / f"{self._name}.bin")
        return Shard(self._name, self._task, self.documents, self.tokens, digest, hashlib.sha256(index).hexdigest())
