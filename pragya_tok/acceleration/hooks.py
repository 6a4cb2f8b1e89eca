"""Put the kernel under a stock tokenizer without changing its class.

A stock class such as Whisper's wraps the methods of `PreTrainedTokenizerFast`, so the kernel has to go between the two.
A few attributes of the instance therefore hide those methods, and call them on a twin: an object that shares the
instance's `__dict__`, and whose class has `_OnKernel` in that place.
"""

from functools import cache
from typing import Any, TypeVar

from transformers import BatchEncoding, PreTrainedTokenizerFast

from pragya_tok.acceleration.mirror import Mirror
from pragya_tok.runtime.hf.tokenizer import BaseTokenizer
from pragya_tok.runtime.hf.versions import ENCODES_BATCHES_APART

AnyTokenizer = TypeVar("AnyTokenizer", bound=PreTrainedTokenizerFast)


def accelerate(tokenizer: AnyTokenizer, *, warm_up: bool = False) -> AnyTokenizer:
    """Run a stock fast tokenizer's encoding and decoding on the kernel. It is changed in place, and returned.

    Its class, results, settings and saved files stay the same, and it follows changes such as `add_tokens`. The stock
    code does whatever the kernel cannot. The kernel starts once there is enough work, or at once with `warm_up=True`.

    >>> from transformers import AutoTokenizer
    >>> tok = pragya_tok.accelerate(AutoTokenizer.from_pretrained("openai-community/gpt2"))
    >>> tok("Hello, world!")["input_ids"]
    [15496, 11, 995, 0]
    """
    if isinstance(tokenizer, BaseTokenizer):  # It runs on the kernel already.
        if warm_up:
            tokenizer.warm_up()
        return tokenizer
    if not isinstance(tokenizer, PreTrainedTokenizerFast):
        raise TypeError(
            f"Cannot accelerate a {type(tokenizer).__name__}. Pass a fast tokenizer, such as AutoTokenizer gives, or a "
            "processor's .tokenizer."
        )
    if "_mirror" not in vars(tokenizer):
        _hook(tokenizer, Mirror())
    tokenizer._mirror.follow(tokenizer._tokenizer, warm_up)
    return tokenizer


def _hook(tokenizer: PreTrainedTokenizerFast, mirror: Mirror) -> None:
    hooks = {name: _Hook(tokenizer, name) for name in _HOOKED if hasattr(type(tokenizer), name)}
    vars(tokenizer).update(hooks, _mirror=mirror)


class _Hook:
    def __init__(self, owner: PreTrainedTokenizerFast, name: str) -> None:
        self._owner, self._name = owner, name

    def __call__(self, *args: object, **kwargs: object) -> object:
        twin_class = _twin_class(type(self._owner))  # type: ignore[arg-type]
        twin: Any = object.__new__(twin_class)
        object.__setattr__(twin, "__dict__", self._owner.__dict__)
        return getattr(twin_class, self._name)(twin, *args, **kwargs)


@cache
def _twin_class(stock: type) -> type:
    bases = (_OnKernel,) if stock is PreTrainedTokenizerFast else (stock, _OnKernel)
    return type(stock.__name__, bases, {"_stock_class": stock})


def _restored(stock: type, state: dict[str, object], mirror: Mirror) -> PreTrainedTokenizerFast:
    tokenizer: Any = object.__new__(stock)
    if hasattr(stock, "__setstate__"):
        tokenizer.__setstate__(state)
    else:
        vars(tokenizer).update(state)
    _hook(tokenizer, mirror)
    return tokenizer


class _OnKernel(PreTrainedTokenizerFast):
    """The mirror answers `None` to whatever the stock code has to do."""

    _mirror: Mirror
    _stock_class: type

    def _encode_plus(self, text: object, text_pair: object = None, *args: object, **kwargs: Any) -> BatchEncoding:
        is_usual = not args and (isinstance(text, str) or not ENCODES_BATCHES_APART)
        result = self._mirror.encode(self, text, text_pair, kwargs) if is_usual else None
        return super()._encode_plus(text, text_pair, *args, **kwargs) if result is None else result

    def _batch_encode_plus(self, batch_text_or_text_pairs: object, *args: object, **kwargs: Any) -> BatchEncoding:
        batch = batch_text_or_text_pairs
        result = None if args or isinstance(batch, str) else self._mirror.encode(self, batch, None, kwargs)
        return super()._batch_encode_plus(batch, *args, **kwargs) if result is None else result

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, *args: object, **kwargs: Any) -> Any:
        # The stock method first tests the type of each id, which takes longer than the kernel does.
        if not args and type(token_ids) is list and token_ids and type(token_ids[0]) is int:
            return self._decode(token_ids=token_ids, skip_special_tokens=skip_special_tokens, **kwargs)
        return super().decode(token_ids, skip_special_tokens, *args, **kwargs)

    def batch_decode(self, sequences: Any, *args: Any, **kwargs: Any) -> Any:
        if type(sequences) is list and len(args) < 2 and all(type(row) is list for row in sequences):
            return [self.decode(row, *args, **kwargs) for row in sequences]
        return super().batch_decode(sequences, *args, **kwargs)

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: object,
    ) -> str:
        arguments = token_ids, skip_special_tokens, clean_up_tokenization_spaces
        text = self._mirror.decode(self, *arguments)
        return super()._decode(*arguments, **kwargs) if text is None else text

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        """`copy` and `pickle` look this up on the instance. A copy needs hooks of its own."""
        state = self.__getstate__() if hasattr(self._stock_class, "__getstate__") else vars(self)
        stock_state = {key: value for key, value in state.items() if key not in (*_HOOKED, "_mirror")}  # type: ignore[attr-defined]
        return _restored, (self._stock_class, stock_state, self._mirror)


_HOOKED = ("_encode_plus", "_batch_encode_plus", "decode", "batch_decode", "_decode", "__reduce_ex__")
