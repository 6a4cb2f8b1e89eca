"""A vocabulary together with its settings. The transformers class is a thin layer over this."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from pragya_tok.runtime.added_tokens import NO_TOKENS, Tokens
from pragya_tok.runtime.decoding import Ids, StreamDecoder, as_id_list
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.folder.names import EXPORT
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.settings import Settings, role_id

AnyCore = TypeVar("AnyCore", bound="CoreTokenizer")


class NoExportError(ValueError):
    """No `tokenizer.json` gives this vocabulary's ids."""


class CoreTokenizer(ABC):
    """It never changes, so threads can share it."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.settings = engine, settings
        self.before, self.after = settings.framing.around()
        self.role_ids = {role: role_id(engine, settings.roles, role) for role in settings.roles}
        self.skipped_ids = frozenset([*engine.special_ids.values(), *self.role_ids.values()])

    def changed(self: AnyCore, settings: Settings, engine: Engine | None = None) -> AnyCore:
        twin = copy.copy(self)
        CoreTokenizer.__init__(twin, engine or self.engine, settings)
        return twin

    @abstractmethod
    def export(self) -> str:
        """A `tokenizer.json` with the same ids and framing. Raises `NoExportError`."""

    @abstractmethod
    def save(self, folder: Source) -> list[Path]:
        """Write the tokenizer's folder, and return the files."""

    def has_export(self) -> bool:
        if self.engine.has_export is None:
            try:
                self.engine.has_export = self.engine.file_name == EXPORT or bool(self.export())
            except NoExportError:
                self.engine.has_export = False
        return self.engine.has_export

    def with_export(self: AnyCore, data: bytes) -> AnyCore:
        """The tokenizer that an edited `tokenizer.json` describes."""
        if self.engine.file_name != EXPORT:
            raise ValueError(
                "Cannot follow the change to backend_tokenizer without the pragya-tok package. Install it."
            )
        return self.changed(self.settings, type(self.engine)(data))

    def warm_up(self) -> bool:
        """The compiled kernel is part of the pragya-tok package, so without that there is nothing to start."""
        return False

    def required_id(self, role: str) -> int:
        return role_id(self.engine, self.settings.roles, role)

    def tokens_as_text(self, split_special_tokens: bool | None = None) -> Tokens:
        """The added tokens that are read as ordinary characters where a text spells them."""
        splits = self.settings.split_special_tokens if split_special_tokens is None else split_special_tokens
        return self.engine.specials if splits else NO_TOKENS

    def encode_ragged(self, texts: Iterable[str], *, split_special_tokens: bool | None = None) -> Ragged:
        """Encode many texts into two flat arrays, with no bos or eos. This is the fastest call.

        `split_special_tokens=True` reads a special token's string as ordinary text; the default is the tokenizer's.

        >>> ids, offsets = tok.encode_ragged(["hi", "!"])
        >>> ids[offsets[1] : offsets[2]].tolist()
        [37]
        """
        return self.engine.encode(listed(texts), self.tokens_as_text(split_special_tokens))

    def decode(self, ids: Ids, skip_special_tokens: bool = False) -> str:
        """Turn an int, a list, an array or a tensor of ids into text. An id with no token gives no text.

        `skip_special_tokens` leaves special tokens out of the text.

        >>> tok.decode([1, 108, 109, 2, -100], skip_special_tokens=True)
        'hi'
        """
        try:
            return self.engine.decoder.decode(as_id_list(ids), self.skipped_ids if skip_special_tokens else frozenset())
        except TypeError as error:
            raise TypeError(f"Cannot decode this: ids must be one flat sequence of ints ({error}).") from None

    def stream_decoder(self, skip_special_tokens: bool = False) -> StreamDecoder:
        """Decode ids as a model generates them. A character is given out once all of its bytes have come.

        `skip_special_tokens` leaves special tokens out of the text.

        >>> stream = tok.stream_decoder()
        >>> [stream.step(199), stream.step(173), stream.finish()]
        ['', 'é', '']
        """
        return self.engine.decoder.stream(self.skipped_ids if skip_special_tokens else frozenset())


def listed(texts: Iterable[str]) -> Sequence[str]:
    if isinstance(texts, str | bytes):
        raise TypeError("Cannot take one text where a batch is expected. Pass a list of texts.")
    return texts if type(texts) is list else list(texts)
