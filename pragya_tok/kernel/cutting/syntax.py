"""Parse the part of regex syntax that pre-tokenizer patterns use.

A character set stays in its own spelling: which characters it holds is for the reference engine to say.
"""

import re
from dataclasses import dataclass
from enum import Enum
from typing import NoReturn

from pragya_tok.runtime.validation import MAX_PATTERN_LENGTH

MAX_NESTING = 40


class UnsupportedError(ValueError):
    """A pattern or a vocabulary may be valid, but only its reference library can run it."""


class Dialect(Enum):
    RUST = "tiktoken"
    ONIGURUMA = "tokenizers"


@dataclass(frozen=True)
class Chars:
    """One character out of a set. `only` is that character, where the set plainly has just one."""

    source: str
    only: str | None = None


@dataclass(frozen=True)
class Peek:
    """The next character is (or is not) in the set. The end of the text is in no set."""

    chars: Chars
    wanted: bool


@dataclass(frozen=True)
class Chain:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    manner: str  # "" is greedy, "?" lazy, "+" possessive


Node = Chars | Peek | Chain | Choice | Repeat

ANY = Chars(r"[\s\S]")
END = Peek(ANY, wanted=False)

_ESCAPE = r"\\(?:[pP]\{[\w^=: -]+\}|x\{[0-9a-fA-F]+\}|x[0-7][0-9a-fA-F]|u[0-9a-fA-F]{4}|[sSdDwWrntfv]|[^\w<>])"
_SET = re.compile(rf"{_ESCAPE}|\.")
_CLASS_PART = re.compile(r"\\.|\[\^?\]?|.", re.DOTALL)
_GROUP = re.compile(r"\((\?(?:i?:|[=!>]))?")
_QUANTIFIER = re.compile(r"([*+?]|\{([0-9]{1,4})(,([0-9]{1,4})?)?\})([?+]?)")
# Oniguruma lets one character stand for several when it ignores case (`ß` for `ss`), which no set can express.
_FOLDS_TO_MANY = re.compile(r"s[st]|f[fil]|[^\x00-\x7f]|\[\^|\\[pPwWSDxu]|\.", re.IGNORECASE)


def parse(pattern: str, dialect: Dialect) -> Node:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise UnsupportedError(f"it is longer than {MAX_PATTERN_LENGTH:,} characters")
    parser = _Parser(f"(?i:{pattern[4:]})" if pattern.startswith("(?i)") else pattern, dialect)
    node = parser.choice(fold=False, depth=0)
    if parser.at < len(parser.pattern):
        parser.refuse()
    if can_be_empty(node):
        raise UnsupportedError("it can match empty text")
    return node


def can_be_empty(node: Node) -> bool:
    match node:
        case Chain(parts):
            return all(map(can_be_empty, parts))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
    return isinstance(node, Peek)


class _Parser:
    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self.pattern, self.dialect, self.at = pattern, dialect, 0

    def refuse(self) -> NoReturn:
        raise UnsupportedError(f"{self.pattern[self.at : self.at + 12]!r} is outside the supported syntax")

    def skip(self, text: str) -> bool:
        found = self.pattern.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def take(self, expected: re.Pattern[str]) -> re.Match[str] | None:
        if found := expected.match(self.pattern, self.at):
            self.at = found.end()
        return found

    def choice(self, fold: bool, depth: int) -> Node:
        if depth > MAX_NESTING:
            self.refuse()
        options = [self.chain(fold, depth)]
        while self.skip("|"):
            options.append(self.chain(fold, depth))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def chain(self, fold: bool, depth: int) -> Node:
        parts = []
        while self.at < len(self.pattern) and self.pattern[self.at] not in "|)":
            parts.append(self.repeated(self.atom(fold, depth)))
        return parts[0] if len(parts) == 1 else Chain(tuple(parts))

    def repeated(self, body: Node) -> Node:
        found = self.take(_QUANTIFIER)
        if not found:
            return body
        sign, low, comma, high, manner = found.groups()
        least = int(low) if low else int(sign == "+")
        most = (int(high) if high else None if comma else least) if low else 1 if sign == "?" else None
        if can_be_empty(body) or (most is not None and most < max(least, 1)):
            self.refuse()
        if low and manner and self.dialect is Dialect.ONIGURUMA and (manner == "+" or not comma):
            # There, a sign after braces is a second quantifier.
            self.at -= 1
            return self.repeated(Repeat(body, least, most, ""))
        if manner == "+" and not isinstance(body, Chars):
            self.refuse()
        return Repeat(body, least, most, manner)

    def atom(self, fold: bool, depth: int) -> Node:
        start, first = self.at, self.pattern[self.at]
        if opening := self.take(_GROUP):
            return self.group(opening[1], fold, depth)
        if self.skip(r"\z"):
            return END
        if self.skip("$"):
            return END if self.dialect is Dialect.RUST else Peek(Chars(r"[^\n]"), wanted=False)
        if first == "[":
            self.skip_class()
        elif not self.take(_SET):
            if first in "\\^*+?{}":
                self.refuse()
            self.at += 1
            if not fold or (first.isascii() and not first.isalpha()):
                return Chars(first, only=first)
        source = self.pattern[start : self.at]
        return Chars(f"(?i:{source})" if fold else source)

    def skip_class(self) -> None:
        depth = 0
        while part := self.take(_CLASS_PART):
            depth += part[0].startswith("[") - (part[0] == "]")
            if depth == 0:
                return
        self.refuse()

    def group(self, kind: str | None, fold: bool, depth: int) -> Node:
        start = self.at
        inner = self.choice(fold or kind == "?i:", depth + 1)
        if not self.skip(")"):
            self.refuse()
        if kind == "?i:" and self.dialect is Dialect.ONIGURUMA and _FOLDS_TO_MANY.search(self.pattern, start, self.at):
            raise UnsupportedError("it ignores case where one character can stand for several")
        match kind, inner:
            case "?=" | "?!", Chars() as chars:
                return Peek(chars, wanted=kind == "?=")
            case "?>", Repeat(Chars() as chars, least, most, ""):
                return Repeat(chars, least, most, "+")
            case "?=" | "?!" | "?>", _:
                self.at = start
                self.refuse()
        return inner
