"""Decode ids as a model generates them."""

from typing import Any

from .pragya_engines_decoding_ceb4892e import Stream


def as_id_list(ids: Any) -> Any:
    """An int, a sequence, an array or a tensor as a list."""
    if type(ids) is not list:
        if isinstance(ids, str):
            raise TypeError("Cannot decode a str: pass token ids.")
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        ids = [ids] if isinstance(ids, int) else list(ids)
    if ids and hasattr(ids[0], "tolist"):
        return [item.tolist() if hasattr(item, "tolist") else item for item in ids]
    return ids


class StreamDecoder:
    """The chunks that `step` and `finish` give join to the full decode. Only an unfinished character is held back."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def step(self, ids: Any) -> str:
        """The text that one more id, or several, add."""
        return self._stream.step(as_id_list(ids), final=False)

    def finish(self) -> str:
        return self._stream.step([], final=True)
