"""Turn the arguments of a tokenizer call into what the core takes. Each is honoured or refused."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .pragya_core_batch_ceb4892e import Request
from .pragya_core_layout_ceb4892e import Padding
from .pragya_core_tokenizer_ceb4892e import Tokenizer
from .pragya_core_truncation_ceb4892e import STRATEGIES, Truncation
from .pragya_folder_settings_ceb4892e import NO_LIMIT, checked_side


@dataclass
class Options:
    """The keyword arguments of `tok(...)`, in transformers' order."""

    add_special_tokens: bool = True
    padding: Any = False
    truncation: Any = None
    max_length: int | None = None
    stride: int = 0
    is_split_into_words: bool = False
    pad_to_multiple_of: int | None = None
    padding_side: str | None = None
    return_tensors: Any = None
    return_token_type_ids: bool | None = None
    return_attention_mask: bool | None = None
    return_overflowing_tokens: bool = False
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_length: bool = False
    verbose: bool = True
    truncation_side: str | None = None
    split_special_tokens: bool | None = None

    @classmethod
    def of(cls, positional: tuple[Any, ...], named: dict[str, Any]) -> "Options":
        if not _NAMES.issuperset(named):
            known = ", ".join(field.name for field in fields(cls))
            raise TypeError(f"Cannot honour the argument {min(named.keys() - _NAMES)!r}. A call takes: {known}.")
        return cls(*positional, **named)

    def request(self, tok: Any, core: Tokenizer) -> Request:
        """`tok` is the transformers tokenizer, whose attributes are the defaults."""
        padding = _strategy("padding", self.padding, ("longest", "max_length"), "do_not_pad")
        truncation = _strategy("truncation", self.truncation, STRATEGIES, "do_not_truncate")
        length = None if self.max_length is None else _count("max_length", self.max_length, 0)
        if length is not None and self.truncation is None and self.padding is False:
            truncation = STRATEGIES[0]
        self._warn_of_idle_arguments(padding, truncation)
        if length is None and tok.model_max_length < NO_LIMIT:
            length = int(tok.model_max_length)
        cut = self._truncation(tok, truncation, length) if truncation and length is not None else None
        return Request(
            muted=core.muted(
                tok.split_special_tokens if self.split_special_tokens is None else self.split_special_tokens
            ),
            framed=bool(self.add_special_tokens),
            truncation=cut,
            padding=self._padding(tok, core, padding, length, cut) if padding else None,
            is_split_into_words=self.is_split_into_words,
            wants_offsets=self.return_offsets_mapping,
        )

    def _truncation(self, tok: Any, strategy: str, length: int) -> Truncation:
        side = checked_side("truncation_side", self.truncation_side or tok.truncation_side)
        stride = _count("stride", self.stride, 0) if self.return_overflowing_tokens else None
        return Truncation(length, strategy, side, stride)

    def _padding(self, tok: Any, core: Tokenizer, strategy: str, length: int | None, cut: Truncation | None) -> Padding:
        multiple = 1 if self.pad_to_multiple_of is None else _count("pad_to_multiple_of", self.pad_to_multiple_of, 1)
        if cut and cut.max_length % multiple:
            raise ValueError(f"Cannot cut to {length} ids and pad to a multiple of {multiple}. Make max_length one.")
        if strategy == "max_length" and length is None:
            raise ValueError("Cannot pad to max_length: this tokenizer has no model_max_length. Pass max_length.")
        side = checked_side("padding_side", self.padding_side or tok.padding_side)
        target = length if strategy == "max_length" else None
        return Padding(core.required_id("pad"), side, target, multiple, tok.pad_token_type_id)

    def _warn_of_idle_arguments(self, padding: str | None, truncation: str | None) -> None:
        """transformers' own pipelines make such calls, so they cannot be refused."""
        if self.verbose and self.max_length is not None and not truncation and padding != "max_length":
            warnings.warn("max_length has no effect without truncation or padding='max_length'.", stacklevel=5)
        if self.verbose and self.pad_to_multiple_of and not padding:
            warnings.warn("pad_to_multiple_of has no effect without padding.", stacklevel=5)
        if self.verbose and self.stride and not self.return_overflowing_tokens:
            warnings.warn("stride has no effect without return_overflowing_tokens.", stacklevel=5)


_NAMES = frozenset(field.name for field in fields(Options))


def _strategy(name: str, value: Any, strategies: tuple[str, ...], off: str) -> str | None:
    value = getattr(value, "value", value)
    if value is None or value is False or value == off:
        return None
    if value is not True and value not in strategies:
        raise ValueError(f"{name} cannot be {value!r}. Use True, False or one of: {', '.join(strategies)}.")
    return strategies[0] if value is True else str(value)


def _count(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} cannot be {value!r}. Give a whole number from {least} up.")
    return operator.index(value)


def sides_of(text: Any, pair: Any, is_split_into_words: bool) -> tuple[list[list[Any]], bool]:
    """The first and any second texts, and whether they came as a batch."""
    if isinstance(text, str):
        if is_split_into_words:
            raise ValueError("With is_split_into_words, a text must be a list of words, not a str.")
        if pair is not None and not isinstance(pair, str):
            raise ValueError("The pair of a single text must be a str.")
        return ([[text], [pair]] if pair else [[text]]), False
    firsts = _as_list(text)
    if is_split_into_words and (not firsts or isinstance(firsts[0], str)):
        return [[firsts], *([[_as_list(pair)]] if pair else [])], False
    sides = [firsts] if pair is None else [firsts, _as_list(pair)]
    if pair is None and firsts and _is_pair(firsts[0], is_split_into_words):
        if not all(_is_pair(sample, is_split_into_words) for sample in firsts):
            raise ValueError("A batch must hold only single texts or only pairs.")
        sides = [[sample[0] for sample in firsts], [sample[1] for sample in firsts]]
    if len(sides[0]) != len(sides[-1]):
        raise ValueError(f"The batch has {len(sides[0])} texts but {len(sides[1])} pairs. Give one pair for each text.")
    return ([list(map(_as_list, side)) for side in sides] if is_split_into_words else sides), True


def _is_pair(sample: Any, is_split_into_words: bool) -> bool:
    return isinstance(sample, list | tuple) and len(sample) == 2 and isinstance(sample[0], str) != is_split_into_words


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"Expected a list of texts or of words, not a value of type {type(value).__name__}.")
    return list(value)
