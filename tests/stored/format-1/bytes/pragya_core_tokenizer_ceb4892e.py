"""The tokenizer that `pragya_tok.load` and `pragya_tok.train` return."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .pragya_core_batch_ceb4892e import Batch, Request
from .pragya_core_control_ceb4892e import control_tokens
from .pragya_core_layout_ceb4892e import Padding
from .pragya_core_streaming_ceb4892e import StreamDecoder, as_id_list
from .pragya_core_truncation_ceb4892e import Truncation, room_beside
from .pragya_engines_added_ceb4892e import is_protected
from .pragya_engines_base_ceb4892e import NOTHING, Engine, Muted
from .pragya_folder_location_ceb4892e import Source
from .pragya_folder_settings_ceb4892e import FRAMINGS, ROLES, Settings, role_id
from .pragya_ragged_ceb4892e import Array, Ragged, running_total

SPEAKER_TOKENS = ("[SELF]", "[OTHER]")
# From this length on, a text is worth the batch path's set-up, for the sake of stopping at the cut.
LONG_TEXT = 4096


class Tokenizer:
    """A fixed vocabulary with its roles and framing. It never changes, so threads can share it.

    >>> tok = pragya_tok.load("byte")
    >>> tok.encode("hi")
    [1, 108, 109, 2]
    >>> tok.decode([1, 108, 109, 2], skip_special_tokens=True)
    'hi'
    """

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.settings = engine, settings
        self.before, self.after = settings.framing.around()
        self._role_ids = {role: role_id(engine, settings.roles, role) for role in settings.roles}
        self.skipped_ids = frozenset([*engine.special_ids.values(), *self._role_ids.values()])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.engine, self.settings)

    def __len__(self) -> int:
        return self.engine.size

    def __repr__(self) -> str:
        return f"<pragya_tok.Tokenizer: {self.engine.kind}, {len(self):,} ids>"

    @property
    def vocab_size(self) -> int:
        """The largest id plus one."""
        return self.engine.size

    @property
    def special_ids(self) -> dict[str, int]:
        return dict(self.engine.special_ids)

    @property
    def pad_id(self) -> int | None:
        return self._role_ids.get("pad")

    @property
    def bos_id(self) -> int | None:
        return self._role_ids.get("bos")

    @property
    def eos_id(self) -> int | None:
        return self._role_ids.get("eos")

    def required_id(self, role: str) -> int:
        return role_id(self.engine, self.settings.roles, role)

    def muted(self, split_special_tokens: bool | None = None) -> Muted:
        splits = self.settings.split_special_tokens if split_special_tokens is None else split_special_tokens
        return self.engine.specials if splits else NOTHING

    def control(self, allow_special: Iterable[str] = ()) -> Muted:
        """The control tokens, less the allowed ones."""
        allowed = {allow_special} if isinstance(allow_special, str) else set(allow_special)
        if unknown := allowed - self.engine.added.keys():
            some = ", ".join(list(self.engine.added)[:12]) or "none"
            raise ValueError(f"Cannot allow {min(unknown)!r}: it is not a special token. This tokenizer has: {some}.")
        named = [*self.settings.roles.values(), *self.settings.carried.get("chat_control_tokens", ())]
        return control_tokens(self.engine, self.settings.chat_template, named) - allowed

    def encode(
        self,
        text: str,
        add_bos: bool | None = None,
        add_eos: bool | None = None,
        max_len: int | None = None,
        *,
        split_special_tokens: bool | None = None,
    ) -> list[int]:
        """`None` for `add_bos` or `add_eos` is the tokenizer's own framing. Cutting to `max_len` keeps the framing."""
        before, after = ([], []) if type(text) is not str and is_protected(text) else (self.before, self.after)
        if add_bos is not None:
            before = (before or [self.required_id("bos")]) if add_bos else []
        if add_eos is not None:
            after = (after or [self.required_id("eos")]) if add_eos else []
        muted = self.muted(split_special_tokens)
        if max_len is None:
            return before + self.engine.encode_one(text, muted) + after
        room = room_beside(len(before) + len(after), operator.index(max_len))
        if len(text) < LONG_TEXT:
            return before + self.engine.encode_one(text, muted)[:room] + after
        return [*before, *self.engine.encode([text], muted, room).ids[:room].tolist(), *after]

    def encode_ragged(self, texts: Iterable[str], *, split_special_tokens: bool | None = None) -> Ragged:
        """`(ids, offsets)`, with no framing: text `i` is `ids[offsets[i]:offsets[i + 1]]`. This is the fastest call."""
        return self.engine.encode(_listed(texts), self.muted(split_special_tokens))

    def encode_documents(self, texts: Iterable[str], *, allow_special: Iterable[str] = ()) -> Ragged:
        """Like `encode_ragged`, for a corpus: no text yields a control token, except the allowed ones."""
        return self.engine.encode(_listed(texts), self.control(allow_special))

    def encode_batch(
        self, texts: Iterable[str], max_len: int, dynamic: bool = False, *, split_special_tokens: bool | None = None
    ) -> Array:
        """An `(n, max_len)` int64 array, framed and padded on the right. `dynamic` trims it to the longest row."""
        texts, pad = _listed(texts), self.required_id("pad")
        room_beside(len(self.before) + len(self.after), operator.index(max_len))
        padding = Padding(pad, "right", None if dynamic else max_len)
        request = Request(self.muted(split_special_tokens), truncation=Truncation(max_len), padding=padding)
        ids = Batch(self.engine, self.settings.framing, [texts], request).ids.ids
        if not len(ids):
            return np.full((len(texts), 1 if dynamic else max_len), pad, np.int64)
        return ids.astype(np.int64).reshape(len(texts), -1)

    def encode_choice_sets(self, choice_sets: Iterable[Iterable[str]], max_len: int) -> Array:
        """A `(sets, largest set, longest row)` int64 array. An absent choice is all padding."""
        sets = [_listed(choices) for choices in choice_sets]
        rows = self.encode_batch([text for choices in sets for text in choices], max_len, dynamic=True)
        sizes = np.array(list(map(len, sets)), np.int64)
        result = np.full((len(sets), sizes.max(initial=0), rows.shape[1]), self.required_id("pad"), np.int64)
        result[np.arange(result.shape[1]) < sizes[:, None]] = rows
        return result

    def encode_dialogue(self, turns: Iterable[Mapping[str, Any]], speaker: Any, max_len: int) -> list[int]:
        """Each turn's text behind `[SELF]` if it is `speaker`'s, else `[OTHER]`, all framed.

        Whole old turns go first; a last turn that is too long keeps its marker and its end.
        """
        if not self.engine.added.keys() >= set(SPEAKER_TOKENS):
            raise ValueError(
                "Cannot encode a dialogue: the vocabulary has no [SELF] and [OTHER] tokens. "
                "Train with --speaker-tokens, or add them with pragya-tok extend."
            )
        turns = list(turns)
        if not all(isinstance(turn, Mapping) and {"speaker", "text"} <= turn.keys() for turn in turns):
            raise ValueError('Cannot encode the dialogue: each turn must be a dict with "speaker" and "text".')
        room = room_beside(len(self.before) + len(self.after) + bool(turns), max_len) + bool(turns)
        encoded = self.engine.encode([turn["text"] for turn in turns], self.control().union(SPEAKER_TOKENS))
        fitting = int(np.searchsorted(running_total(encoded.lengths[::-1] + 1), room, "right")) - 1
        ids = list(self.before)
        for turn, row in list(zip(turns, encoded.rows(), strict=True))[-max(fitting, 1) :]:
            marker = self.engine.added[SPEAKER_TOKENS[int(turn["speaker"] != speaker)]]
            ids += [marker.id, *row[max(len(row) + 1 - room, 0) :].tolist()]
        return ids + self.after

    def decode(self, ids: Any, skip_special_tokens: bool = False) -> str:
        """Takes an int, a list, an array or a tensor. An id with no token gives no text."""
        try:
            return self.engine.decoder.decode(as_id_list(ids), self.skipped_ids if skip_special_tokens else frozenset())
        except TypeError as error:
            raise TypeError(f"Cannot decode this: ids must be one flat sequence of ints ({error}).") from None

    def stream_decoder(self, skip_special_tokens: bool = False) -> StreamDecoder:
        return StreamDecoder(self.engine.decoder.stream(self.skipped_ids if skip_special_tokens else frozenset()))

    def warm_up(self) -> bool:
        """Start the compiled kernel now, not after the first megabytes. Returns whether this vocabulary runs on it."""
        return self.engine.warm_up()

    def with_settings(
        self, *, framing: str | None = None, chat_template: str | None = None, **roles: str | None
    ) -> "Tokenizer":
        """A tokenizer with other roles (`bos=`, `eos=`, `pad=`, `unk=`, `mask=`), framing or chat template.

        With a template, special strings in text are read as tokens, for tools that render chats to strings.
        """
        if unknown := roles.keys() - set(ROLES):
            raise TypeError(f"{min(unknown)!r} is not a setting. Give framing, chat_template or a role such as pad.")
        given = {role: token for role, token in roles.items() if token is not None}
        if "eos" in given and "pad" not in self.settings.roles:
            given.setdefault("pad", given["eos"])
        settings = self.settings.with_roles(self.engine, given)
        if framing is not None:
            if framing not in FRAMINGS:
                raise ValueError(f"{framing!r} is not a framing. Use one of: {', '.join(FRAMINGS)}.")
            settings = settings.framed(self.engine, *FRAMINGS[framing])
        if chat_template is not None:
            settings = replace(settings, chat_template=chat_template, split_special_tokens=False)
        return Tokenizer(self.engine, settings)

    def save(self, folder: Source) -> None:
        """Write a folder for `AutoTokenizer` and `pragya_tok.load`. Other files in it stay."""
        from .pragya_folder_writing_ceb4892e import write_tokenizer

        write_tokenizer(folder, self.engine, self.settings)


def _listed(texts: Iterable[str]) -> Sequence[str]:
    if isinstance(texts, str | bytes):
        raise TypeError("Cannot take one text where a batch is expected. Pass a list of texts.")
    return texts if type(texts) is list else list(texts)
