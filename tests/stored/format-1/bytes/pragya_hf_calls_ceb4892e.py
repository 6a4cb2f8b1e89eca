"""Encoding and decoding, as transformers' users call them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from transformers import BatchEncoding
from transformers.utils import logging

from .pragya_core_batch_ceb4892e import Batch, Request
from .pragya_core_streaming_ceb4892e import StreamDecoder, as_id_list
from .pragya_core_tokenizer_ceb4892e import LONG_TEXT, Tokenizer
from .pragya_engines_framing_ceb4892e import FIRST, SECOND
from .pragya_hf_encodings_ceb4892e import LazyEncodings
from .pragya_hf_options_ceb4892e import Options, sides_of
from .pragya_hf_results_ceb4892e import as_tensor, batch_encoding, result_of
from .pragya_hf_vocabulary_ceb4892e import FixedVocabulary
from .pragya_ragged_ceb4892e import Ragged

logger = logging.get_logger("transformers.pragya")

_USUAL_INPUTS = ["input_ids", "attention_mask"]
_ENCODE_ORDER = (
    "add_special_tokens",
    "padding",
    "truncation",
    "max_length",
    "stride",
    "padding_side",
    "return_tensors",
)
# A single text that fits needs no layout under these arguments.
_SIMPLE = frozenset(["add_special_tokens", "return_tensors", "padding", "truncation", "max_length"])


class Calls(FixedVocabulary):
    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> BatchEncoding:
        """Takes the arguments of `PreTrainedTokenizerBase.__call__`, and `truncation_side`."""
        if type(text) is str and text_pair is text_target is text_pair_target is None and not args:
            short = self._short_text(text, kwargs)
            if short is not None:
                return short
        kwargs = (kwargs.pop("tokenizer_kwargs", None) or {}) | kwargs
        target_length = kwargs.pop("max_target_length", None)
        options = Options.of(args, kwargs)
        if text_target is None:
            if text is None or text_pair_target is not None:
                raise ValueError("Nothing to encode. Pass text, or text_target.")
            return self._call(text, text_pair, options)
        labels = self._call(
            text_target, text_pair_target, replace(options, max_length=target_length or options.max_length)
        )
        if text is None:
            return labels
        result = self._call(text, text_pair, options)
        result["labels"] = labels["input_ids"]
        return result

    def _short_text(self, text: str, kwargs: dict[str, Any]) -> BatchEncoding | None:
        """The commonest call, without arrays. `None` if the general path is needed."""
        core, framed, kind, longest = self._core, True, None, self.model_max_length
        if kwargs:
            kind, framed = kwargs.get("return_tensors"), kwargs.get("add_special_tokens", True)
            longest = kwargs.get("max_length", longest) if kwargs.get("truncation") is True else longest
            is_simple = _SIMPLE.issuperset(kwargs) and kind in (None, "np", "pt") and type(longest) is int
            cuts = kwargs.get("truncation") is True or (
                not kwargs.get("truncation") and kwargs.get("max_length") is None
            )
            pads = not kwargs.get("padding") or (kwargs["padding"] is True and core.pad_id is not None)
            if not (is_simple and cuts and pads):
                return None
        if len(text) >= LONG_TEXT:
            return None
        muted = core.muted(self.split_special_tokens)
        ids = core.engine.encode_one(text, muted)
        if framed:
            ids = core.before + ids + core.after
        if len(ids) > longest:
            return None
        data: dict[str, Any] = {"input_ids": ids, "attention_mask": [1] * len(ids)}
        if self.model_input_names != _USUAL_INPUTS:
            if any(part.type_id for part in core.settings.framing.single):
                return None
            masks = {"token_type_ids": [0] * len(ids), "attention_mask": data.pop("attention_mask")}
            data |= {name: mask for name, mask in masks.items() if name in self.model_input_names}
        if kind:
            data = {name: as_tensor(np.array([row], np.int64), kind) for name, row in data.items()}
        return batch_encoding(data, LazyEncodings(1, _batch_of_one, core, text, muted, framed), 1)

    def _batch(self, sides: Sequence[Sequence[Any]], options: Options, wants_offsets: bool = False) -> Batch:
        core = self._core
        request = options.request(self, core)
        request = replace(request, wants_offsets=True) if wants_offsets else request
        batch = Batch(core.engine, core.settings.framing, sides, request)
        if options.verbose and options.max_length is None and batch.layout.longest_unpadded > self.model_max_length > 0:
            logger.warning_once(
                f"A text is longer than the model's {self.model_max_length} ids. Pass truncation=True to cut it."
            )
        return batch

    def _call(self, text: Any, pair: Any, options: Options) -> BatchEncoding:
        sides, is_batch = sides_of(text, pair, options.is_split_into_words)
        return result_of(self._batch(sides, options), options, self.model_input_names, is_batch)

    def encode(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> Any:
        return self(text, text_pair, **dict(zip(_ENCODE_ORDER, args, strict=False)), **kwargs)["input_ids"]

    def encode_plus(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> BatchEncoding:
        return self(text, text_pair, None, None, *args, **kwargs)

    def batch_encode_plus(self, batch_text_or_text_pairs: Any, *args: Any, **kwargs: Any) -> BatchEncoding:
        return self(batch_text_or_text_pairs, None, None, None, *args, **kwargs)

    def tokenize(self, text: Any, pair: Any = None, add_special_tokens: bool = False, **kwargs: Any) -> list[str]:
        ids = self.encode(text, pair, add_special_tokens, **{"verbose": False, **kwargs})
        return list(self.convert_ids_to_tokens(ids))

    def encode_ragged(self, texts: Sequence[str]) -> Ragged:
        """Flat `(ids, offsets)` arrays with no framing: the fastest way to encode many texts."""
        return self._core.encode_ragged(texts, split_special_tokens=self.split_special_tokens)

    def warm_up(self) -> bool:
        """Start the compiled kernel now, not after the first megabytes. Returns whether this vocabulary runs on it."""
        return self._core.warm_up()

    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """A batch of sequences gives a list of texts."""
        if refused := [key for key, value in kwargs.items() if value or key not in _DECODE_SWITCHES]:
            raise TypeError(f"Cannot honour the argument {refused[0]!r} in decoding.")
        ids = as_id_list(token_ids["input_ids"] if isinstance(token_ids, Mapping) else token_ids)
        if ids and isinstance(ids[0], list | tuple):
            return self.batch_decode(ids, skip_special_tokens, clean_up_tokenization_spaces)
        text = self._core.decode(ids, skip_special_tokens)
        cleans = (
            self.clean_up_tokenization_spaces if clean_up_tokenization_spaces is None else clean_up_tokenization_spaces
        )
        return self.clean_up_tokenization(text) if cleans else text

    def batch_decode(self, sequences: Any, *args: Any, **kwargs: Any) -> list[str]:
        return [self.decode(ids, *args, **kwargs) for ids in as_id_list(sequences)]

    def stream_decoder(self, skip_special_tokens: bool = False) -> StreamDecoder:
        """An object whose `step(id)` and `finish()` give the text as it is generated."""
        return self._core.stream_decoder(skip_special_tokens)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(self._core.settings.framing.parts(pair)) - 1 - bool(pair)

    def _framed(self, first: list[int], second: list[int] | None) -> list[tuple[int, int, int]]:
        """Each id of the framed sequence, with its type and whether it is framing."""
        texts = {FIRST: first, SECOND: second or []}
        parts = self._core.settings.framing.parts(second is not None)
        return [(id, kind, int(source >= 0)) for source, kind in parts for id in texts.get(source, [source])]

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id for id, _, _ in self._framed(token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [kind for _, kind, _ in self._framed(token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self, token_ids_0: Any, token_ids_1: Any = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        if not already_has_special_tokens:
            return [is_framing for _, _, is_framing in self._framed(token_ids_0, token_ids_1)]
        if token_ids_1 is not None:
            raise ValueError("Ids that already have their special tokens come as one sequence, not two.")
        return [int(id in self._core.skipped_ids) for id in as_id_list(token_ids_0)]


# transformers' Python tokenizers take these; decoding here is as with both off.
_DECODE_SWITCHES = ("spaces_between_special_tokens", "use_source_tokenizer")


def _batch_of_one(core: Tokenizer, text: str, muted: frozenset[str], framed: bool) -> Batch:
    return Batch(core.engine, core.settings.framing, [[text]], Request(muted, bool(framed)))
