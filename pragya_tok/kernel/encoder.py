"""Run the compiled loop from Python, on as many threads as the work pays for."""

from collections.abc import Sequence

import numpy as np

from pragya_tok.kernel.automaton import Automaton
from pragya_tok.kernel.building import build_tables
from pragya_tok.kernel.cache import OUT_SLACK, Cache
from pragya_tok.kernel.encoding import BACKTRACKS, BLOCK_SCRATCH, NEEDS_SCRATCH, empty_block, encode_texts
from pragya_tok.kernel.jit import specialised
from pragya_tok.kernel.merging import scratch_for
from pragya_tok.kernel.packing import PADDING, Share, divide
from pragya_tok.kernel.splitter import Splitter, backtracking_error
from pragya_tok.kernel.tables import Tables
from pragya_tok.kernel.vocabulary import Merges
from pragya_tok.ragged import ID, Array, Ragged
from pragya_tok.threads import LARGEST_SHARE, MAX_THREADS, parallel_map
from pragya_tok.unicode import well_formed

NO_LIMIT = 1 << 62
USUAL_SHARE = 8 * LARGEST_SHARE
SHORT_TEXT = 1 << 15


class Workspace:
    """What one thread needs to itself."""

    def __init__(self, splitter: Splitter, tables: Tables) -> None:
        self.state = (splitter, tables, Cache.empty(), empty_block())
        self.scratch = scratch_for(BLOCK_SCRATCH)
        self.out = np.empty(USUAL_SHARE + OUT_SLACK, ID)
        self.bounds = np.zeros(2, np.int64)


class Encoder:
    def __init__(self, automaton: Automaton, merges: Merges) -> None:
        self.automaton = automaton
        self._tables = build_tables(merges)
        self._idle: list[Workspace] = []
        space = self._borrow()
        self._run = specialised(encode_texts, *space.state, space.scratch, PADDING, space.bounds, 0, space.out)
        self._give_back(space)

    def encode(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        """Each text's ids; with a limit, only its first ones, and the rest of the text is not read."""
        jobs = divide(texts, self.automaton if limit is None else None)
        parts = parallel_map(lambda job: self._encode_share(job, NO_LIMIT if limit is None else limit), jobs)
        ids, offsets = Ragged.join(parts)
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
            count = self._run(*space.state, space.scratch, data + PADDING, space.bounds, NO_LIMIT, space.out)
            ids: list[int] = space.out[: max(count, 0)].tolist()
            self._give_back(space)
            if count >= 0:
                return ids
        return self.encode([text]).ids.tolist()

    def _encode_share(self, share: Share, limit: int) -> Ragged:
        text, bounds = share.pack()
        space = self._borrow()
        out: Array = space.out if len(text) <= USUAL_SHARE else np.empty(len(text) + OUT_SLACK, ID)
        scratch = space.scratch
        try:
            while True:
                offsets = bounds.copy()
                count = self._run(*space.state, scratch, text, offsets, limit, out)
                if count >= 0:
                    return Ragged(out[:count].copy(), offsets)
                if count == BACKTRACKS:
                    raise backtracking_error()
                scratch = scratch_for(max(NEEDS_SCRATCH - count, 2 * scratch.shape[1]))
        finally:
            self._give_back(space)

    # A list's `pop` and `append` are atomic, so no lock is held that a fork could leave locked.
    def _borrow(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return Workspace(self.automaton.splitter, self._tables)

    def _give_back(self, space: Workspace) -> None:
        if len(self._idle) < MAX_THREADS:
            self._idle.append(space)
