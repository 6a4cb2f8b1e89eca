"""Our own copy of a stock tokenizer's backend, which answers a call only while the two are the same."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import tokenizers
from transformers import BatchEncoding, PreTrainedTokenizerFast

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.kernel.switch import CALL_COST, WORTH_STARTING
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.folder.names import OWN_KEY
from pragya_tok.runtime.hf.backend import backend_state
from pragya_tok.runtime.hf.call_options import CALL_ARGUMENTS, Plan
from pragya_tok.runtime.hf.results import carry_out
from pragya_tok.runtime.hf.versions import cleaned_up
from pragya_tok.runtime.post_processor import framing_of, offset_trimming
from pragya_tok.runtime.recent import Recent
from pragya_tok.runtime.settings import Settings
from pragya_tok.runtime.validation import Json

# Checking that an added token is unchanged takes as long as the stock code takes for about this many characters.
CHECK_COST = 2
_SHAPE = ("padding_strategy", "truncation_strategy", "max_length", "stride", "pad_to_multiple_of", "padding_side")
_LEFT_TO_STOCK = (
    *("is_split_into_words", "return_overflowing_tokens", "stride"),
    *("split_special_tokens", "sanitize_control_tokens"),
)
_KNOWN = {*CALL_ARGUMENTS, *_SHAPE, *_LEFT_TO_STOCK} - {"truncation_side"}


class Mirror:
    """After a change to the backend, the stock code works until there has been enough work to pay for a new copy."""

    def __init__(self) -> None:
        self._copy: _Copy | None = None
        self._work = 0

    def __reduce__(self) -> tuple[object, ...]:
        return Mirror, ()

    def __deepcopy__(self, memo: object) -> "Mirror":
        twin = Mirror()
        twin._copy = self._copy
        return twin

    def follow(self, backend: tokenizers.Tokenizer, warm_up: bool = False) -> None:
        if not (self._copy and self._copy.matches(backend)):
            self._copy, self._work = None, 0
            with suppress(Exception):  # A backend with a stage written in Python cannot be copied.
                self._copy = _Copy(backend)
        if self._copy and warm_up:
            self._copy.engine.warm_up()

    def _running(self, backend: tokenizers.Tokenizer, work: int) -> "_Copy | None":
        """The copy, if it is up to date and its kernel runs."""
        copy = self._copy
        if copy and work < CHECK_COST * len(copy.added):
            return None
        if not (copy and copy.matches(backend)):
            self._work += work + CALL_COST
            if self._work < WORTH_STARTING:
                return None
            self.follow(backend)
            copy, work = self._copy, WORTH_STARTING
        return copy if copy and (copy.engine.switch.encoder or copy.engine.switch.after(work)) else None

    def encode(self, tok: PreTrainedTokenizerFast, text: Any, pair: Any, kwargs: Json) -> BatchEncoding | None:
        if any(map(kwargs.get, _LEFT_TO_STOCK)) or tok.split_special_tokens or not _KNOWN.issuperset(kwargs):
            return None
        with suppress(ValueError, TypeError, KeyError):  # The stock code then gives its own result, or its own error.
            samples = _samples(text, pair)
            if copy := self._running(tok._tokenizer, _characters(samples)):
                return copy.encode(tok, samples, isinstance(text, str), kwargs)
        return None

    def decode(self, tok: PreTrainedTokenizerFast, ids: object, skips: bool, cleans_up: bool | None) -> str | None:
        copy = self._running(tok._tokenizer, 2 * len(ids)) if type(ids) is list else None
        if copy and copy.decodes_alike and isinstance(ids, list):
            with suppress(ValueError, TypeError):
                text = copy.engine.decoder.decode(ids, copy.special_ids if skips else frozenset())
                if "\ufffd" not in text:  # Decoders differ in how many of these a broken character gives.
                    return cleaned_up(tok, text, cleans_up, copy.engine.model_type)
        return None


def _samples(text: Any, pair: Any) -> list[Any]:
    """The texts or pairs, as the backend takes them."""
    if isinstance(text, str):
        return [(text, pair) if pair else text]
    if not (isinstance(text, list | tuple) and text and isinstance(pair, list | tuple | None)):
        raise TypeError
    return list(text if pair is None else zip(text, pair, strict=True))


def _characters(samples: list[Any]) -> int:
    return sum(map(len, samples)) if isinstance(samples[0], str) else sum(len(a) + len(b) for a, b in samples)


def _state_of(stage: Any) -> bytes:
    return b"null" if stage is None else bytes(stage.__getstate__())


class _Copy:
    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self.engine = TokenizerJson(backend.to_str().encode())
        self.added, self.special_ids = backend.get_added_tokens_decoder(), frozenset(self.engine.special_ids.values())
        self._state = self._state_of(backend)
        self._plans: Recent[Plan] = Recent()
        self._lock = threading.Lock()

    def _state_of(self, backend: tokenizers.Tokenizer) -> object:
        model = backend.model
        about_model = type(model), getattr(model, "dropout", None), backend.get_vocab_size(False)
        return backend_state(backend, self.engine.size), _state_of(backend.decoder), about_model

    def matches(self, backend: tokenizers.Tokenizer) -> bool:
        try:
            return self._state_of(backend) == self._state and backend.get_added_tokens_decoder() == self.added
        except Exception:  # A stage written in Python has no state to compare.
            return False

    @cached_property
    def decodes_alike(self) -> bool:
        """The library reads an added token such as `é` as a byte, where we give its text."""
        ours, library = self.engine.decoder, self.engine.library
        return all(ours.decode([id, id], frozenset()) == library.decode([id, id], False) for id in self.added)

    def encode(self, tok: PreTrainedTokenizerFast, samples: list[Any], is_single: bool, kwargs: Json) -> BatchEncoding:
        backend = tok._tokenizer
        # Whisper and NLLB replace the post-processor as they go, so it belongs to the plan and not to the copy.
        post_processor = backend.post_processor
        settings = tok.padding_side, tok.truncation_side, tok.model_max_length, tok.pad_token_type_id
        pad = tok.pad_token if kwargs["padding_strategy"] != "do_not_pad" else None
        key = (*kwargs.items(), *settings, *tok.model_input_names, pad, state := _state_of(post_processor))
        plan = self._plans.get(key) or self._plans.keep(key, self._plan(tok, json.loads(state), pad, kwargs))
        plan.warned = tok.deprecation_warnings
        # The stock code leaves these set in the backend, and so in a saved tokenizer.json.
        tok.set_truncation_and_padding(**{name: kwargs.get(name) for name in _SHAPE} | {"stride": 0})
        first = samples[0]
        result = carry_out(
            plan, *((samples, None) if not is_single else (first, None) if isinstance(first, str) else first)
        )
        shape = post_processor, backend.truncation, backend.padding, plan.options.add_special_tokens
        result._encodings = _StockEncodings(self, samples, shape)
        return result

    def _plan(self, tok: PreTrainedTokenizerFast, post_processor: Json | None, pad: str | None, kwargs: Json) -> Plan:
        document = {"post_processor": post_processor}
        if kwargs.get("return_offsets_mapping") and offset_trimming(document) != offset_trimming(self.engine.stages):
            raise ValueError("the post-processor now trims offsets in another way")
        config = {"pad_token": pad, OWN_KEY: {"framing": framing_of(document).to_json()}}
        arguments = {name: value for name, value in kwargs.items() if name in CALL_ARGUMENTS}
        pads, cuts = kwargs["padding_strategy"], kwargs["truncation_strategy"]
        arguments |= {"padding": pads, "truncation": cuts}
        # The stock code has warned of any of these that has no effect.
        arguments |= {"pad_to_multiple_of": None} if pads == "do_not_pad" else {}
        arguments |= {"max_length": None} if pads != "max_length" and cuts == "do_not_truncate" else {}
        return Plan(tok, Tokenizer(self.engine, Settings.from_config(self.engine, config)), arguments)

    @cached_property
    def _library(self) -> tokenizers.Tokenizer:
        return tokenizers.Tokenizer.from_buffer(self.engine.data)

    def stock_encodings(self, samples: list[Any], shape: tuple[Any, ...]) -> list[tokenizers.Encoding]:
        with self._lock:
            library = self._library
            library.post_processor, truncation, padding, is_framed = shape
            library.enable_truncation(**truncation) if truncation else library.no_truncation()
            library.enable_padding(**padding) if padding else library.no_padding()
            return library.encode_batch(samples, add_special_tokens=is_framed)


class _StockEncodings(Sequence[tokenizers.Encoding]):
    """What `word_ids` and its like read. The library makes them when one is first asked for."""

    def __init__(self, copy: _Copy, samples: list[Any], shape: tuple[Any, ...]) -> None:
        self._copy, self._samples, self._shape = copy, samples, shape

    @cached_property
    def _encodings(self) -> list[tokenizers.Encoding]:
        return self._copy.stock_encodings(self._samples, self._shape)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int | slice) -> Any:
        return self._encodings[index]

    def __reduce__(self) -> tuple[object, ...]:
        return list, (self._encodings,)
