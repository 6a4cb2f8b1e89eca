"""What every kind of vocabulary offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, ClassVar

from .pragya_engines_added_ceb4892e import (
    END,
    START,
    AddedToken,
    Cutter,
    Edges,
    around_cuts,
    is_protected,
    shielded,
)
from .pragya_engines_decoding_ceb4892e import Decoder
from .pragya_engines_framing_ceb4892e import Framing
from .pragya_ragged_ceb4892e import Ragged, routed
from .pragya_unicode_ceb4892e import original_positions, well_formed

Muted = frozenset[str]
NOTHING: Muted = frozenset()
MAX_CUTTERS = 32


class NoExportError(ValueError):
    """No `tokenizer.json` gives this vocabulary's ids."""


class Engine(ABC):
    """A fixed vocabulary, made from a file's bytes. A damaged file raises `ValueError` with the cause.

    Encoding reads added tokens as tokens, except the `muted` ones: no text yields those, whatever it spells.
    """

    kind: ClassVar[str]
    file_name: ClassVar[str | None]
    # Which files of a folder may hold this kind, besides `file_name`.
    file_suffix: ClassVar[str | None] = None
    splits_special_tokens: ClassVar[bool] = False

    # Whether decoding gives back any text, less the characters in `conflated`.
    is_lossless = False
    conflated = ""
    switch: Any = None  # the way to the kernel, for the kinds that can run on it

    def __init__(self, data: bytes, size: int, added: Iterable[AddedToken]) -> None:
        self.data, self.size = data, size
        self.added = {token.content: token for token in sorted(added, key=lambda token: token.id)}
        self.special_ids = {token.content: token.id for token in self.added.values() if token.special}
        self.specials: Muted = frozenset(self.special_ids)
        self._cutters: dict[Muted, Cutter] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Caches stay behind, so the pickle (and `datasets`' fingerprint) is the same before and after use.
        return type(self), (self.data,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Engine":
        return self

    @classmethod
    @abstractmethod
    def recognises(cls, data: bytes) -> bool:
        """Whether the bytes look like this kind of file, sound or not."""

    @abstractmethod
    def export(self) -> dict[str, Any]:
        """The content of a `tokenizer.json` with the same ids, unchecked. Raises `NoExportError`."""

    @abstractmethod
    def _ordinary_tokens(self) -> dict[int, str]: ...

    @abstractmethod
    def _decoder(self) -> Decoder: ...

    @abstractmethod
    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, limit: int | None) -> Ragged: ...

    @abstractmethod
    def _locate(self, texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted, words: bool) -> Ragged: ...

    def stated_config(self) -> dict[str, Any]:
        """What the file itself says, under the keys of `tokenizer_config.json`."""
        return {}

    def stated_framing(self) -> Framing | None:
        return None

    def configured(self, config: Mapping[str, Any]) -> "Engine":
        """The vocabulary as a stock tokenizer would change it, given another tool's `tokenizer_config.json`."""
        return self

    @cached_property
    def tokens(self) -> dict[int, str]:
        return self._ordinary_tokens() | {token.id: token.content for token in self.added.values()}

    @cached_property
    def vocab(self) -> dict[str, int]:
        return {token: id for id, token in self.tokens.items()} | {t.content: t.id for t in self.added.values()}

    @cached_property
    def decoder(self) -> Decoder:
        return self._decoder()

    def id_of(self, token: str) -> int | None:
        return self.added[token].id if token in self.added else self.vocab.get(token)

    def token_of(self, id: int) -> str | None:
        return next((token.content for token in self.added.values() if token.id == id), None) or self.tokens.get(id)

    def text_of(self, tokens: list[str]) -> str:
        """Token strings as text. Pipelines pass whole words among them, which stay as they are."""
        runs = groupby(tokens, self.vocab.__contains__)
        return "".join(
            self.decoder.decode([self.vocab[token] for token in run], frozenset()) if is_known else "".join(run)
            for is_known, run in runs
        )

    def warm_up(self) -> bool:
        """Start the kernel now, and return whether it runs."""
        if kernel := self.switch and self.switch.start():
            kernel.warm_up()
        return bool(kernel)

    def objects(self) -> Any:
        """The kernel's maker of Python lists, if it runs."""
        kernel = self.switch and self.switch.encoder
        return kernel and kernel.objects

    def safe_cut(self, text: str, start: int) -> int | None:
        """A place shortly after `start` where the halves encode as the whole does, if one is known."""
        cut = self._plain_cut(text, start)
        reach = max(map(len, self.added), default=0) + 1
        if cut is None or not reach < cut < len(text) - reach or text[cut - 1].isspace():
            return None
        window = text[cut - reach : cut + reach]
        return None if self.cutter(NOTHING).occurs_in(window) or window[reach:].isspace() else cut

    def _plain_cut(self, text: str, start: int) -> int | None:
        """The same, for text that spells no added token."""
        kernel = self.switch and self.switch.start()
        return kernel.automaton.safe_cut(text, start) if kernel else None

    def encode(self, texts: Sequence[str], muted: Muted = NOTHING, limit: int | None = None) -> Ragged:
        """Each text's ids. With a limit, a row may end anywhere after that many, and only those are right."""
        return self._honouring_protection(texts, muted, partial(self._encode, limit=limit))

    def encode_one(self, text: str, muted: Muted = NOTHING) -> list[int]:
        if type(text) is not str or (self._cutters.get(muted) or self.cutter(muted)).occurs_in(text):
            return list(self.encode([text], muted).ids.tolist())
        return self._encode_one(text, muted)

    def _encode_one(self, text: str, muted: Muted) -> list[int]:
        """A short cut for a plain `str` that spells no added token."""
        return list(self._encode([text], {}, muted, None).ids.tolist())

    def locate(self, texts: Sequence[str], muted: Muted = NOTHING, words: bool = False) -> Ragged:
        """Like `encode`, with the columns TOKEN, START, END and WORD; the last only counts if `words` is set."""

        def leaf(texts: Sequence[str], edges: Mapping[int, Edges], muted: Muted) -> Ragged:
            repaired = list(map(well_formed, texts))
            located = self._locate(repaired, edges, muted, words)
            for text, shorter, row in zip(texts, repaired, located.rows(), strict=True):
                if len(shorter) < len(text):
                    row[:, START : END + 1] = original_positions(text)[row[:, START : END + 1]]
            return located

        return self._honouring_protection(texts, muted, leaf)

    def cutter(self, muted: Muted) -> Cutter:
        cutter = self._cutters.get(muted)
        if cutter is None:
            if len(self._cutters) >= MAX_CUTTERS:
                self._cutters.clear()
            cutter = self._cutters[muted] = Cutter(t for t in self.added.values() if t.content not in muted)
        return cutter

    def _around_added(self, texts: Sequence[str], muted: Muted, plain: Callable[[Sequence[str]], Ragged]) -> Ragged:
        return around_cuts(texts, self.cutter(muted).find_all(texts), lambda segments, _: plain(segments))

    def _honouring_protection(self, texts: Sequence[str], muted: Muted, leaf: Callable[..., Ragged]) -> Ragged:
        kinds = set(map(type, texts))
        if kinds <= {str}:
            return leaf(texts, {}, muted)
        if wrong := [kind.__name__ for kind in kinds if not issubclass(kind, str)]:
            raise TypeError(f"Cannot encode a value of type {wrong[0]}: every text must be a str.")

        def protected(chats: Sequence[Any]) -> Ragged:
            control = self.specials.union(*(chat.control for chat in chats))
            cutter = self.cutter(frozenset(self.added.keys() - control))
            cuts = {row: cutter.find(shielded(chat)) for row, chat in enumerate(chats)}
            return around_cuts(chats, cuts, lambda segments, edges: leaf(segments, edges, control))

        return routed(texts, is_protected, lambda plain: leaf(plain, {}, muted), protected)
