"""The transformers class. Its methods are transformers' own, over a vocabulary that cannot grow."""

import copy
import operator
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import tokenizers
import transformers
from transformers import BatchEncoding, PreTrainedTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from pragya_tok.runtime.core import CoreTokenizer, NoExportError
from pragya_tok.runtime.decoding import Ids, StreamDecoder, as_id_list
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.hf.backend import backend_state
from pragya_tok.runtime.hf.call_options import CALL_ARGUMENTS, Plan
from pragya_tok.runtime.hf.chat import apply_chat_template
from pragya_tok.runtime.hf.load_options import with_overrides
from pragya_tok.runtime.hf.processors import apply_for_processor, protect_processors
from pragya_tok.runtime.hf.results import carry_out
from pragya_tok.runtime.hf.templates import ProtectingTemplate
from pragya_tok.runtime.hf.unknown_arguments import warn_of_unknown
from pragya_tok.runtime.hf.versions import CLEANS_UP_BPE, NAMED_SPECIALS, OTHER_SPECIALS, PUSH_OPTIONS, cleaned_up
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.settings import CARRIED, NO_LIMIT, ROLES, Settings, checked_side, require_token
from pragya_tok.runtime.validation import Json

# A text, a list of words, a pair, or a batch of any of these.
TextInput = str | Sequence[str] | Sequence[Sequence[str]] | None
Token: TypeAlias = str | transformers.AddedToken

_ENCODE_ARGUMENTS = (*CALL_ARGUMENTS[:5], "padding_side", "return_tensors")
_PUSH_ARGUMENTS = ("private", "token", "commit_message", "commit_description", "revision", "create_pr")
_LISTS_OF_SPECIALS = ("additional_special_tokens", "extra_special_tokens")
# transformers' Python tokenizers take these; a fast one passes over them.
_DECODE_SWITCHES = {"spaces_between_special_tokens", "use_source_tokenizer"}


class BaseTokenizer(PreTrainedTokenizer):
    """`_core` always has the present roles and framing. The other settings are plain attributes, as users expect."""

    _core: CoreTokenizer
    _plans: Recent[Plan]
    _templates: Recent[ProtectingTemplate]
    # The backend that has been handed out, with its state when last seen. `datasets` fingerprints all that is pickled.
    _lent: Recent[tuple[tokenizers.Tokenizer, object]]

    def __init__(self, core: CoreTokenizer, name_or_path: str = "", **overrides: object) -> None:
        self.__dict__.update(_core=(core := with_overrides(core, overrides)), _lent=Recent())
        settings = core.settings
        named = {f"{role}_token": token for role, token in settings.roles.items() if role not in ROLES}
        config = {key: value for key, value in settings.to_config().items() if value is not None and key not in named}
        config[OTHER_SPECIALS] = [token for token in core.engine.special_ids if token not in settings.roles.values()]
        config |= {NAMED_SPECIALS: named} if named else {}
        super().__init__(**config, chat_template=settings.chat_template, name_or_path=name_or_path)
        self.__dict__.update(settings.carried, backend="tokenizers" if isinstance(self, FastInterface) else "custom")
        self.__dict__.update(
            {key: overrides[key] for key in overrides.keys() & vars(self).keys() & {CLEANS_UP_BPE, "verbose"}}
        )
        self.deprecation_warnings: Recent[bool] = Recent()
        self.init_kwargs |= {key: value for key, value in overrides.items() if key not in config and key[0] != "_"}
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
            return carry_out(self._plan(kwargs), text, text_pair)
        labels = self._call(
            text_target, text_pair_target, kwargs | {"max_length": target_length or kwargs.get("max_length")}
        )
        if text is None:
            return labels
        result = self._call(text, text_pair, kwargs)
        result["labels"] = labels["input_ids"]
        return result

    def _call(self, text: TextInput, pair: TextInput, arguments: Json) -> BatchEncoding:
        return carry_out(self._plan(arguments), text, pair)

    def _plan(self, arguments: Json) -> Plan:
        """Making a plan takes longer than encoding a short text, so plans are kept until an attribute changes."""
        if self._lent:
            self._follow_backend()
        plans, key = self._plans, tuple(arguments.items()) if arguments else ()
        try:
            plan = plans.get(key)
        except TypeError:  # An argument cannot be hashed.
            return Plan(self, self._core, arguments)
        if plan is None or plan.input_names != self.model_input_names:
            plan = plans.keep(key, Plan(self, self._core, arguments))
        return plan

    def encode(self, text: TextInput, text_pair: TextInput = None, *args: object, **kwargs: Any) -> list[int]:
        if args:
            kwargs = dict(**dict(zip(_ENCODE_ARGUMENTS, args, strict=False)), **kwargs)
        return self(text, text_pair, **kwargs)["input_ids"]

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
        self._follow_backend()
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
        if kwargs:
            warn_of_unknown(kwargs.keys() - _DECODE_SWITCHES)
        ids = as_id_list(token_ids["input_ids"] if isinstance(token_ids, Mapping) else token_ids)
        if ids and isinstance(ids[0], list | tuple):
            return self.batch_decode(ids, skip_special_tokens, clean_up_tokenization_spaces)
        text = self._core.decode(ids, skip_special_tokens)
        return cleaned_up(self, text, clean_up_tokenization_spaces, self._core.engine.model_type)

    _decode = decode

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

    def _convert_token_to_id(self, token: str) -> int | None:
        id = self._core.engine.id_of(token)
        return self._core.role_ids.get("unk") if id is None else id

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        if isinstance(ids, int) or getattr(ids, "ndim", None) == 0:
            return self._convert_id_to_token(operator.index(ids))
        skipped = self._core.skipped_ids if skip_special_tokens else ()
        return [self._convert_id_to_token(id) for id in as_id_list(ids) if id not in skipped]

    def _convert_id_to_token(self, index: int) -> str | None:
        return self._core.engine.tokens.get(index)

    # Changing roles and framing

    def __setattr__(self, key: str, value: object) -> None:
        name = key.removesuffix("_id")
        is_role = name.endswith("_token") and name in self.SPECIAL_TOKENS_ATTRIBUTES
        if is_role and name == key and isinstance(value, Token):
            require_token(self._core.engine, str(value), name.removesuffix("_token"))
        elif is_role and isinstance(value, int) and self._convert_id_to_token(value) is None:
            raise ValueError(f"Cannot set {key} to {value}: no token has that id.")
        elif key.removesuffix("_ids") in _LISTS_OF_SPECIALS and isinstance(value, list | tuple):
            self._require_special(value if key in _LISTS_OF_SPECIALS else self.convert_ids_to_tokens(value))
        super().__setattr__(key, value)
        if is_role:
            roles = self._core.settings.roles | {name.removesuffix("_token"): getattr(self, name)}
            kept = {role: token for role, token in roles.items() if token}
            self._change(self._core.settings.with_roles(self._core.engine, kept))
        self.__dict__.update(_plans=Recent(), _templates=Recent())

    def _change(self, settings: Settings) -> None:
        self._follow_backend()
        if settings.framing != self._core.settings.framing:
            self._lent.clear()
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
        # As in the stock class, a token that the tokenizer lacks is not added.
        bos, eos = bos and "bos" in self._core.role_ids, eos and "eos" in self._core.role_ids
        if (bos, eos) != (self.add_bos_token, self.add_eos_token):
            self._change(self._core.settings.framed(self._core.engine, bos, eos))

    def update_post_processor(self) -> None:
        """The framing follows the roles by itself."""

    @property
    def add_prefix_space(self) -> bool:
        return self._core.engine.adds_prefix_space

    @add_prefix_space.setter
    def add_prefix_space(self, wanted: bool) -> None:
        """As in the stock class, this has no effect. It is an argument of `from_pretrained`."""

    # The export, for tools that read a fast tokenizer's backend

    def _backend(self) -> tokenizers.Tokenizer:
        if not self._lent:
            backend = tokenizers.Tokenizer.from_str(self._core.export())
            self._lent[None] = backend, backend_state(backend, len(self))
        return self._lent[None][0]

    def _follow_backend(self) -> None:
        for backend, state in list(self._lent.values()):
            if (present := backend_state(backend, len(self))) != state:
                if present[-1] != state[-1]:  # type: ignore[index]
                    self._lent.clear()
                    raise ValueError("Cannot add to backend_tokenizer: the vocabulary is fixed. Run pragya-tok extend.")
                self._core = self._core.with_export(backend.to_str().encode())
                self._lent[None] = backend, present

    def _as_stock(self) -> PreTrainedTokenizerFast:
        config = {key: value for key, value in self._present_settings().to_config().items() if value is not None}
        return PreTrainedTokenizerFast(
            tokenizer_object=self.backend_tokenizer, chat_template=self.chat_template, **config
        )

    @property
    def is_fast(self) -> bool:
        return self._core.has_export()

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """The export. A change to its normalizer or pre-tokenizer changes this tokenizer too."""
        return self.__getattr__("backend_tokenizer")

    _tokenizer = backend_tokenizer

    def __getattr__(self, key: str) -> Any:
        protect_processors()  # A processor asks its tokenizer for such attributes as it is made.
        if key == "sp_model" and hasattr(self._core.engine, key):  # xgrammar reads a SentencePiece vocabulary there.
            return getattr(self._core.engine, key)
        # transformers 5 would answer a property's AttributeError with the property object.
        if key not in ("backend_tokenizer", "_tokenizer"):
            return super().__getattr__(key)
        try:
            return self._backend()
        except NoExportError as error:
            raise AttributeError(
                f"This vocabulary has no backend_tokenizer, as no exact export exists: {error}."
            ) from None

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
        save_format, in_files = kwargs.pop("save_format", None), kwargs.pop("save_jinja_files", True)
        if save_format not in (None, "hf"):
            return self._as_stock().save_pretrained(
                save_directory, push_to_hub=push_to_hub, save_format=save_format, **kwargs
            )
        self._follow_backend()
        core = self._core.changed(replace(self._present_settings(), templates_in_config=not in_files))
        written = (
            _save_with_prefix(core, save_directory, filename_prefix) if filename_prefix else core.save(save_directory)
        )
        if push_to_hub:
            options = {key: value for key, value in kwargs.items() if key in _PUSH_ARGUMENTS}
            self.push_to_hub(kwargs.get("repo_id", Path(save_directory).resolve().name), **options)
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
            # A processor names itself in `_processor_class`.
            carried={key: value for key in CARRIED if (value := vars(self).get(f"_{key}") or vars(self).get(key))},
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
        self._follow_backend()
        twin = object.__new__(type(self))
        for key, value in vars(self).items():
            twin.__dict__[key] = copy.copy(value) if isinstance(value, dict | list) else value
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "BaseTokenizer":
        self._follow_backend()
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        self._follow_backend()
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

    def train_new_from_iterator(self, *args: object, **kwargs: object) -> PreTrainedTokenizerFast:
        """Gives a stock tokenizer. `pragya_tok.train` is several times faster."""
        return self._as_stock().train_new_from_iterator(*args, **kwargs)


def _save_with_prefix(core: CoreTokenizer, folder: Source, prefix: str) -> list[Path]:
    with tempfile.TemporaryDirectory() as plain:
        names = {path: Path(folder, f"{prefix}-{path.relative_to(plain)}") for path in core.save(plain)}
        for path, name in names.items():
            name.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, name)
    return list(names.values())
