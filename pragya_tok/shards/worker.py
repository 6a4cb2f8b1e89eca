"""Run one task: read its parts, encode them, and write its shards."""

import hashlib
import json
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Semaphore

import numpy as np

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.joining import recut
from pragya_tok.corpus.options import BadRecordError, Fragment, Reading
from pragya_tok.corpus.reading import Documents, Part, read_part
from pragya_tok.corpus.records import Records
from pragya_tok.runtime.chat.marked_text import ProtectedText, is_protected
from pragya_tok.runtime.ragged import Array, gather, routed, running_total
from pragya_tok.runtime.threads import using_threads
from pragya_tok.shards.chats import Chats, encode_chats, own_text
from pragya_tok.shards.manifest import BY_TASK, PARTIAL, Outcome, put_in_place
from pragya_tok.shards.writing import Place, Run, Writer

# In characters. A document's side of the split has to be known before all of a very long one has been read.
HASHED_START = 1 << 15

Report = Callable[[int, int], None]


class Shared:
    """A tokenizer that is pickled only once, and that another process builds only once."""

    def __init__(self, tok: Tokenizer, chats: str, date: str | None) -> None:
        self.tok, self.masks, self._arguments = tok, chats == "masked", (tok, chats, date)
        self.chats = None if chats == "joined" else Chats(tok, self.masks, date)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self._arguments)

    def __reduce__(self) -> tuple[Callable[[bytes], "Shared"], tuple[bytes]]:
        return _unpickled, (self._pickled,)


@lru_cache(1)
def _unpickled(data: bytes) -> Shared:
    return Shared(*pickle.loads(data))


@dataclass(frozen=True)
class Job:
    """What all tasks share."""

    shared: Shared
    allow_special: tuple[str, ...]
    boundary_id: int
    boundary_first: bool
    reading: Reading
    place: Place
    validation: float
    skips_bad: bool
    threads: int = 1

    @property
    def by_task(self) -> Place:
        return replace(self.place, folder=self.place.folder / BY_TASK)

    def skipped_path(self, task: int) -> Path:
        """A line for each bad record: its part's number, what it is counted in, its number in the part, the cause."""
        return self.by_task.folder / f"skipped-{task:06}.jsonl"


@dataclass(frozen=True)
class Task:
    number: int
    parts: list[Part]
    recorded: Outcome | None  # what an earlier run made of it

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


def run_task(
    job: Job, task: Task, report: Report = lambda size, tokens: None, core: Semaphore | None = None
) -> Outcome:
    """`report` hears of each batch's bytes and tokens. `core` is held while there is work for the CPU."""
    with ExitStack() as files:
        with core or nullcontext(), using_threads(job.threads):
            if task.recorded and _is_whole(job, task.number, task.recorded):
                report(task.size, 0)
                return task.recorded
            reader = files.enter_context(_Reader(job, task))
            places = (job.place, "shard"), (job.by_task, "held")
            writers = [files.enter_context(Writer(at, f"{name}-{task.number:06}", task.number)) for at, name in places]
            _write(job, reader.batches(), writers, report)
        return Outcome(writers[0].commit(), writers[1].commit(), reader.commit(), reader.lines)


def _is_whole(job: Job, task: int, outcome: Outcome) -> bool:
    has_list = not outcome.skipped or job.skipped_path(task).is_file()
    return has_list and all(map(job.place.is_whole, outcome.shards)) and all(map(job.by_task.is_whole, outcome.held))


class _Reader:
    """A task's documents, and the list of the bad records that it passed over."""

    def __init__(self, job: Job, task: Task) -> None:
        self._job, self._task, self._skipped = job, task, 0
        self._partial = job.by_task.folder / f".{uuid.uuid4().hex}{PARTIAL}"
        self._list = self._partial.open("w", encoding="ascii") if job.skips_bad else None
        self.lines: list[int] = []

    def __enter__(self) -> "_Reader":
        return self

    def __exit__(self, *_: object) -> None:
        if self._list:
            self._partial.unlink(missing_ok=True)
            self._list.close()

    def batches(self) -> Iterator[Documents]:
        shared, reading = self._job.shared, self._job.reading
        for part in self._task.parts:
            records = Records(reading.field, self._on_bad, shared.chats.render_to_learn if shared.chats else None)
            if part.span != range(0):
                yield from recut(read_part(part, reading, records), shared.tok.engine.safe_cut, part.source.label)
            self.lines.append(records.lines)

    def _on_bad(self, error: BadRecordError) -> None:
        if not self._list:
            advice = "Mend it and run the same command, or pass --skip-bad"
            raise BadRecordError(error.number, f"{error.cause.rstrip('.')}. {advice}", error.unit) from None
        print(json.dumps([len(self.lines), error.unit, error.number, error.cause]), file=self._list)
        self._skipped += 1

    def commit(self) -> int:
        if self._list and self._skipped:
            self._list.close()
            put_in_place(self._partial, self._job.skipped_path(self._task.number))
        else:
            self._job.skipped_path(self._task.number).unlink(missing_ok=True)
        return self._skipped


def _write(job: Job, batches: Iterator[Documents], writers: list[Writer], report: Report) -> None:
    """`writers` are for the documents to train on, and for those that are held out."""
    open_side: bool | None = None  # whether the document that the last batch left unfinished is held out
    for texts, size in batches:
        tokens, groups = 0, {False: texts}
        if job.validation and texts:
            sides = [_is_held(text, job.validation) for text in texts]
            sides[0] = sides[0] if open_side is None else open_side
            groups = {
                side: [text for text, its in zip(texts, sides, strict=True) if its == side] for side in set(sides)
            }
        was_open, open_side = open_side, None if texts else open_side
        for side, group in groups.items():
            if group:
                goes_on = isinstance(group[-1], Fragment)
                writers[side].add(run := _encoded(job, group, was_open == side, goes_on))
                tokens, open_side = tokens + len(run.ids), side if goes_on else open_side
        report(size, tokens)
    for writer in writers:
        writer.finish()


def _is_held(document: str, fraction: float) -> bool:
    digest = hashlib.sha256(own_text(document)[:HASHED_START].encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") < fraction * (1 << 64)


def _encoded(job: Job, texts: list[str], continues: bool, goes_on: bool) -> Run:
    """With their boundary tokens; a chat has only what its template writes. The first text may continue a document."""
    tok, masks = job.shared.tok, job.shared.masks
    is_bounded = np.array([type(text) is not ProtectedText for text in texts])
    plain = partial(tok.encode_documents, allow_special=job.allow_special)
    has_chats = not is_bounded.all()
    encoded = routed(texts, is_protected, plain, partial(encode_chats, tok, masks=masks)) if has_chats else plain(texts)
    is_bounded[0 if job.boundary_first else -1] &= not (continues if job.boundary_first else goes_on)
    places = (encoded.offsets[:-1] if job.boundary_first else encoded.offsets[1:])[is_bounded]
    ends = running_total(encoded.lengths + is_bounded)[1 : len(texts) + 1 - goes_on]
    if not (has_chats and masks):
        return Run(_inserted(encoded.ids, places, job.boundary_id, job.place.id_type), ends)
    signed = _inserted(encoded.ids, places, job.boundary_id, "int32")
    return Run(np.maximum(signed, ~signed).astype(job.place.id_type), ends, signed >= 0)


def _inserted(values: Array, places: Array, value: int, dtype: str) -> Array:
    """As `np.insert` does, in a fraction of the time: runs of the values and the single value take turns."""
    pool = np.concatenate([values, [value]], dtype=dtype, casting="unsafe")
    starts, lengths = np.full(2 * len(places) + 1, len(values)), np.ones(2 * len(places) + 1, np.int64)
    starts[::2], lengths[::2] = np.append(0, places), np.diff(places, prepend=0, append=len(values))
    return gather(pool, starts, lengths)
