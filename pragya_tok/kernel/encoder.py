"""Run one vocabulary's program from Python."""

from collections.abc import Callable, Sequence

import numpy as np

from pragya_tok.kernel.lists import lists_of
from pragya_tok.kernel.machine import Machine
from pragya_tok.kernel.memory import (
    NEEDS_ROOM,
    NO_LIMIT,
    NOT_INTS,
    NOT_TEXTS,
    SHORT_TEXT,
    UNFINISHED,
    USUAL_SIZE,
    USUAL_TOKEN,
    Cache,
    Job,
    Request,
    Shortcut,
    Workspace,
)
from pragya_tok.kernel.switch import NotTextsError
from pragya_tok.kernel.tables import TOKENS, Program
from pragya_tok.kernel.workers import workers_of
from pragya_tok.runtime.added_tokens import NO_TOKENS, Tokens
from pragya_tok.runtime.ragged import ID, Array, Ragged
from pragya_tok.runtime.threads import thread_count

# A text's ids, or `None` if it needs the general path.
OneText = Callable[[object], list[int] | None]

MAX_REQUESTS, MAX_CACHES = 32, 4
# In bytes between two cuts. A longer stretch goes to the library.
LARGEST_SIZE = 1 << 27
# The most ids that are made room for before any are seen.
_FIRST_GUESS = 1 << 22


class Encoder:
    """`added` are the vocabulary's added tokens, in the order in which the program numbers them."""

    def __init__(self, machine: Machine, program: Program, added: Sequence[str]) -> None:
        self.program, self.lists, self._machine, self._added = program, lists_of(machine), machine, added
        self._workers = workers_of(machine)
        late = (step.tokens.numbers.tolist() for step in program.steps[program.early :] if step.kind == TOKENS)
        self._late = frozenset(added[number] for numbers in late for number in numbers if number < len(added))
        # By the tokens that are read as text. Those that are found inside chunks change what a cache holds.
        self._caches: dict[Tokens, Cache] = {}
        self._requests: dict[Tokens, Request] = {}
        self.shortcuts: dict[Tokens, OneText] = {}

    def warm_up(self) -> None:
        """Start the threads and make the cache now, which the first calls would otherwise wait for."""
        self._request(NO_TOKENS)
        with self._workers.turn:
            self._workers.hire(thread_count())

    def _request(self, as_text: Tokens) -> Request:
        request = self._requests.get(as_text)
        if request is None or request.cache.is_full:
            is_crowded = len(self._requests) >= MAX_REQUESTS or len(self._caches) >= MAX_CACHES
            if request or is_crowded:  # A call that is under way keeps what it has.
                self._caches, self._requests = {}, {}
                self.shortcuts.clear()
            key = as_text & self._late
            cache = self._caches.get(key) or self._caches.setdefault(key, Cache.empty())
            enabled = np.array([*(token not in as_text for token in self._added), True])
            early = self.program.steps[: self.program.early]
            finds = any(enabled[step.tokens.numbers].any() for step in early)
            request = Request(program=self.program, cache=cache, enabled=enabled, finds_tokens=finds)
            self._requests[as_text] = request
        return request

    def shortcut(self, as_text: Tokens) -> OneText:
        job, request = self._workers.short_job, self._request(as_text)
        shortcut = Shortcut(request=request, job=job, ints=self.lists.ints, none=id(None))
        function = self.shortcuts[as_text] = self._machine.bound("encode_one", (shortcut.address, shortcut))
        return function

    def encode(
        self, texts: tuple[str, ...], as_text: Tokens, beside: bytes = b"", columns: int = 1, limit: int | None = None
    ) -> tuple[Ragged, list[int]]:
        """Each text's ids, or token table with 4 `columns`; and the rows that are wrong, as they need the library.

        `beside` is empty, or has AFTER_TOKEN and AFTER_TEXT for each text. With a limit, a row may end anywhere after
        that many ids. Raises `NotTextsError`.
        """
        job = self._workers.borrow()
        encoded, statuses = self._run(job, texts, as_text, beside, columns, limit or NO_LIMIT)
        self._workers.give_back(job)
        if statuses is None:
            return encoded, []
        size = USUAL_SIZE
        while size < LARGEST_SIZE and (rows := np.flatnonzero(statuses == NEEDS_ROOM).tolist()):
            size *= 4
            roomy = self._workers.new_job(Workspace.sized(size, 8 * columns * size))
            again = tuple(texts[row] for row in rows), as_text, beside and bytes(beside[row] for row in rows)
            redone, new_statuses = self._run(roomy, *again, columns, limit or NO_LIMIT, is_alone=True)
            encoded, statuses[rows] = encoded.replaced(rows, redone), 0 if new_statuses is None else new_statuses
        return encoded, np.flatnonzero(statuses).tolist()

    def _run(
        self,
        job: Job,
        texts: tuple[str, ...],
        as_text: Tokens,
        beside: bytes,
        columns: int,
        limit: int,
        is_alone: bool = False,
    ) -> tuple[Ragged, Array | None]:
        machine, workers, request = self._machine, self._workers, self._request(as_text)
        characters = machine.start_job(job.address, request.address, texts, beside, columns, limit)
        if characters == NOT_TEXTS:
            workers.give_back(job)
            raise NotTextsError
        # Memory that is never touched costs nothing, and few texts have more ids than characters.
        ids = np.empty(min(columns * characters + 64, _FIRST_GUESS), ID)
        offsets, statuses = np.zeros(len(texts) + 1, np.int64), np.zeros(len(texts), np.uint8)
        wanted = 1 if is_alone or characters <= SHORT_TEXT else thread_count()
        turn, pool = workers.turn, workers.pool.address
        has_turn = wanted > 1 and turn.acquire(blocking=False)
        try:
            threads = workers.hire(wanted) if has_turn else 1
            faults = machine.run_job(job.address, pool, threads, ids, offsets, statuses)
            while faults & UNFINISHED:
                ids, job.request = _with_room(ids, job), self._request(as_text)
                faults = faults - UNFINISHED | machine.run_job(job.address, pool, threads, ids, offsets, statuses)
        finally:
            if has_turn:
                turn.release()
            job.__dict__.pop("request", None)
        ids.resize(columns * offsets.item(-1), refcheck=False)
        return Ragged(ids if columns == 1 else ids.reshape(-1, columns), offsets), statuses if faults else None

    def find_cut(self, text: str, start: int, end: int) -> int | None:
        """A place between `start` and `end` where the halves encode as the whole does."""
        job, request = self._workers.borrow(), self._request(NO_TOKENS)
        cut: int = self._machine.find_cut(job.address, request.address, str.__str__(text), start, end)
        self._workers.give_back(job)
        return cut if cut < end else None

    def join(self, ids: list[int], first: int, skipped: Array, room: int = 0) -> bytes | None:
        """The bytes of `ids[first:]`, or `None` if it holds anything but ints. `skipped` has a byte for each id."""
        out = np.empty((room or 8 * len(ids)) + USUAL_TOKEN, np.uint8)
        size = self._machine.decode(self.program.texts.address, skipped, ids, first, out)
        if size + USUAL_TOKEN > len(out):
            return self.join(ids, first, skipped, size)
        return None if size == NOT_INTS else out[:size].tobytes()


def _with_room(ids: Array, job: Job) -> Array:
    """Room for the round that waits, and for the rest at the rate so far."""
    used, needed = job.written, job.written + job.uncollected + 1
    if needed <= len(ids):
        return ids
    grown = np.empty(needed + int(1.25 * needed * job.characters_left / max(job.characters_done, 1)), ID)
    grown[:used] = ids[:used]
    return grown
