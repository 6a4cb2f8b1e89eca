"""The tokens and roles of a tokenizer whose vocabulary cannot grow."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from transformers import AddedToken, PreTrainedTokenizer

from .pragya_core_streaming_ceb4892e import as_id_list
from .pragya_core_tokenizer_ceb4892e import Tokenizer
from .pragya_folder_settings_ceb4892e import CARRIED, NO_LIMIT, ROLES, Settings, checked_side, require_token
from .pragya_hf_versions_ceb4892e import NAMED_SPECIALS, OTHER_SPECIALS

_LISTS_OF_SPECIALS = ("additional_special_tokens", "extra_special_tokens")


class FixedVocabulary(PreTrainedTokenizer):
    """`_core` always has the present roles and framing. The other settings are plain attributes, as users expect."""

    _core: Tokenizer

    def __init__(self, core: Tokenizer, name_or_path: str) -> None:
        settings = core.settings
        self.__dict__["_core"] = core
        named = {f"{role}_token": token for role, token in settings.roles.items() if role not in ROLES}
        config = {key: value for key, value in settings.to_config().items() if value is not None and key not in named}
        config[OTHER_SPECIALS] = [token for token in core.engine.special_ids if token not in settings.roles.values()]
        config |= {NAMED_SPECIALS: named} if named else {}
        super().__init__(**config, chat_template=settings.chat_template, name_or_path=name_or_path)
        self.__dict__.update(settings.carried)

    def current_settings(self) -> Settings:
        carried = {key: value for key in CARRIED if (value := self.__dict__.get(key)) is not None}
        return replace(
            self._core.settings,
            padding_side=checked_side("padding_side", self.padding_side),
            truncation_side=checked_side("truncation_side", self.truncation_side),
            model_max_length=int(self.model_max_length) if self.model_max_length < NO_LIMIT else None,
            split_special_tokens=bool(self.split_special_tokens),
            clean_up_tokenization_spaces=bool(self.clean_up_tokenization_spaces),
            model_input_names=list(self.model_input_names),
            chat_template=self.chat_template,
            carried=carried,
        )

    def __setattr__(self, key: str, value: Any) -> None:
        name = key.removesuffix("_id")
        is_role = name.endswith("_token") and name in self.SPECIAL_TOKENS_ATTRIBUTES
        if is_role and name == key and isinstance(value, str | AddedToken):
            require_token(self._core.engine, str(value), name.removesuffix("_token"))
        elif key.removesuffix("_ids") in _LISTS_OF_SPECIALS and isinstance(value, list | tuple):
            self._require_special(value if key in _LISTS_OF_SPECIALS else self.convert_ids_to_tokens(value))
        super().__setattr__(key, value)
        if is_role:
            roles = self._core.settings.roles | {name.removesuffix("_token"): getattr(self, name)}
            self._change(roles={role: token for role, token in roles.items() if token is not None})

    def _change(self, **settings: Any) -> None:
        self.__dict__["_core"] = Tokenizer(self._core.engine, replace(self._core.settings, **settings))

    def _require_special(self, tokens: Iterable[Any]) -> None:
        for token in map(str, tokens):
            require_token(self._core.engine, token)
            if token not in self._core.engine.added and token not in self._core.settings.roles.values():
                raise ValueError(f"Cannot make {token!r} special: it is an ordinary token of a fixed vocabulary.")

    def add_special_tokens(self, special_tokens_dict: dict[str, Any], *args: Any, **kwargs: Any) -> int:
        """Gives roles to existing tokens. All are checked first, as the base class assigns before it adds."""
        for key, value in (special_tokens_dict or {}).items():
            if key in _LISTS_OF_SPECIALS and isinstance(value, list | tuple):
                self._require_special(value)
            elif key in self.SPECIAL_TOKENS_ATTRIBUTES and isinstance(value, str | AddedToken):
                require_token(self._core.engine, str(value), key.removesuffix("_token"))
            else:
                raise ValueError(f"Cannot set {key} to {value!r}: give a role such as pad_token, and a token.")
        renamed = {OTHER_SPECIALS if k in _LISTS_OF_SPECIALS else k: v for k, v in (special_tokens_dict or {}).items()}
        return int(super().add_special_tokens(renamed, *args, **kwargs))

    def _add_tokens(self, new_tokens: Iterable[Any], special_tokens: bool = False) -> int:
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
            self._change(framing=self._core.settings.framed(self._core.engine, bos, eos).framing)

    def __len__(self) -> int:
        return self._core.vocab_size

    @property
    def vocab_size(self) -> int:
        return self._core.vocab_size

    def get_vocab(self) -> dict[str, int]:
        return dict(self._core.engine.vocab)

    @property
    def vocab(self) -> dict[str, int]:
        return self.get_vocab()

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: token.id for token in self._core.engine.added.values()}

    @property
    def added_tokens_encoder(self) -> dict[str, int]:
        return self.get_added_vocab()

    @property
    def added_tokens_decoder(self) -> dict[int, Any]:
        return {token.id: AddedToken(**token.flags()) for token in self._core.engine.added.values()}

    @added_tokens_decoder.setter
    def added_tokens_decoder(self, tokens: dict[int, Any]) -> None:
        for id, token in tokens.items():
            if require_token(self._core.engine, str(token)) != id:
                raise ValueError(f"Cannot give {str(token)!r} the id {id}: the vocabulary is fixed.")

    def convert_tokens_to_ids(self, tokens: Any) -> Any:
        if tokens is None:
            return None
        if isinstance(tokens, str | AddedToken):
            return self._convert_token_to_id(str(tokens))
        return list(map(self.convert_tokens_to_ids, tokens))

    def _convert_token_to_id(self, token: str) -> int:
        id = self._core.engine.id_of(token)
        if id is not None:
            return id
        roles = self._core.settings.roles
        if list(roles.values()).count(roles.get("unk", "")) != 1:
            raise ValueError(f"{token!r} is not in the vocabulary, and no token stands only for unknown ones.")
        return self._core.required_id("unk")

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        if isinstance(ids, int) or getattr(ids, "ndim", None) == 0:
            return self._convert_id_to_token(operator.index(ids))
        skipped = self._core.skipped_ids if skip_special_tokens else ()
        return [self._convert_id_to_token(id) for id in as_id_list(ids) if id not in skipped]

    def _convert_id_to_token(self, index: int) -> str:
        token = self._core.engine.tokens.get(index)
        if token is None:
            raise ValueError(
                f"No token has the id {index}: the vocabulary's ids end at {len(self) - 1}, and may have gaps."
            )
        return token

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        return self._core.engine.text_of(list(tokens))
