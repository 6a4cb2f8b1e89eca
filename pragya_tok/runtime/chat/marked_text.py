"""Strings that remember which of their characters a chat template wrote.

`own` is a shadow of the string, in which every other character is blanked. An operation on the string is repeated on
its shadow. One that is not listed here gives a plain `str`, which owns nothing, so a gap fails safe.

    text   <|user|>Hi <|end|><|end|>
    own    <|user|>··········<|end|>
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex, TypeGuard

from pragya_tok.runtime.added_tokens import NO_TOKENS, Tokens

Span = tuple[int, int]
# A lone surrogate, which no token holds.
BLANK = "\ud800"


class MarkedText(str):
    """A string inside a template. Any plain string that meets it is the caller's."""

    own: str

    @classmethod
    def of(cls, text: str, own: str) -> "MarkedText":
        marked = cls(text)
        marked.own = own
        return marked

    def like(self, text: str, own: str) -> "MarkedText":
        return MarkedText.of(text, own)

    def own_of(self, other: str) -> str:
        return other.own if type(other) is MarkedText else BLANK * len(other)

    def __str__(self) -> str:
        return self

    def __format__(self, spec: str) -> str:
        return super().__format__(spec) if spec else self

    def __add__(self, other: str) -> str:
        # Jinja's `Markup` escapes what is added to it, and has to go on doing so.
        if not isinstance(other, str) or hasattr(other, "__html__"):
            return NotImplemented
        return self.like(str.__add__(self, other), self.own + self.own_of(other))

    def __radd__(self, other: str) -> str:
        if not isinstance(other, str):
            return NotImplemented
        return self.like(str.__add__(other, self), self.own_of(other) + self.own)

    def __mul__(self, times: SupportsIndex) -> str:
        return self.like(super().__mul__(times), self.own * times)

    __rmul__ = __mul__

    def __getitem__(self, index: SupportsIndex | slice) -> str:
        return self.like(super().__getitem__(index), self.own[index])

    def lstrip(self, chars: str | None = None) -> str:
        return self[len(self) - len(super().lstrip(chars)) :]

    def rstrip(self, chars: str | None = None) -> str:
        return self[: len(super().rstrip(chars))]

    def strip(self, chars: str | None = None) -> str:
        return self.lstrip(chars).rstrip(chars)

    def removeprefix(self, prefix: str) -> str:
        return self[len(prefix) :] if self.startswith(prefix) else self

    def removesuffix(self, suffix: str) -> str:
        return self[: len(super().removesuffix(suffix))]

    def split(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        return self._slices(super().split(sep, maxsplit), sep)

    def rsplit(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        return self._slices(super().rsplit(sep, maxsplit), sep)

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self._slices(super().splitlines(keepends), None)

    def partition(self, sep: str) -> Any:
        return tuple(self._slices(super().partition(sep), ""))

    def rpartition(self, sep: str) -> Any:
        return tuple(self._slices(super().rpartition(sep), ""))

    def _slices(self, parts: Iterable[str], separator: str | None) -> list[str]:
        """The same parts as slices. With no separator, only whitespace lies between them."""
        slices, start = [], 0
        for part in parts:
            start = self.index(part, start) if separator is None else start
            slices.append(self[start : start + len(part)])
            start += len(part) + len(separator or "")
        return slices

    def join(self, parts: Iterable[str]) -> str:
        parts = list(parts)
        return self.like(super().join(parts), self.own.join(map(self.own_of, parts)))

    def replace(self, old: str, new: str, count: SupportsIndex = -1) -> str:
        parts = self.split(old, count) if old else [super().replace(old, new, count)]
        return self.like(new, self.own_of(new)).join(parts)

    def _in_step(self, text: str, own: str) -> str:
        return self.like(text, own) if len(text) == len(own) else text

    def upper(self) -> str:
        return self._in_step(super().upper(), self.own.upper())

    def lower(self) -> str:
        return self._in_step(super().lower(), self.own.lower())

    def capitalize(self) -> str:
        return self._in_step(super().capitalize(), self.own.capitalize())

    def filled(self, fill: Callable[..., str], *values: object, **named: object) -> str:
        """The result of `fill(self, *values, **named)`, where that formats the values into this string."""

        def shadow(value: object) -> object:
            return value if isinstance(value, int | float) else self.own_of(str(value))

        text = fill(self, *values, **named)
        try:
            return self._in_step(text, fill(self.own, *map(shadow, values), **{k: shadow(v) for k, v in named.items()}))
        except Exception:  # The shadows lack some key or attribute that the values have.
            return text

    def __mod__(self, values: object) -> str:
        if isinstance(values, tuple):
            return self.filled(lambda text, *each: str.__mod__(text, each), *values)
        return self.filled(str.__mod__, values)


class ProtectedText(MarkedText):
    """A rendered chat. A `control` token in it becomes an id only if all of the token's characters are its own.

    A plain string that a program adds to it is read as the tokenizer reads any text, so `chat + tok.eos_token` works.
    """

    control: Tokens = NO_TOKENS
    splits_special_tokens = False
    # The text has its framing for as long as it holds this: the bos that the template wrote, if it wrote one.
    opening: str | None = ""
    generated: Sequence[Span] = ()  # the spans of the template's `generation` blocks, as it was rendered

    def like(self, text: str, own: str) -> "ProtectedText":
        result = type(self)(text)
        result.__dict__ = self.__dict__ | {"own": own}
        return result

    def own_of(self, other: str) -> str:
        if is_protected(other):
            return other.own
        return BLANK * len(other) if self.splits_special_tokens else other


def is_protected(text: object) -> TypeGuard[ProtectedText]:
    # By attribute, as each folder's copy of this code has a class of its own.
    return hasattr(text, "opening")


def has_framing(text: object) -> bool:
    return is_protected(text) and text.opening is not None and text.opening in text.own
