"""Ids to text, all at once or as they arrive."""

import codecs
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from typing import Any, SupportsIndex

import tokenizers

from pragya_tok.runtime.tokenizers_versions import decoding_steps
from pragya_tok.runtime.validation import library_errors

Ids = SupportsIndex | Iterable[SupportsIndex]  # an int, a sequence, an array or a tensor
Skipped = frozenset[int]
TokenBytes = Callable[[int], bytes | None]  # None for an id that has no token


def as_id_list(ids: Any) -> list[Any]:
    """`Ids`, or a batch of them, as a list."""
    if type(ids) is not list:
        if isinstance(ids, str):
            raise TypeError("Cannot decode a str: pass token ids.")
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        ids = [ids] if isinstance(ids, int) else list(ids)
    if ids and hasattr(ids[0], "tolist"):
        return [item.tolist() if hasattr(item, "tolist") else item for item in ids]
    return ids


class StreamDecoder(ABC):
    """The chunks that `step` and `finish` give join to the full decode. Only an unfinished character is held back."""

    @abstractmethod
    def step(self, ids: Ids) -> str:
        """The text that one more id, or several, add."""

    @abstractmethod
    def finish(self) -> str:
        """The text that is still held back."""


class Decoder(ABC):
    # Each id's bytes, if it has some of its own.
    token_bytes: TokenBytes | None = None

    @abstractmethod
    def decode(self, ids: Sequence[int], skipped: Skipped) -> str: ...

    @abstractmethod
    def stream(self, skipped: Skipped) -> StreamDecoder: ...


class _BytesById(dict[int, str]):
    """Filled as ids are met. The bytes are held as Latin-1 text, which joins faster than `bytes` does."""

    def __init__(self, token_bytes: TokenBytes, skipped: Skipped) -> None:
        self.token_bytes, self._skipped = token_bytes, skipped

    def __missing__(self, key: int) -> str:
        id = operator.index(key)
        data = self.token_bytes(id)
        if data is None:
            return ""
        self[id] = "" if id in self._skipped else data.decode("latin-1")
        return self[id]


class TableDecoder(Decoder):
    """For tokens that always stand for the same bytes.

    Some vocabularies drop the space that opens a text. For these, `first_bytes` gives a token's bytes when it comes
    first, or `None` if the text only starts after that token.
    """

    token_bytes: TokenBytes

    def __init__(self, token_bytes: TokenBytes, first_bytes: TokenBytes | None = None) -> None:
        self.token_bytes, self._first_bytes = token_bytes, first_bytes
        self._tables = lru_cache(8)(lambda skipped: _BytesById(token_bytes, skipped).__getitem__)

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        return self.join(ids, skipped, False)[0].decode("utf-8", "replace")

    def stream(self, skipped: Skipped) -> StreamDecoder:
        return _TableStream(self, skipped)

    def join(self, ids: Sequence[int], skipped: Skipped, has_started: bool) -> tuple[bytes, bool]:
        """The ids' bytes, and whether the text has started by their end."""
        parts = list(map(self._tables(skipped), ids))
        if self._first_bytes and not has_started:
            for place, id in enumerate(map(operator.index, ids)):
                is_shown = id not in skipped and self.token_bytes(id) is not None
                if is_shown and (data := self._first_bytes(id)) is not None:
                    parts[place], has_started = data.decode("latin-1"), True
                    break
        return "".join(parts).encode("latin-1"), has_started


class _TableStream(StreamDecoder):
    def __init__(self, decoder: TableDecoder, skipped: Skipped) -> None:
        self._decoder, self._skipped, self._has_started = decoder, skipped, False
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, ids: Ids) -> str:
        data, self._has_started = self._decoder.join(as_id_list(ids), self._skipped, self._has_started)
        return self._utf8.decode(data)

    def finish(self) -> str:
        return self._utf8.decode(b"", final=True)


class ContextDecoder(Decoder):
    """For tokens whose text depends on their neighbours. `tokenizers` does the work."""

    def __init__(self, library: tokenizers.Tokenizer, known: Container[int]) -> None:
        self.library, self._known = library, known

    def kept(self, ids: Sequence[int], skipped: Skipped) -> list[int]:
        return [id for id in map(operator.index, ids) if id in self._known and id not in skipped]

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        return self.library.decode(self.kept(ids, skipped), skip_special_tokens=False)

    def stream(self, skipped: Skipped) -> StreamDecoder:
        return _ContextStream(self, skipped)


class _ContextStream(StreamDecoder):
    def __init__(self, decoder: ContextDecoder, skipped: Skipped) -> None:
        self._decoder, self._skipped = decoder, skipped
        self._step = decoding_steps(decoder.library)
        self._ids: list[int] = []
        self._shown = 0

    def step(self, ids: Ids) -> str:
        kept = self._decoder.kept(as_id_list(ids), self._skipped)
        with library_errors("Cannot stream these ids: they change text that was already given out"):
            text = "".join(self._step(id) or "" for id in kept)
        self._ids += kept
        self._shown += len(text)
        return text

    def finish(self) -> str:
        rest = self._decoder.decode(self._ids, self._skipped)[self._shown :]
        self._shown += len(rest)
        return rest
