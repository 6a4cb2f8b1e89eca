"""Run the compiled loop from Python, on as many threads as the work pays for."""

from collections.abc import Sequence

import numpy as np

from pragya_tok.kernel.bpe.building import build_tables
from pragya_tok.kernel.bpe.merging import scratch_for
from pragya_tok.kernel.bpe.tables import Tables
from pragya_tok.kernel.bpe.vocabulary import Merges
from pragya_tok.kernel.cache import OUT_SLACK, Cache
from pragya_tok.kernel.cutting.automaton import Automaton
from pragya_tok.kernel.cutting.splitter import BacktrackingError, Splitter, piece_spans
from pragya_tok.kernel.jit import Box, boxed, specialised
from pragya_tok.kernel.loop import BACKTRACKS, BLOCK_SCRATCH, NEEDS_SCRATCH, empty_block, encode_texts, split_text
from pragya_tok.kernel.packing import PADDING, Share, divide
from pragya_tok.kernel.python_lists import CompiledLists
from pragya_tok.runtime.ragged import ID, Array, Ragged
from pragya_tok.runtime.threads import MAX_THREADS, parallel_map, thread_count
from pragya_tok.runtime.unicode import well_formed

NO_LIMIT = 1 << 62
OUT_SIZE = 1 << 22
MAX_SHARED_INTS = 1 << 18
SHORT_TEXT = 1 << 15


class Workspace:
    """What one thread needs to itself. A call's ids gather in `out`, as fresh memory costs more than encoding does."""

    def __init__(self, splitter: Splitter, tables: Tables) -> None:
        self.cache, self.scratch = Cache.empty(), scratch_for(BLOCK_SCRATCH)
        self.out, self.used = np.empty(OUT_SIZE, ID), 0
        self.bounds = np.zeros(2, np.int64)
        self._fixed = (splitter, tables, self.cache, empty_block())
        self.state = self.state_with(self.scratch, self.out)

    def state_with(self, scratch: Array, out: Array) -> Box:
        return boxed((*self._fixed, scratch, out))


class Encoder:
    def __init__(self, automaton: Automaton, merges: Merges) -> None:
        self.automaton = automaton
        self._tables = build_tables(merges)
        self.lists = CompiledLists(min(int(self._tables.ids.max()) + 1, MAX_SHARED_INTS))
        # A list's `pop` and `append` are atomic, so no lock is held that a fork could leave locked.
        self._idle: list[Workspace] = []
        space = self._borrow()
        self._run = specialised(encode_texts, space.state, PADDING, space.bounds, 0, 0)
        self._idle.append(space)

    def warm_up(self) -> None:
        """Have each thread's memory handed over now, which the first calls would otherwise wait for."""
        spaces = [self._borrow() for _ in range(thread_count())]
        for space in spaces:
            for array in (*space.cache, space.out):
                array[::512] |= 0
        self._idle += spaces

    def encode(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        """Each text's ids; with a limit, only its first ones, and the rest of the text is not read."""
        jobs = divide(texts, self.automaton if limit is None else None)
        held: list[Workspace] = []

        def work(job: Share) -> Ragged:
            packed, space = job.pack(), self._borrow(held)
            try:
                return self._encode_packed(space, *packed, NO_LIMIT if limit is None else limit)
            finally:
                held.append(space)

        try:
            parts = parallel_map(work, jobs)
            ids, offsets = Ragged.join(parts) if len(parts) > 1 else (parts[0].ids.copy(), parts[0].offsets)
        finally:
            while held and len(self._idle) < MAX_THREADS:
                space = held.pop()
                space.used = 0
                self._idle.append(space)
        if len(offsets) > len(texts) + 1:
            first_rows = np.cumsum([0, *(len(job.texts) for job in jobs[:-1])])
            offsets = np.delete(offsets, first_rows[[job.continues for job in jobs]])
        return Ragged(ids, offsets)

    def encode_one(self, text: str) -> list[int]:
        if len(text) <= SHORT_TEXT:
            try:
                data = text.encode()
            except UnicodeEncodeError:
                data = well_formed(text).encode()
            space = self._borrow()
            space.bounds[1] = len(data)
            count = self._run(space.state, data + PADDING, space.bounds, 0, NO_LIMIT)
            ids: list[int] = space.out[:count].tolist() if count > 0 else []
            self._idle.append(space)
            if count >= 0:
                return ids
        return self.encode([text]).ids.tolist()

    def pieces(self, text: str) -> Array:
        return piece_spans(self.automaton.splitter, text.encode(), split_text)

    def _encode_packed(self, space: Workspace, text: bytes, bounds: Array, limit: int) -> Ragged:
        """The ids may lie in the workspace, which must then stay with this call."""
        room, scratch, state, out, first = len(text) + OUT_SLACK, space.scratch, space.state, space.out, space.used
        # The last half is only ever borrowed, so that a very large call still encodes into memory that is warm.
        is_kept = first + room <= OUT_SIZE // 2
        if room > OUT_SIZE // 2:
            out, first = np.empty(room, ID), 0
            state = space.state_with(scratch, out)
        while True:
            offsets = bounds.copy()
            count = self._run(state, text, offsets, first, limit)
            if count >= 0:
                space.used += count * is_kept
                return Ragged(out[first : first + count] if is_kept else out[first : first + count].copy(), offsets)
            if count == BACKTRACKS:
                raise BacktrackingError
            scratch = scratch_for(max(NEEDS_SCRATCH - count, 2 * scratch.shape[1]))
            state = space.state_with(scratch, out)

    def _borrow(self, held: list[Workspace] | None = None) -> Workspace:
        try:
            return (held or self._idle).pop()
        except IndexError:
            return Workspace(self.automaton.splitter, self._tables)
