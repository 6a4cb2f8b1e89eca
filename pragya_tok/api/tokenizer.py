"""The tokenizer that `pragya_tok.load` and `pragya_tok.train` return."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pragya_tok.folder.bundling import bundled_code
from pragya_tok.folder.writing import writing
from pragya_tok.formats.export import encodable, exact_export
from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.probes import PROBES
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.batch import Batch, Request
from pragya_tok.runtime.chat.control_tokens import control_tokens
from pragya_tok.runtime.chat.marked_text import has_framing
from pragya_tok.runtime.core import CoreTokenizer, NoExportError, listed
from pragya_tok.runtime.folder.contents import Files, folder_files, stage_files
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.layout import Padding
from pragya_tok.runtime.ragged import Array, Ragged, running_total
from pragya_tok.runtime.settings import FRAMINGS, ROLES, Settings, checked_side
from pragya_tok.runtime.truncation import LONG_TEXT, Truncation, room_beside
from pragya_tok.runtime.validation import one_or_many

SPEAKER_TOKENS = ("[SELF]", "[OTHER]")


class Tokenizer(CoreTokenizer):
    """A fixed vocabulary with its settings, as `load` and `train` return it. It never changes, so threads can share it.

    The examples in these docstrings use the vocabulary of plain bytes, whose bos is 1, eos 2 and pad 0:

    >>> tok = pragya_tok.load("byte")
    >>> tok.encode("hi")
    [1, 108, 109, 2]
    """

    engine: Kind

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[Kind, Settings]]:
        return type(self), (self.engine, self.settings)

    def __len__(self) -> int:
        return self.engine.size

    def __repr__(self) -> str:
        return f"<pragya_tok.Tokenizer: {self.engine.kind}, {len(self):,} ids>"

    @property
    def vocab_size(self) -> int:
        """The largest id plus one, which is also `len(tok)` and the rows that a model's embeddings need.

        >>> tok.vocab_size
        260
        """
        return self.engine.size

    @property
    def special_ids(self) -> dict[str, int]:
        """The id of each special token.

        >>> tok.special_ids["<sep>"]
        3
        """
        return dict(self.engine.special_ids)

    @property
    def pad_id(self) -> int | None:
        """The id of the token that fills out a short row, or `None` if no token has that role.

        >>> tok.pad_id
        0
        """
        return self.role_ids.get("pad")

    @property
    def bos_id(self) -> int | None:
        """The id of the token that opens a text, or `None` if no token has that role.

        >>> tok.bos_id
        1
        """
        return self.role_ids.get("bos")

    @property
    def eos_id(self) -> int | None:
        """The id of the token that ends a text, or `None` if no token has that role.

        >>> tok.eos_id
        2
        """
        return self.role_ids.get("eos")

    def control(self, allow_special: Iterable[str] = ()) -> Tokens:
        """The control tokens, less the allowed ones."""
        allowed = set(one_or_many(allow_special))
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
        """Turn one text into a list of ids.

        `add_bos` and `add_eos` say whether those tokens go around the text; by default the tokenizer decides.
        `max_len` cuts the text so that the result, with those tokens, is no longer. `split_special_tokens=True` reads
        a special token's string as ordinary text.

        >>> tok.encode("hi", add_eos=False)
        [1, 108, 109]
        >>> tok.encode("hi", max_len=3)
        [1, 108, 2]
        """
        before, after = ([], []) if type(text) is not str and has_framing(text) else (self.before, self.after)
        if add_bos is not None:
            before = (before or [self.required_id("bos")]) if add_bos else []
        if add_eos is not None:
            after = (after or [self.required_id("eos")]) if add_eos else []
        as_text = self.tokens_as_text(split_special_tokens)
        if max_len is None:
            ids = self.engine.encode_one(text, as_text)
            if before or after:
                ids[:0] = before
                ids += after
            return ids
        room = room_beside(len(before) + len(after), operator.index(max_len))
        if len(text) < LONG_TEXT:
            return before + self.engine.encode_one(text, as_text)[:room] + after
        return [*before, *self.engine.encode([text], as_text, room).ids[:room].tolist(), *after]

    def encode_documents(self, texts: Iterable[str], *, allow_special: Iterable[str] = ()) -> Ragged:
        """Like `encode_ragged`, for a corpus: `texts` yield no control tokens, but for those in `allow_special`.

        >>> tok.encode_documents(["<eos>", "<sep>"], allow_special=["<sep>"]).lengths.tolist()
        [5, 1]
        """
        return self.engine.encode(listed(texts), self.control(allow_special))

    def encode_batch(
        self, texts: Iterable[str], max_len: int, dynamic: bool = False, *, split_special_tokens: bool | None = None
    ) -> Array:
        """Encode texts into an int64 array with a row for each, cut to `max_len` and padded on the right.

        The array is `max_len` wide or, with `dynamic`, as wide as its longest row. `split_special_tokens` is as for
        `encode`.

        >>> tok.encode_batch(["hi", ""], max_len=9, dynamic=True).tolist()
        [[1, 108, 109, 2], [1, 2, 0, 0]]
        """
        texts, pad = listed(texts), self.required_id("pad")
        room_beside(len(self.before) + len(self.after), operator.index(max_len))
        padding = Padding(pad, "right", None if dynamic else max_len)
        request = Request(self.tokens_as_text(split_special_tokens), truncation=Truncation(max_len), padding=padding)
        ids = Batch(self.engine, self.settings.framing, [texts], request).ids.ids
        if not len(ids):
            return np.full((len(texts), 1 if dynamic else max_len), pad, np.int64)
        return ids.astype(np.int64).reshape(len(texts), -1)

    def encode_choice_sets(self, choice_sets: Iterable[Iterable[str]], max_len: int) -> Array:
        """Encode multiple choices into a `(sets, largest set, longest row)` array. An absent choice is all padding.

        >>> tok.encode_choice_sets([["a", "b"], ["c"]], max_len=9).tolist()
        [[[1, 101, 2], [1, 102, 2]], [[1, 103, 2], [0, 0, 0]]]
        """
        sets = [listed(choices) for choices in choice_sets]
        rows = self.encode_batch([text for choices in sets for text in choices], max_len, dynamic=True)
        sizes = np.array(list(map(len, sets)), np.int64)
        result = np.full((len(sets), sizes.max(initial=0), rows.shape[1]), self.required_id("pad"), np.int64)
        result[np.arange(result.shape[1]) < sizes[:, None]] = rows
        return result

    def encode_dialogue(self, turns: Iterable[Mapping[str, str]], speaker: object, max_len: int) -> list[int]:
        """Encode turns of `{"speaker", "text"}`, each behind `[SELF]` if it is `speaker`'s and `[OTHER]` if not.

        To fit `max_len`, whole old turns go first; a last turn that is too long keeps its marker and its end.

        >>> talker = pragya_tok.train(["Hi there"], "dialogue", 262, speaker_tokens=True)
        >>> talker.decode(talker.encode_dialogue([{"speaker": "ana", "text": "Hi"}], speaker="raj", max_len=9))
        '[CLS][OTHER]Hi[SEP]'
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

    def warm_up(self) -> bool:
        """Start the compiled encoder now, not after the first megabyte. Returns whether this vocabulary runs on it.

        >>> tok.warm_up()  # Plain bytes have no need of it.
        False
        """
        return self.engine.warm_up()

    def with_settings(
        self,
        *,
        framing: str | None = None,
        padding_side: str | None = None,
        chat_template: str | None = None,
        **roles: str | None,
    ) -> "Tokenizer":
        """Make a tokenizer with the same vocabulary and other settings.

        The `roles` are `bos`, `eos`, `pad`, `unk` and `mask`, and each names an existing token. `framing` is what goes
        around a text: "none", "bos", "eos" or "both". `padding_side` is "left" or "right". With a `chat_template`,
        special strings in text are read as tokens, for tools that render chats to strings.

        >>> tok.with_settings(eos="<sep>", framing="eos").encode("hi")
        [108, 109, 3]
        """
        if unknown := roles.keys() - set(ROLES):
            raise TypeError(
                f"{min(unknown)!r} is not a setting. Give framing, padding_side, chat_template or a role such as pad."
            )
        given = {role: token for role, token in roles.items() if token is not None}
        if "eos" in given and "pad" not in self.settings.roles:
            given.setdefault("pad", given["eos"])
        settings = self.settings.with_roles(self.engine, self.settings.roles | given)
        if framing is not None:
            if framing not in FRAMINGS:
                raise ValueError(f"{framing!r} is not a framing. Use one of: {', '.join(FRAMINGS)}.")
            settings = settings.framed(self.engine, *FRAMINGS[framing])
        if padding_side is not None:
            settings = replace(settings, padding_side=checked_side("padding_side", padding_side))
        if chat_template is not None:
            settings = replace(settings, chat_template=chat_template, split_special_tokens=False)
        return self.changed(settings)

    def with_export(self, data: bytes) -> "Tokenizer":
        return self.changed(self.settings, TokenizerJson(data))

    def export(self) -> str:
        return exact_export(self.engine, self.settings.framing)

    def files(self, code: bool = True) -> Files:
        """What `save` writes, by name."""
        if code:
            return folder_files(self, bundled_code(type(self.engine)), encodable(self.engine, PROBES))
        try:
            exported = TokenizerJson(self.export().encode())
        except NoExportError as error:
            raise ValueError(
                f"Cannot write a folder with no code: no tokenizer.json has these ids ({error})."
            ) from None
        return folder_files(self.changed(self.settings, exported), {}, encodable(exported, PROBES))

    def save(self, folder: Source, *, code: bool = True) -> list[Path]:
        """Write a `folder` for `AutoTokenizer` and `pragya_tok.load`, and return its files. Other files there stay.

        `code=False` writes a plain folder for the stock class, which needs no `trust_remote_code`.

        >>> tok.save("my-tokenizer")[-1].name
        'tokenizer_config.json'
        """
        root, files = Path(folder).expanduser(), self.files(code)
        with writing(root) as stage:
            stage_files(stage, files)
        return [root / name for name in files]
