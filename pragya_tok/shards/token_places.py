"""Where each token starts and ends in its text, for masks."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pragya_tok.kernel.tables import SPLIT, TOKENS, Program
from pragya_tok.kinds.base import Kind
from pragya_tok.runtime.offsets import END, START, TOKEN
from pragya_tok.runtime.ragged import ID, Array, Ragged, running_total


def placed(engine: Kind, texts: Sequence[str]) -> tuple[Ragged, Array, Array, Array]:
    """The ids, each one's start and end in characters, and the number that each text's first character has there.

    Where byte-level tokens spell a text unchanged, adding up their lengths is several times as fast as offsets are.
    """
    kernel = engine.switch.encoder
    if kernel and getattr(engine, "word_pattern", None) and (tables := _characters_by_id(kernel.program)):
        encoded = engine.encode(texts)
        totals = running_total(tables[0].take(encoded.ids))
        bases = totals[encoded.offsets]
        if np.diff(bases).tolist() == list(map(len, texts)):  # Nothing was dropped.
            return encoded, totals[:-1] - tables[1].take(encoded.ids), totals[1:], bases[:-1]
    table, offsets = engine.encode_with_offsets(texts)
    return Ragged(table[:, TOKEN], offsets), table[:, START], table[:, END], np.zeros(len(texts), ID)


@lru_cache(2)
def _characters_by_id(program: Program) -> tuple[Array, Array] | None:
    """How many characters begin in each token, and whether it opens with the rest of an earlier one."""
    if program.trimming or any(step.kind not in (TOKENS, SPLIT) for step in program.steps):
        return None
    is_later_byte, starts = program.texts.data & 0xC0 == 0x80, program.texts.starts
    return np.diff(running_total(~is_later_byte)[starts]).astype(ID), is_later_byte[starts[:-1]]
