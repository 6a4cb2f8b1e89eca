"""Decoding that the kernel takes over once it runs."""

from collections.abc import Callable, Sequence

from pragya_tok.kernel.switch import Switch
from pragya_tok.runtime.decoding import Skipped, TableDecoder, TokenBytes

# Fewer ids than this are joined sooner in Python.
MANY_IDS = 32
MAX_JOINERS = 8


class KernelDecoder(TableDecoder):
    def __init__(self, token_bytes: TokenBytes, size: int, switch: Switch) -> None:
        super().__init__(token_bytes)
        self._size, self._switch = size, switch
        self._joiners: dict[Skipped, Callable[[list[int]], bytes | None]] = {}

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        kernel = self._switch.encoder
        if kernel and len(ids) >= MANY_IDS and type(ids) is list:
            joiner = self._joiners.get(skipped)
            if joiner is None:
                if len(self._joiners) >= MAX_JOINERS:
                    self._joiners.clear()
                by_id = [b"" if id in skipped else self._token_bytes(id) or b"" for id in range(self._size)]
                joiner = self._joiners[skipped] = kernel.lists.joiner(by_id)
            if (data := joiner(ids)) is not None:
                return data.decode("utf-8", "replace")
        return super().decode(ids, skipped)
