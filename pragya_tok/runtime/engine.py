"""An engine is one vocabulary: it turns text into ids, and ids into text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import ClassVar, TypeVar

from pragya_tok.runtime.added_tokens import (
    NO_TOKENS,
    AddedToken,
    Edges,
    TokenFinder,
    Tokens,
    encode_around,
)
from pragya_tok.runtime.chat.marked_text import ProtectedText, is_protected
from pragya_tok.runtime.decoding import Decoder, TableDecoder, TokenBytes
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.offsets import END, START
from pragya_tok.runtime.ragged import ListMaker, Ragged, routed
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.unicode import original_positions, well_formed
from pragya_tok.runtime.validation import Json

AnyEngine = TypeVar("AnyEngine", bound="Engine")


class Engine(ABC):
    """A fixed vocabulary, made from a file's bytes. A damaged file raises `ValueError` with the cause.

    Encoding reads added tokens as tokens, except those in `as_text`: no text yields these, whatever it spells.
    """

    kind: ClassVar[str]
    file_name: ClassVar[str | None]
    splits_special_tokens: ClassVar[bool] = False
    # Whether the text between two added tokens has the same ids as it has alone.
    encodes_segments_alike = False
    # As `tokenizers` names the model, and whether a space goes before each text.
    model_type = "BPE"
    adds_prefix_space = False
    # Whether a `tokenizer.json` with the same ids exists, once that is known. Finding out can take seconds.
    has_export: bool | None = None

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.size, added = self._read(data)
        self.added = {token.content: token for token in sorted(added, key=lambda token: token.id)}
        self.special_ids = {token.content: token.id for token in self.added.values() if token.special}
        self.specials: Tokens = frozenset(self.special_ids)
        self._names = {token.id: token.content for token in reversed(self.added.values())}
        # tiktoken lets an id have a second name. Text may spell either, and the id decodes as the first.
        self.aliases: Tokens = frozenset(self.added.keys() - self._names.values())
        self._finders: Recent[TokenFinder] = Recent()
        self._control_finders: Recent[tuple[Tokens, TokenFinder]] = Recent()

    def __reduce__(self) -> tuple[object, ...]:
        # Caches stay behind, so the pickle (and `datasets`' fingerprint) is the same before and after use.
        return type(self), (self.data,)

    def __deepcopy__(self, memo: object) -> "Engine":
        return self

    @abstractmethod
    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        """Parse the file. Returns the largest id plus one, and the added tokens."""

    @abstractmethod
    def _ordinary_tokens(self) -> dict[int, str]: ...

    @abstractmethod
    def _decoder(self) -> Decoder: ...

    @abstractmethod
    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        """`edges` has an entry for each of the texts that was cut from beside a token."""

    @abstractmethod
    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged: ...

    def stated_config(self) -> Json:
        """What the file itself says, under the keys of `tokenizer_config.json`."""
        return {}

    def stated_framing(self) -> Framing | None:
        return None

    def with_options(self: AnyEngine, options: Json) -> AnyEngine:
        """The vocabulary under options such as `add_prefix_space`; itself, if they change nothing."""
        return self

    def exported_added(self) -> list[AddedToken]:
        """The added tokens that stock tools are to cut out of a text before they encode it."""
        return [token for token in self.added.values() if token.content not in self.aliases]

    def list_maker(self) -> ListMaker:
        return ListMaker()

    def _table_decoder(self, token_bytes: TokenBytes, first_bytes: TokenBytes | None = None) -> TableDecoder:
        return TableDecoder(token_bytes, first_bytes)

    @cached_property
    def tokens(self) -> dict[int, str]:
        return self._ordinary_tokens() | self._names

    @cached_property
    def vocab(self) -> dict[str, int]:
        return {token: id for id, token in self.tokens.items()} | {t.content: t.id for t in self.added.values()}

    @cached_property
    def decoder(self) -> Decoder:
        return self._decoder()

    def id_of(self, token: str) -> int | None:
        return self.added[token].id if token in self.added else self.vocab.get(token)

    def token_of(self, id: int) -> str | None:
        return self._names.get(id) or self.tokens.get(id)

    def text_of(self, tokens: list[str]) -> str:
        """Token strings as text. Pipelines pass whole words among them, which stay as they are."""
        runs = groupby(tokens, self.vocab.__contains__)
        return "".join(
            self.decoder.decode([self.vocab[token] for token in run], frozenset()) if is_known else "".join(run)
            for is_known, run in runs
        )

    def encode(self, texts: Sequence[str], as_text: Tokens = NO_TOKENS, limit: int | None = None) -> Ragged:
        """Each text's ids. With a limit, a row may end anywhere after that many, and only those are right."""
        return self._honouring_protection(texts, as_text, partial(self._encode, limit=limit))

    def encode_one(self, text: str, as_text: Tokens = NO_TOKENS) -> list[int]:
        if type(text) is str and not (self._finders.get(as_text) or self.finder(as_text)).occurs_in(text):
            return self._encode_one(text, as_text)
        if not (self.encodes_segments_alike and isinstance(text, str)):
            return self.encode([text], as_text).ids.tolist()
        if is_protected(text):
            as_text, finder = self._control_of([text])
            segments, tokens = finder.split(str.__str__(text), text.own)
        else:
            segments, tokens = self.finder(as_text).split(str.__str__(text))
        ids: list[int] = []
        encode = self.encode_one if self.finder(as_text).occurs_in(text) else self._encode_one
        for segment, token in zip(segments, [*tokens, -1], strict=True):
            if segment:
                ids += encode(segment, as_text)
            ids.append(token)
        ids.pop()
        return ids

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        """A short cut for a plain `str` that spells no added token."""
        return self._encode([text], {}, as_text, None).ids.tolist()

    def encode_with_offsets(self, texts: Sequence[str], as_text: Tokens = NO_TOKENS, words: bool = False) -> Ragged:
        """Like `encode`, as a token table. Its WORD column only counts if `words` is set."""

        def encode(texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens) -> Ragged:
            repaired = list(map(well_formed, texts))
            table = self._offsets(repaired, edges, as_text, words)
            for text, shorter, row in zip(texts, repaired, table.rows(), strict=True):
                if len(shorter) < len(text):
                    row[:, START : END + 1] = original_positions(text)[row[:, START : END + 1]]
            return table

        return self._honouring_protection(texts, as_text, encode)

    def finder(self, as_text: Tokens) -> TokenFinder:
        """Finds the added tokens that are not in `as_text`."""
        return self._finders.get(as_text) or self._finders.keep(
            as_text, TokenFinder(token for token in self.added.values() if token.content not in as_text)
        )

    def _around_added(self, texts: Sequence[str], as_text: Tokens, plain: Callable[[Sequence[str]], Ragged]) -> Ragged:
        return encode_around(texts, self.finder(as_text).find_all(texts), lambda segments, _: plain(segments))

    def _honouring_protection(self, texts: Sequence[str], as_text: Tokens, encode: Callable[..., Ragged]) -> Ragged:
        texts = tuple(texts)  # This fetches many texts from memory at once, where the next line would wait for each.
        kinds = set(map(type, texts))
        if kinds <= {str}:
            return encode(texts, {}, as_text)
        if wrong := [kind.__name__ for kind in kinds if not issubclass(kind, str)]:
            raise TypeError(f"Cannot encode a value of type {wrong[0]}: every text must be a str.")

        def encode_plain(plain: Sequence[str]) -> Ragged:
            return encode(list(map(str.__str__, plain)), {}, as_text)

        return routed(texts, is_protected, encode_plain, partial(self._encode_chats, encode))

    def _encode_chats(self, encode: Callable[..., Ragged], chats: Sequence[ProtectedText]) -> Ragged:
        control, finder = self._control_of(chats)
        texts = list(map(str.__str__, chats))
        found = {row: finder.find(texts[row], chat.own) for row, chat in enumerate(chats)}
        return encode_around(texts, found, lambda segments, edges: encode(segments, edges, control))

    def _control_of(self, chats: Sequence[ProtectedText]) -> tuple[Tokens, TokenFinder]:
        """The chats' control tokens, and a finder of those alone."""
        control, *others = {chat.control for chat in chats}
        control = control.union(*others) if others else control
        if (found := self._control_finders.get(control)) is None:
            tokens = control | self.specials
            found = self._control_finders.keep(control, (tokens, self.finder(frozenset(self.added.keys() - tokens))))
        return found


class SegmentEngine(Engine):
    """For a vocabulary under which the text between two added tokens has the same ids as it has alone."""

    encodes_segments_alike = True

    @abstractmethod
    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        """The ids of texts that are to be read as holding no added token."""

    @abstractmethod
    def _plain_offsets(self, texts: Sequence[str], words: bool) -> Ragged:
        """The token table of such texts."""

    def _encode(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, limit: int | None) -> Ragged:
        return self._around_added(texts, as_text, partial(self._encode_plain, limit=limit))

    def _offsets(self, texts: Sequence[str], edges: Mapping[int, Edges], as_text: Tokens, words: bool) -> Ragged:
        return self._around_added(texts, as_text, partial(self._plain_offsets, words=words))
