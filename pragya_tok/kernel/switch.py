"""Decide when the kernel takes over from a library. A small job never pays the second that it takes to start."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from pragya_tok.kernel.automaton import Automaton
from pragya_tok.kernel.syntax import UnsupportedPatternError
from pragya_tok.kernel.vocabulary import MAX_TOKENS, Merges

if TYPE_CHECKING:
    from pragya_tok.kernel.encoder import Encoder

# In characters; a call costs the library about as much as CALL_COST of them.
WORTH_STARTING = 2_000_000
CALL_COST = 200


class Switch:
    """`describe` gives the kernel's inputs, or `None` for a vocabulary that it cannot run."""

    def __init__(self, describe: Callable[[], tuple[Automaton, Merges] | None]) -> None:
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
            from pragya_tok.kernel.encoder import Encoder

            inputs = self._describe()
            return Encoder(*inputs) if inputs and len(inputs[1].tokens) <= MAX_TOKENS else None
        except (ImportError, UnsupportedPatternError):
            return None
        except Exception as error:  # A published folder must outlive Numba's releases, and the ids are the same.
            logging.getLogger("pragya_tok").warning(
                "Encoding goes on without the kernel, which cannot start: %r", error
            )
            return None
