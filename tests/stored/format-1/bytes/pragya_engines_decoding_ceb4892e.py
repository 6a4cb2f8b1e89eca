"""Ids to text, all at once or as they arrive."""

import codecs
import operator
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import Any, Protocol

Skipped = frozenset[int]
MANY_IDS = 32


class Stream(Protocol):
    def step(self, ids: Sequence[int], final: bool) -> str: ...


class Decoder(Protocol):
    def decode(self, ids: Sequence[int], skipped: Skipped) -> str: ...

    def stream(self, skipped: Skipped) -> Stream: ...


class _Spellings(dict[int, str]):
    """Each id's bytes, filled as ids are met. They are held as Latin-1 text, which joins faster than `bytes`."""

    def __init__(self, spell: Callable[[int], bytes | None], skipped: Skipped) -> None:
        self._spell, self._skipped = spell, skipped

    def __missing__(self, key: int) -> str:
        id = operator.index(key)
        data = self._spell(id)
        if data is None:
            return ""
        self[id] = "" if id in self._skipped else data.decode("latin-1")
        return self[id]


class TableDecoder:
    """For tokens that always spell the same bytes, which `spell` gives (`None` for an id with no token).

    If the text's first token is spelled otherwise, `opening` gives its bytes, or `None` to leave that to a later one.
    Otherwise, given the `engine`, its kernel does the joining once it runs.
    """

    def __init__(
        self,
        spell: Callable[[int], bytes | None],
        opening: Callable[[int], bytes | None] | None = None,
        engine: Any = None,
    ) -> None:
        self._spell, self._opening, self._engine = spell, opening, engine
        self._spellers = lru_cache(8)(self._speller)
        self._tables = lru_cache(8)(lambda skipped: _Spellings(spell, skipped).__getitem__)

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        is_fast = len(ids) >= MANY_IDS and type(ids) is list and self._engine is not None and self._engine.objects()
        data = self._spellers(skipped)(ids) if is_fast else None
        return (self.spell(ids, skipped, False)[0] if data is None else data).decode("utf-8", "replace")

    def _speller(self, skipped: Skipped) -> Any:
        spellings = [b"" if id in skipped else self._spell(id) or b"" for id in range(self._engine.size)]
        return self._engine.objects().speller(spellings)

    def stream(self, skipped: Skipped) -> Stream:
        return _TableStream(self, skipped)

    def spell(self, ids: Sequence[int], skipped: Skipped, is_open: bool) -> tuple[bytes, bool]:
        """The ids' bytes, and whether the text's first token has been met by their end."""
        parts = list(map(self._tables(skipped), ids))
        if self._opening and not is_open:
            for place, token in enumerate(map(operator.index, ids)):
                if (
                    token not in skipped
                    and self._spell(token) is not None
                    and (data := self._opening(token)) is not None
                ):
                    parts[place], is_open = data.decode("latin-1"), True
                    break
        return "".join(parts).encode("latin-1"), is_open


class _TableStream:
    def __init__(self, decoder: TableDecoder, skipped: Skipped) -> None:
        self._decoder, self._skipped, self._is_open = decoder, skipped, False
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, ids: Sequence[int], final: bool) -> str:
        data, self._is_open = self._decoder.spell(ids, self._skipped, self._is_open)
        return self._utf8.decode(data, final)


class ContextDecoder:
    """For a library's decoder whose tokens are spelled according to their neighbours."""

    def __init__(self, decode: Callable[[list[int]], str], known: Container[int]) -> None:
        self._decode, self._known = decode, known

    def kept(self, ids: Sequence[int], skipped: Skipped) -> list[int]:
        return [token for token in map(operator.index, ids) if token in self._known and token not in skipped]

    def decode(self, ids: Sequence[int], skipped: Skipped) -> str:
        return self._decode(self.kept(ids, skipped))

    def stream(self, skipped: Skipped) -> Stream:
        return _ContextStream(self, skipped)


class _ContextStream:
    """Decodes the new ids behind the last ones that gave text, and gives out what they add."""

    def __init__(self, decoder: ContextDecoder, skipped: Skipped) -> None:
        self._decoder, self._skipped = decoder, skipped
        self._shown: list[int] = []
        self._held: list[int] = []

    def step(self, ids: Sequence[int], final: bool) -> str:
        self._held += self._decoder.kept(ids, self._skipped)
        before = self._decoder.decode(self._shown, self._skipped)
        text = self._decoder.decode(self._shown + self._held, self._skipped)
        if not final and (len(text) <= len(before) or text.endswith("\ufffd")):
            return ""
        self._shown, self._held = self._held, []
        return text[len(before) :]
