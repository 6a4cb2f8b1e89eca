"""The transformers class. Its methods are transformers' own, over a vocabulary that cannot grow."""

import copy
import operator
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import tokenizers
import transformers
from transformers import BatchEncoding, PreTrainedTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from pragya_tok.runtime.core import CoreTokenizer, NoExportError
from pragya_tok.runtime.decoding import Ids, StreamDecoder, as_id_list
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.hf.call_options import CALL_ARGUMENTS, Plan, sides_of
from pragya_tok.runtime.hf.chat import apply_chat_template
from pragya_tok.runtime.hf.load_options import with_overrides
from pragya_tok.runtime.hf.processors import apply_for_processor, protect_processors
from pragya_tok.runtime.hf.results import batch_result, encode_sides, plain_result
from pragya_tok.runtime.hf.templates import ProtectingTemplate
from pragya_tok.runtime.hf.versions import NAMED_SPECIALS, OTHER_SPECIALS, PUSH_OPTIONS
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.settings import CARRIED, NO_LIMIT, ROLES, Settings, checked_side, require_token
from pragya_tok.runtime.validation import Json

# A text, a list of words, a pair, or a batch of any of these.
TextInput = str | Sequence[str] | Sequence[Sequence[str]] | None
Token: TypeAlias = str | transformers.AddedToken

Kept = TypeVar("Kept")

MAX_RECENT = 64
_ENCODE_ARGUMENTS = (*CALL_ARGUMENTS[:5], "padding_side", "return_tensors")
_LISTS_OF_SPECIALS = ("additional_special_tokens", "extra_special_tokens")
# A pipeline's `save_pretrained` hands these to the tokenizer too.
_FOR_THE_MODEL = ("safe_serialization", "max_shard_size", "variant")
# transformers' Python tokenizers take these; decoding here is as with both off.
_DECODE_SWITCHES = ("spaces_between_special_tokens", "use_source_tokenizer")
# Each export that has been loaded, or why there is none. `datasets` fingerprints all that an instance holds.
_BACKENDS: WeakKeyDictionary[Engine, dict[Framing, tokenizers.Tokenizer | str]] = WeakKeyDictionary()


class _Recent(dict[object, Kept]):
    """What recent calls have worked out, by their arguments. A copy or a pickle starts empty."""

    def keep(self, key: object, value: Kept) -> Kept:
        if len(self) >= MAX_RECENT:
            self.clear()
        self[key] = value
        return value

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ()


class BaseTokenizer(PreTrainedTokenizer):
    """`_core` always has the present roles and framing. The other settings are plain attributes, as users expect."""

    _core: CoreTokenizer
    _plans: _Recent[Plan]
    _templates: _Recent[ProtectingTemplate]

    def __init__(self, core: CoreTokenizer, name_or_path: str = "", **overrides: object) -> None:
        self.__dict__["_core"] = core = with_overrides(core, overrides)
        settings = core.settings
        named = {f"{role}_token": token for role, token in settings.roles.items() if role not in ROLES}
        config = {key: value for key, value in settings.to_config().items() if value is not None and key not in named}
        config[OTHER_SPECIALS] = [token for token in core.engine.special_ids if token not in settings.roles.values()]
        config |= {NAMED_SPECIALS: named} if named else {}
        super().__init__(**config, chat_template=settings.chat_template, name_or_path=name_or_path)
        self.__dict__.update(settings.carried)
        protect_processors()

    # Encoding

    def __call__(
        self,
        text: TextInput = None,
        text_pair: TextInput = None,
        text_target: TextInput = None,
        text_pair_target: TextInput = None,
        *args: object,
        **kwargs: Any,
    ) -> BatchEncoding:
        """Takes the arguments of `PreTrainedTokenizerBase.__call__`, and `truncation_side`."""
        target_length = None
        if args or kwargs:
            target_length, nested = kwargs.pop("max_target_length", None), kwargs.pop("tokenizer_kwargs", None)
            if args or nested:
                kwargs = {**(nested or {}), **dict(zip(CALL_ARGUMENTS, args, strict=False)), **kwargs}
        if text_target is None:
            if text is None or text_pair_target is not None:
                raise ValueError("Nothing to encode. Pass text, or text_target.")
            return self._call(text, text_pair, kwargs)
        labels = self._call(
            text_target, text_pair_target, kwargs | {"max_length": target_length or kwargs.get("max_length")}
        )
        if text is None:
            return labels
        result = self._call(text, text_pair, kwargs)
        result["labels"] = labels["input_ids"]
        return result

    def _call(self, text: TextInput, pair: TextInput, arguments: Json) -> BatchEncoding:
        plan = self._plan(arguments)
        if plan.is_plain and isinstance(text, str) and pair is None and len(text) < plan.plain_characters:
            result = plain_result(plan, text)
            if result is not None:
                return result
        sides, is_batch = sides_of(text, pair, plan.request.is_split_into_words)
        return batch_result(plan, encode_sides(plan, sides), is_batch)

    def _plan(self, arguments: Json) -> Plan:
        """Making a plan takes longer than encoding a short text, so plans are kept until an attribute changes."""
        plans, key = self._plans, tuple(arguments.items())
        try:
            plan = plans.get(key)
        except TypeError:  # An argument cannot be hashed.
            return Plan(self, self._core, arguments)
        if plan is None or plan.input_names != self.model_input_names:
            plan = plans.keep(key, Plan(self, self._core, arguments))
        return plan

    def encode(self, text: TextInput, text_pair: TextInput = None, *args: object, **kwargs: Any) -> list[int]:
        return self(text, text_pair, None, None, **dict(zip(_ENCODE_ARGUMENTS, args, strict=False)), **kwargs)[
            "input_ids"
        ]

    def encode_plus(
        self, text: TextInput, text_pair: TextInput = None, *args: object, **kwargs: object
    ) -> BatchEncoding:
        return self(text, text_pair, None, None, *args, **kwargs)

    def batch_encode_plus(self, batch_text_or_text_pairs: TextInput, *args: object, **kwargs: object) -> BatchEncoding:
        return self(batch_text_or_text_pairs, None, None, None, *args, **kwargs)

    def tokenize(
        self, text: TextInput, pair: TextInput = None, add_special_tokens: bool = False, **kwargs: object
    ) -> list[str]:
        return self.convert_ids_to_tokens(self.encode(text, pair, add_special_tokens, **{"verbose": False, **kwargs}))

    def encode_ragged(self, texts: Sequence[str]) -> Ragged:
        """Flat `(ids, offsets)` arrays with no bos or eos: the fastest way to encode many texts."""
        return self._core.encode_ragged(texts, split_special_tokens=self.split_special_tokens)

    def warm_up(self) -> bool:
        """Start the compiled kernel now, not after the first megabytes. Returns whether this tokenizer runs on it."""
        return self._core.warm_up()

    apply_chat_template = apply_chat_template
    _apply_for_processor = apply_for_processor

    # Framing ids that the caller already has

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(self._core.settings.framing.apply([], [] if pair else None))

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id for id, _ in self._core.settings.framing.apply(token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [part.type_id for _, part in self._core.settings.framing.apply(token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        if not already_has_special_tokens:
            return [int(part.source >= 0) for _, part in self._core.settings.framing.apply(token_ids_0, token_ids_1)]
        if token_ids_1 is not None:
            raise ValueError("Ids that already have their special tokens come as one sequence, not two.")
        return [int(id in self._core.skipped_ids) for id in as_id_list(token_ids_0)]

    # Decoding

    def decode(
        self,
        token_ids: Ids,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: object,
    ) -> str | list[str]:
        """A batch of sequences gives a list of texts."""
        if refused := [key for key, value in kwargs.items() if value or key not in _DECODE_SWITCHES]:
            raise TypeError(f"Cannot honour the argument {refused[0]!r} in decoding.")
        ids = as_id_list(token_ids["input_ids"] if isinstance(token_ids, Mapping) else token_ids)
        if ids and isinstance(ids[0], list | tuple):
            return self.batch_decode(ids, skip_special_tokens, clean_up_tokenization_spaces)
        text = self._core.decode(ids, skip_special_tokens)
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        return self.clean_up_tokenization(text) if clean_up_tokenization_spaces else text

    def batch_decode(self, sequences: Iterable[Ids], *args: Any, **kwargs: Any) -> list[Any]:
        return [self.decode(ids, *args, **kwargs) for ids in as_id_list(sequences)]

    def stream_decoder(self, skip_special_tokens: bool = False) -> StreamDecoder:
        """An object whose `step(id)` and `finish()` give the text as it is generated."""
        return self._core.stream_decoder(skip_special_tokens)

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        return self._core.engine.text_of(list(tokens))

    # Looking tokens up

    def __len__(self) -> int:
        return self._core.engine.size

    @property
    def vocab_size(self) -> int:
        return self._core.engine.size

    def get_vocab(self) -> dict[str, int]:
        return dict(self._core.engine.vocab)

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: token.id for token in self._core.engine.added.values()}

    vocab, added_tokens_encoder = property(get_vocab), property(get_added_vocab)

    @property
    def added_tokens_decoder(self) -> dict[int, transformers.AddedToken]:
        return {token.id: transformers.AddedToken(**token.flags()) for token in self._core.engine.added.values()}

    @added_tokens_decoder.setter
    def added_tokens_decoder(self, tokens: dict[int, Token]) -> None:
        for id, token in tokens.items():
            if require_token(self._core.engine, str(token)) != id:
                raise ValueError(f"Cannot give {str(token)!r} the id {id}: the vocabulary is fixed.")

    def convert_tokens_to_ids(self, tokens: Token | Iterable[Token] | None) -> Any:
        if tokens is None:
            return None
        if isinstance(tokens, Token):
            return self._convert_token_to_id(str(tokens))
        return list(map(self.convert_tokens_to_ids, tokens))

    def _convert_token_to_id(self, token: str) -> int:
        id = self._core.engine.id_of(token)
        if id is not None:
            return id
        roles = self._core.settings.roles
        if list(roles.values()).count(roles.get("unk", "")) != 1:
            raise ValueError(f"{token!r} is not in the vocabulary, which has no token set aside for unknown ones.")
        return self._core.required_id("unk")

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        if isinstance(ids, int) or getattr(ids, "ndim", None) == 0:
            return self._convert_id_to_token(operator.index(ids))
        skipped = self._core.skipped_ids if skip_special_tokens else ()
        return [self._convert_id_to_token(id) for id in as_id_list(ids) if id not in skipped]

    def _convert_id_to_token(self, index: int) -> str:
        token = self._core.engine.tokens.get(index)
        if token is None:
            raise ValueError(f"No token has the id {index}: the ids end at {len(self) - 1}, and may have gaps.")
        return token

    # Changing roles and framing

    def __setattr__(self, key: str, value: object) -> None:
        name = key.removesuffix("_id")
        is_role = name.endswith("_token") and name in self.SPECIAL_TOKENS_ATTRIBUTES
        if is_role and name == key and isinstance(value, Token):
            require_token(self._core.engine, str(value), name.removesuffix("_token"))
        elif key.removesuffix("_ids") in _LISTS_OF_SPECIALS and isinstance(value, list | tuple):
            self._require_special(value if key in _LISTS_OF_SPECIALS else self.convert_ids_to_tokens(value))
        super().__setattr__(key, value)
        if is_role:
            roles = self._core.settings.roles | {name.removesuffix("_token"): getattr(self, name)}
            self._change(replace(self._core.settings, roles={role: token for role, token in roles.items() if token}))
        self.__dict__.update(_plans=_Recent(), _templates=_Recent())

    def _change(self, settings: Settings) -> None:
        self._core = self._core.changed(settings)

    def _require_special(self, tokens: Iterable[Token]) -> None:
        for token in map(str, tokens):
            require_token(self._core.engine, token)
            if token not in self._core.engine.added and token not in self._core.settings.roles.values():
                raise ValueError(f"Cannot make {token!r} special: it is an ordinary token of a fixed vocabulary.")

    def add_special_tokens(self, special_tokens_dict: Json, *args: object, **kwargs: object) -> int:
        """Gives roles to existing tokens. All are checked first, as the base class assigns before it adds."""
        for key, value in (special_tokens_dict or {}).items():
            if key in _LISTS_OF_SPECIALS and isinstance(value, list | tuple):
                self._require_special(value)
            elif key in self.SPECIAL_TOKENS_ATTRIBUTES and isinstance(value, Token):
                require_token(self._core.engine, str(value), key.removesuffix("_token"))
            else:
                raise ValueError(f"Cannot set {key} to {value!r}: give a role such as pad_token, and a token.")
        renamed = {OTHER_SPECIALS if k in _LISTS_OF_SPECIALS else k: v for k, v in (special_tokens_dict or {}).items()}
        return super().add_special_tokens(renamed, *args, **kwargs)

    def _add_tokens(self, new_tokens: Iterable[Token], special_tokens: bool = False) -> int:
        for token in new_tokens or ():
            require_token(self._core.engine, str(token))
        return 0

    @property
    def add_bos_token(self) -> bool:
        return bool(self._core.before)

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._frame(bool(wanted), self.add_eos_token)

    @property
    def add_eos_token(self) -> bool:
        return bool(self._core.after)

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._frame(self.add_bos_token, bool(wanted))

    def _frame(self, bos: bool, eos: bool) -> None:
        if (bos, eos) != (self.add_bos_token, self.add_eos_token):
            self._change(self._core.settings.framed(self._core.engine, bos, eos))

    def update_post_processor(self) -> None:
        self._change(self._core.settings.framed(self._core.engine, self.add_bos_token, self.add_eos_token))

    # The export, for tools that read a fast tokenizer's backend

    def _backend(self) -> tokenizers.Tokenizer | str:
        loaded, framing = _BACKENDS.setdefault(self._core.engine, {}), self._core.settings.framing
        if framing not in loaded:
            try:
                loaded[framing] = tokenizers.Tokenizer.from_str(self._core.export())
            except NoExportError as error:
                loaded[framing] = str(error)
        return loaded[framing]

    @property
    def is_fast(self) -> bool:
        return not isinstance(self._backend(), str)

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """Changing it changes nothing here."""
        return self.__getattr__("backend_tokenizer")

    _tokenizer = backend_tokenizer

    def __getattr__(self, key: str) -> Any:
        protect_processors()  # A processor asks its tokenizer for such attributes as it is made.
        if key == "sp_model" and hasattr(self._core.engine, key):  # xgrammar reads a SentencePiece vocabulary there.
            return getattr(self._core.engine, key)
        # transformers 5 would answer a property's AttributeError with the property object.
        if key not in ("backend_tokenizer", "_tokenizer"):
            return super().__getattr__(key)
        if isinstance(backend := self._backend(), str):
            raise AttributeError(f"This vocabulary has no backend_tokenizer, as no exact export exists: {backend}.")
        return backend

    # Saving and copying

    def save_pretrained(
        self,
        save_directory: Source,
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Write a self-contained folder. Other files in it stay."""
        kwargs = {key: value for key, value in kwargs.items() if key not in _FOR_THE_MODEL}
        if legacy_format or filename_prefix or not kwargs.pop("save_jinja_files", True) or (kwargs and not push_to_hub):
            raise ValueError("A folder has one layout: save_pretrained takes only push_to_hub and its arguments.")
        written = self._core.changed(self._present_settings()).save(save_directory)
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", Path(save_directory).resolve().name), **kwargs)
        return tuple(map(str, written))

    def _present_settings(self) -> Settings:
        return replace(
            self._core.settings,
            padding_side=checked_side("padding_side", self.padding_side),
            truncation_side=checked_side("truncation_side", self.truncation_side),
            model_max_length=int(self.model_max_length) if self.model_max_length < NO_LIMIT else None,
            split_special_tokens=bool(self.split_special_tokens),
            clean_up_tokenization_spaces=bool(self.clean_up_tokenization_spaces),
            model_input_names=list(self.model_input_names),
            chat_template=self.chat_template,
            carried={key: value for key in CARRIED if (value := self.__dict__.get(key))},
        )

    def save_vocabulary(self, save_directory: Source, filename_prefix: str | None = None) -> tuple[str, ...]:
        engine = self._core.engine
        if engine.file_name is None:
            return ()
        path = Path(save_directory, f"{filename_prefix}-{engine.file_name}" if filename_prefix else engine.file_name)
        path.write_bytes(engine.data)
        return (str(path),)

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **kwargs: Any) -> object:
        """As in transformers, except that a new repo is private unless `private=False`."""
        return super().push_to_hub(repo_id, private=private is not False, **kwargs | PUSH_OPTIONS)

    def __copy__(self) -> "BaseTokenizer":
        twin = object.__new__(type(self))
        for key, value in vars(self).items():
            twin.__dict__[key] = copy.copy(value) if isinstance(value, dict | list) else value
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "BaseTokenizer":
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        # vLLM swaps in a subclass that it makes on the spot, which pickle could not find by name.
        named = (
            cls for cls in type(self).__mro__ if getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
        )
        return object.__new__, (next(named),), vars(self)


class FastInterface(PreTrainedTokenizerFast):
    """xgrammar, llguidance and vLLM take a `PreTrainedTokenizerFast` as the sign that there is a backend to read.

    This goes last among the bases. The fast class's own constructor, which builds the backend at once, is passed over.
    """

    # Read-only properties in the fast class, which the Python class's constructor writes to.
    _added_tokens_decoder: ClassVar[dict[int, Token]] = {}
    _added_tokens_encoder = None

    def __init__(self, **kwargs: object) -> None:
        PreTrainedTokenizerBase.__init__(self, **kwargs)

    def train_new_from_iterator(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("This vocabulary is fixed. Train a new one with pragya_tok.train(texts).")

    def set_truncation_and_padding(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("A tokenizer keeps no truncation or padding between calls. Pass them to each call.")
