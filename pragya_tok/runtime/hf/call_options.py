"""Turn the arguments of `tok(...)` into a plan for the call."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from transformers import PreTrainedTokenizerBase

from pragya_tok.runtime.batch import Request, Sides
from pragya_tok.runtime.core import CoreTokenizer
from pragya_tok.runtime.hf.unknown_arguments import warn_of_unknown
from pragya_tok.runtime.layout import Padding
from pragya_tok.runtime.settings import NO_LIMIT, checked_side
from pragya_tok.runtime.truncation import LONG_TEXT, STRATEGIES, Truncation
from pragya_tok.runtime.validation import Json


@dataclass
class CallOptions:
    """The keyword arguments of `tok(...)`, in transformers' order."""

    add_special_tokens: bool = True
    padding: bool | str = False
    truncation: bool | str | None = None
    max_length: int | None = None
    stride: int = 0
    is_split_into_words: bool = False
    pad_to_multiple_of: int | None = None
    padding_side: str | None = None
    return_tensors: str | None = None
    return_token_type_ids: bool | None = None
    return_attention_mask: bool | None = None
    return_overflowing_tokens: bool = False
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_length: bool = False
    verbose: bool = True
    truncation_side: str | None = None
    split_special_tokens: bool | None = None


# From this many characters on, one text is shared among threads as a batch is.
HUGE_TEXT = 1 << 18
CALL_ARGUMENTS = tuple(option.name for option in fields(CallOptions))


class Plan:
    """One call's arguments, completed from the attributes of the tokenizer `tok`."""

    def __init__(self, tok: PreTrainedTokenizerBase, core: CoreTokenizer, arguments: Json) -> None:
        warn_of_unknown(arguments.keys() - {*CALL_ARGUMENTS, "sanitize_control_tokens", "add_prefix_space"})
        if arguments.get("add_prefix_space") not in (None, core.engine.adds_prefix_space):
            raise ValueError("Cannot honour add_prefix_space in one call. Pass it to from_pretrained.")
        options = CallOptions(**{key: value for key, value in arguments.items() if key in CALL_ARGUMENTS})
        self.core, self.options, self.warned = core, options, tok.deprecation_warnings
        self.request = request = _request(tok, core, options)
        self.tensors: str | None = getattr(options.return_tensors, "value", options.return_tensors)
        self.input_names = list(tok.model_input_names)
        wanted = {
            "token_type_ids": options.return_token_type_ids,
            "attention_mask": options.return_attention_mask,
            "special_tokens_mask": options.return_special_tokens_mask,
        }
        self.masks = [name for name, wants in wanted.items() if (name in self.input_names if wants is None else wants)]
        warns = options.verbose and options.max_length is None and tok.model_max_length > 0
        self.warns_above = tok.model_max_length if warns else NO_LIMIT

        # A lone text of up to `plain_length` ids is neither cut nor padded, so its result needs no arrays.
        self.before, self.after = (core.before, core.after) if request.framed else ([], [])
        self.encode_one, self.is_framed = core.engine.encode_one, bool(self.before or self.after)
        self.plain_length = request.truncation.max_length if request.truncation else NO_LIMIT
        self.plain_characters = LONG_TEXT if request.truncation else HUGE_TEXT
        self.is_plain = not (
            (request.padding and (request.padding.length is not None or request.padding.multiple > 1))
            or (request.truncation and request.truncation.max_length < len(self.before + self.after))
            or request.is_split_into_words
            or request.wants_offsets
            or options.return_length
            or options.return_overflowing_tokens
            or "special_tokens_mask" in self.masks
            or any(part.type_id for part in core.settings.framing.single)
            or self.tensors not in (None, "np", "pt")
        )


def _request(tok: PreTrainedTokenizerBase, core: CoreTokenizer, options: CallOptions) -> Request:
    pads = _strategy("padding", options.padding, ("longest", "max_length"), "do_not_pad")
    cuts = _strategy("truncation", options.truncation, STRATEGIES, "do_not_truncate")
    length = None if options.max_length is None else _count("max_length", options.max_length, 0)
    if length is not None and options.truncation is None and options.padding is False:
        cuts = STRATEGIES[0]
    if options.verbose:
        _warn_of_idle_arguments(options, pads, cuts)
    if length is None and tok.model_max_length < NO_LIMIT:
        length = int(tok.model_max_length)

    if pads == "max_length" and length is None:
        warnings.warn("Not padding: neither max_length nor the tokenizer's model_max_length is set.", stacklevel=5)
        pads = None

    truncation = padding = None
    if cuts and length is not None:
        side = checked_side("truncation_side", options.truncation_side or tok.truncation_side)
        stride = _count("stride", options.stride, 0) if options.return_overflowing_tokens else None
        truncation = Truncation(length, cuts, side, stride)
    if pads:
        multiple = options.pad_to_multiple_of
        multiple = 1 if not multiple else _count("pad_to_multiple_of", multiple, 1)
        if truncation and truncation.max_length % multiple:
            raise ValueError(f"Cannot cut to {length} ids and pad to a multiple of {multiple}. Make max_length one.")
        side = checked_side("padding_side", options.padding_side or tok.padding_side)
        target = length if pads == "max_length" else None
        padding = Padding(core.required_id("pad"), side, target, multiple, tok.pad_token_type_id)

    splits = tok.split_special_tokens if options.split_special_tokens is None else options.split_special_tokens
    return Request(
        as_text=core.tokens_as_text(splits),
        framed=bool(options.add_special_tokens),
        truncation=truncation,
        padding=padding,
        is_split_into_words=options.is_split_into_words,
        wants_offsets=options.return_offsets_mapping,
    )


def _warn_of_idle_arguments(options: CallOptions, pads: str | None, cuts: str | None) -> None:
    """transformers' own pipelines make such calls, so they cannot be refused."""
    if options.max_length is not None and not cuts and pads != "max_length":
        warnings.warn("max_length has no effect without truncation or padding='max_length'.", stacklevel=6)
    if options.pad_to_multiple_of and not pads:
        warnings.warn("pad_to_multiple_of has no effect without padding.", stacklevel=6)
    if options.stride and not options.return_overflowing_tokens:
        warnings.warn("stride has no effect without return_overflowing_tokens.", stacklevel=6)


def _strategy(name: str, value: object, strategies: tuple[str, ...], off: str) -> str | None:
    value = getattr(value, "value", value)
    if value is None or value is False or value == off:
        return None
    if value is not True and value not in strategies:
        raise ValueError(f"{name} cannot be {value!r}. Use True, False or one of: {', '.join(strategies)}.")
    return strategies[0] if value is True else str(value)


def _count(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} cannot be {value!r}. Give a whole number from {least} up.")
    return operator.index(value)


def sides_of(text: object, pair: object, is_split_into_words: bool) -> tuple[Sides, bool]:
    """The first and any second texts, and whether they came as a batch."""
    if isinstance(text, str):
        if is_split_into_words:
            raise ValueError("With is_split_into_words, a text must be a list of words, not a str.")
        if pair is not None and not isinstance(pair, str):
            raise ValueError("The pair of a single text must be a str.")
        return ([[text], [pair]] if pair else [[text]]), False
    firsts = _as_list(text)
    if is_split_into_words and (not firsts or isinstance(firsts[0], str)):
        return ([[firsts], [_as_list(pair)]] if pair else [[firsts]]), False
    sides = [firsts] if pair is None else [firsts, _as_list(pair)]
    if pair is None and firsts and _is_pair(firsts[0], is_split_into_words):
        if not all(_is_pair(sample, is_split_into_words) for sample in firsts):
            raise ValueError("A batch must hold only single texts or only pairs.")
        sides = [[sample[0] for sample in firsts], [sample[1] for sample in firsts]]
    if len(sides[0]) != len(sides[-1]):
        raise ValueError(f"The batch has {len(sides[0])} texts but {len(sides[1])} pairs. Give one pair for each text.")
    return ([list(map(_as_list, side)) for side in sides] if is_split_into_words else sides), True


def _is_pair(sample: object, is_split_into_words: bool) -> bool:
    return isinstance(sample, list | tuple) and len(sample) == 2 and isinstance(sample[0], str) != is_split_into_words


def _as_list(value: object) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"Expected a list of texts or of words, not a value of type {type(value).__name__}.")
    return list(value)
