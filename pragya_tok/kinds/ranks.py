"""Rank files: byte-level BPE as tiktoken defines it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
import regex
import tiktoken

from pragya_tok.kernel.cutting.automaton import Automaton, compile_pattern
from pragya_tok.kernel.cutting.charsets import Prober
from pragya_tok.kernel.cutting.splitter import piece_spans
from pragya_tok.kernel.cutting.syntax import Dialect, UnsupportedError
from pragya_tok.kernel.cutting.translation import translate
from pragya_tok.kernel.recipe import Bpe, FindTokens, Recipe, Split
from pragya_tok.kernel.tables import ANY_SPLIT
from pragya_tok.kinds import export_parts
from pragya_tok.kinds.editable import Editable, Entry, Merge
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.runtime.added_tokens import AddedToken, Tokens
from pragya_tok.runtime.byte_alphabet import from_printable, printable
from pragya_tok.runtime.core import NoExportError
from pragya_tok.runtime.decoding import Decoder
from pragya_tok.runtime.engine import SegmentEngine
from pragya_tok.runtime.offsets import all_pieces, byte_level_table, size_in_bytes
from pragya_tok.runtime.ragged import Array, Ragged, running_total
from pragya_tok.runtime.threads import parallel_map, shares
from pragya_tok.runtime.unicode import well_formed
from pragya_tok.runtime.validation import (
    MAX_PATTERN_LENGTH,
    Json,
    check_token_strings,
    has_keys,
    json_field,
    library_errors,
    parse_json,
    vocabulary_size,
)

BOS = "<|bos|>"
SINGLE_BYTES = {bytes([byte]): byte for byte in range(256)}


def _tiktoken_encoding(pattern: str, ranks: dict[bytes, int]) -> tiktoken.Encoding:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"the pattern is longer than the limit of {MAX_PATTERN_LENGTH:,} characters")
    with library_errors("the pattern is not a valid regex"):
        return tiktoken.Encoding("pragya", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


def check_pattern(pattern: str) -> None:
    _tiktoken_encoding(pattern, SINGLE_BYTES)


def _matched(pattern: str, text: str) -> str:
    """The characters of the text that tiktoken's regex engine matches."""
    return _tiktoken_encoding(pattern, SINGLE_BYTES).encode_to_numpy(text).astype(np.uint8).tobytes().decode()


def _read_ranks(by_hex: dict[str, int]) -> dict[bytes, int]:
    try:
        ranks = dict(zip(map(bytes.fromhex, by_hex), by_hex.values(), strict=True))
    except ValueError as error:
        raise ValueError(f'a key of "mergeable_ranks" is not valid hex ({error})') from None
    if len(ranks) < len(by_hex):
        raise ValueError('"mergeable_ranks" holds one token twice')
    return ranks


class RankEngine(SegmentEngine):
    """A pattern cuts the text into pieces, and tiktoken merges each piece's bytes, the lowest rank first."""

    kind = "ranks"
    file_name = "pragya.tokenizer.json"
    splits_special_tokens = True

    def _read(self, data: bytes) -> tuple[int, Iterable[AddedToken]]:
        document = parse_json(data)
        self.name = str(document.get("name", "pragya"))
        self.pattern = json_field(document, "pat_str", str)
        self.ranks = _read_ranks(json_field(document, "mergeable_ranks", dict))
        specials = json_field({"special_tokens": {}} | document, "special_tokens", dict)
        check_token_strings(specials)
        plain = json_field({"not_special": []} | document, "not_special", list)
        # As in tiktoken, a special token may share its id, and a byte may have no token until a text needs one.
        sizes = (vocabulary_size([token], [id]) for token, id in specials.items())
        size = max(vocabulary_size(self.ranks, self.ranks.values()), 0, *sizes)
        self._has_every_byte = self.ranks.keys() >= SINGLE_BYTES.keys()
        check_pattern(self.pattern)
        return size, (AddedToken(token, id, token not in plain) for token, id in specials.items())

    def stated_config(self) -> Json:
        roles = ("bos_token", "eos_token", "pad_token", "unk_token") if BOS in self.specials else ()
        return {"model_max_length": 1024, "add_bos_token": True, **dict.fromkeys(roles, BOS)}

    def pieces(self, text: str) -> Array:
        """The spans of the pattern's matches, in bytes. tiktoken does not tell them, so the `regex` package does."""
        with library_errors("Cannot find this pattern's pieces"):
            spans = [match.span() for match in regex.finditer(self.pattern, text)]
        return running_total(map(size_in_bytes, text))[np.array(spans, int).reshape(-1, 2)]

    def _has_exact_pieces(self, text: str) -> bool:
        """Whether `pieces` is tiktoken's own split. The two may know different versions of Unicode."""
        characters = "".join(set(text))
        return _matched(r"\P{Cn}", characters) == regex.sub(r"\p{Cn}", "", characters)

    @cached_property
    def _library(self) -> tiktoken.Encoding:
        return _tiktoken_encoding(self.pattern, self.ranks)

    @cached_property
    def _piece_library(self) -> tiktoken.Encoding:
        return _tiktoken_encoding("(?s:.+)", self.ranks)

    @cached_property
    def _lengths(self) -> Array:
        lengths = np.zeros(self.size, np.int64)
        lengths[list(self.ranks.values())] = list(map(len, self.ranks))
        return lengths

    def _ordinary_tokens(self) -> dict[int, str]:
        return {id: printable(token) for token, id in self.ranks.items()}

    def _decoder(self) -> Decoder:
        by_id = {id: token.encode() for id, token in self._names.items()}
        return self._table_decoder((by_id | {id: token for token, id in self.ranks.items()}).get)

    def _encode_one(self, text: str, as_text: Tokens) -> list[int]:
        return self._with_library(text).tolist()

    def _encode_plain(self, texts: Sequence[str], limit: int | None = None) -> Ragged:
        def encode_share(rows: slice) -> Ragged:
            return Ragged.from_arrays([self._with_library(text) for text in texts[rows]])

        return Ragged.join(parallel_map(encode_share, shares(list(accumulate(map(len, texts), initial=0)))))

    def _with_library(self, text: str) -> Array:
        text = well_formed(text)
        try:
            cause = "with this pattern" if self._has_every_byte else "as the vocabulary lacks some single bytes"
            with library_errors(f"Cannot encode this text: tiktoken fails on it {cause}"):
                return self._library.encode_to_numpy(text, disallowed_special=())
        except ValueError:
            # Its regex engine runs out of stack on very long runs, but it can still merge their pieces.
            if not (self._has_every_byte and self._has_exact_pieces(text)):
                raise
        data = text.encode()
        pieces = (data[start:end].decode() for start, end in self.pieces(text).tolist())
        return Ragged.from_lists(map(self._piece_library.encode_ordinary, pieces)).ids

    def _plain_offsets(self, texts: Sequence[str], words: bool) -> Ragged:
        encoded = self._encode_plain(texts)
        lengths = self._lengths[encoded.ids]
        if not words and lengths.sum() == sum(map(size_in_bytes, texts)):
            return byte_level_table(texts, encoded, lengths)
        pieces = all_pieces(texts, self.pieces)
        if np.diff(pieces).sum() != lengths.sum():
            raise ValueError("Cannot give offsets: the pieces that this pattern matches cannot be found.")
        return byte_level_table(texts, encoded, lengths, pieces)


RUST = Prober(Dialect.RUST, _matched)


def rank_file(name: str, pattern: str, ranks: Mapping[bytes, int], added: Iterable[AddedToken]) -> bytes:
    ordered, added = {token.hex(): id for token, id in sorted(ranks.items(), key=lambda item: item[1])}, list(added)
    document: Json = {"name": name, "pat_str": pattern, "mergeable_ranks": ordered}
    document["special_tokens"] = {token.content: token.id for token in added}
    if plain := [token.content for token in added if not token.special]:
        document["not_special"] = plain
    return json.dumps(document).encode()


def special_tokens(ids: Mapping[str, int]) -> list[AddedToken]:
    return [AddedToken(token, id) for token, id in ids.items()]


class Ranks(Editable, RankEngine):
    requirement = "tiktoken"
    has_fast_interface = True

    @property
    def is_lossless(self) -> bool:
        return self._has_every_byte

    @classmethod
    def recognises(cls, data: bytes) -> bool:
        return has_keys(data, "mergeable_ranks")

    def export(self) -> Json:
        if not self._has_every_byte:
            raise NoExportError("tokenizers would drop the bytes that have no token")
        try:
            pattern, covers_all_text = translate(self.pattern, RUST, ONIGURUMA), self._automaton().covers_all_text
        except UnsupportedError as error:
            raise NoExportError(f"nothing shows that tokenizers reads the pattern as tiktoken does: {error}") from None
        model = export_parts.bpe(
            {token: id for id, token in self.tokens.items()}, self.merge_list(), ignore_merges=True
        )
        splitter = export_parts.split_into_bytes(pattern, drops_gaps=not covers_all_text)
        return export_parts.document(self, model, pre_tokenizer=splitter, decoder=export_parts.byte_level())

    @property
    def word_pattern(self) -> str:  # type: ignore[override]
        return self.pattern

    def _words(self, text: str) -> list[str]:
        return [printable(text.encode()[start:end]) for start, end in self.pieces(text).tolist()]

    def parts(self, word: str) -> list[str]:
        data = from_printable(word) or b""
        is_spelled = all(bytes([byte]) in self.ranks for byte in data)
        return [self.tokens[id] for id in self._library._encode_single_piece(data)] if is_spelled else []

    def merge_list(self) -> list[Merge]:
        ordinary = [token for _, token in sorted(self._ordinary_tokens().items())]
        return list(export_parts.every_split(ordinary, ordinary))

    def with_specials(self, renamed: Mapping[str, str], specials: Sequence[str]) -> "Ranks":
        added = [token._replace(content=renamed.get(name, name)) for name, token in self.added.items()]
        added += [AddedToken(token, id) for id, token in enumerate(specials, self.size)]
        return Ranks(rank_file(self.name, self.pattern, self.ranks, added))

    def with_entries(self, entries: Sequence[Entry]) -> "Ranks":
        new = {from_printable(token) or b"": id for token, id in self.ids_for(entries).items()}
        return Ranks(rank_file(self.name, self.pattern, self.ranks | new, self.added.values()))

    def restricted(self, new_ids: Mapping[int, int]) -> "Ranks":
        ranks = {token: new_ids[id] for token, id in self.ranks.items() if id in new_ids}
        added = [token._replace(id=new_ids[token.id]) for token in self.added.values()]
        return Ranks(rank_file(self.name, self.pattern, ranks, added))

    def with_pattern(self, pattern: str) -> "Ranks":
        return Ranks(rank_file(self.name, pattern, self.ranks, self.added.values()))

    def recipe(self) -> Recipe:
        tokens = [token for token in sorted(self.ranks, key=self.ranks.__getitem__) if len(token) > 1]
        if not self._has_every_byte:
            raise UnsupportedError("it lacks some single bytes")
        byte_ids, ids = ([self.ranks[token] for token in group] for group in (SINGLE_BYTES, tokens))
        model = Bpe(byte_ids, tokens, ids, [ANY_SPLIT] * len(tokens), whole_pieces=True)
        return Recipe([FindTokens(self.added), Split(self._automaton(), keeps_gaps=False)], model)

    def library_version(self) -> str:
        return tiktoken.__version__

    def pieces(self, text: str) -> Array:
        try:
            return piece_spans(self._automaton().splitter, text.encode())
        except UnsupportedError:
            return super().pieces(text)

    def _has_exact_pieces(self, text: str) -> bool:
        try:
            self._automaton()
        except UnsupportedError:
            return False
        return True

    def _automaton(self) -> Automaton:
        return compile_pattern(self.pattern, RUST)
