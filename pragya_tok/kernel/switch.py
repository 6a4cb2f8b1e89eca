"""Decide when the kernel takes over from a library. A small job never pays the second that it takes to start."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from pragya_tok.kernel.bpe.vocabulary import MAX_TOKENS, Merges
from pragya_tok.kernel.cutting.automaton import Automaton
from pragya_tok.kernel.cutting.syntax import UnsupportedPatternError

if TYPE_CHECKING:
    from pragya_tok.kernel.encoder import Encoder

KernelInputs = tuple[Automaton, Merges]

# In characters; a call costs the library about as much as CALL_COST of them.
WORTH_STARTING = 2_000_000
CALL_COST = 200


class Switch:
    """`describe` gives the kernel's inputs, or `None` for a vocabulary that it cannot run."""

    def __init__(self, describe: Callable[[], KernelInputs | None]) -> None:
        self.encoder: Encoder | None = None
        self._describe = describe
        self._work = 0
        self._first = threading.Lock()

    def after(self, characters: int) -> "Encoder | None":
        """Count this much more work, and return the kernel if it runs by now."""
        self._work += characters + CALL_COST
        # The lock is never released or waited for: one caller starts the kernel, and the others go on without it.
        if self._work >= WORTH_STARTING and self._first.acquire(blocking=False):
            self.encoder = self._build()
        return self.encoder

    def start(self) -> "Encoder | None":
        return self.after(WORTH_STARTING)

    def _build(self) -> "Encoder | None":
        try:
            inputs = self._describe()
            if not inputs or len(inputs[1].tokens) > MAX_TOKENS:
                return None
            from pragya_tok.kernel.encoder import Encoder

            return Encoder(*inputs)
        except (ImportError, UnsupportedPatternError):
            return None
        except Exception as error:  # A new release of Numba may fail in any way, and the library gives the same ids.
            logging.getLogger("pragya_tok").warning(
                "Encoding goes on without the kernel, which cannot start: %r", error
            )
            return None
