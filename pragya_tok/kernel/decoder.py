"""Decoding that the kernel takes over once it runs."""

from collections.abc import Sequence

import numpy as np

from pragya_tok.kernel.switch import Switch
from pragya_tok.runtime.decoding import Skipped, TableDecoder, TokenBytes
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.recent import Recent

# Fewer ids than this are joined sooner in Python.
MANY_IDS = 24


class KernelDecoder(TableDecoder):
    def __init__(self, token_bytes: TokenBytes, first_bytes: TokenBytes | None, size: int, switch: Switch) -> None:
        super().__init__(token_bytes, first_bytes)
        self._size, self._switch = size, switch
        self._flags: Recent[Array] = Recent()

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        kernel = self._switch.encoder or self._switch.after(len(ids))
        if kernel and len(ids) >= MANY_IDS and type(ids) is list:
            flags = self._flags.get(skipped)
            if flags is None:
                flags = self._flags.keep(skipped, np.isin(np.arange(self._size), list(skipped)))
            # A text's first token may lose its space. Padding can come before it.
            head, first, has_started = b"", 0, not self._first_bytes
            while not has_started and first < len(ids):
                part, has_started = self.join(ids[first : 2 * first + 2], skipped, False)
                head, first = head + part, 2 * first + 2
            if (data := kernel.join(ids, first, flags)) is not None:
                return (head + data).decode("utf-8", "replace")
        return super().decode(ids, skipped)
