"""Framing: the tokens that go around a text or a pair of texts, such as BERT's `[CLS] A [SEP] B [SEP]`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pragya_tok.runtime.validation import Json

FIRST, SECOND = -1, -2
TEXT_NAMES = {FIRST: "A", SECOND: "B"}


class Part(NamedTuple):
    source: int  # a token's id, FIRST or SECOND
    type_id: int


@dataclass(frozen=True)
class Framing:
    single: tuple[Part, ...]
    pair: tuple[Part, ...]

    @classmethod
    def of(cls, bos: int | None = None, eos: int | None = None, repeats_bos: bool = False) -> "Framing":
        """`bos A eos`, and for a pair `bos A eos B eos` or `bos A eos bos B eos`, less whichever is `None`."""
        first = tuple(Part(source, 0) for source in (bos, FIRST, eos) if source is not None)
        second = (bos if repeats_bos else None, SECOND, eos)
        return cls(first, first + tuple(Part(source, 1) for source in second if source is not None))

    @classmethod
    def from_json(cls, value: Json) -> "Framing":
        sources = {name: source for source, name in TEXT_NAMES.items()}
        try:
            single, pair = (
                tuple(Part(sources.get(source, source), kind) for source, kind in value[key])
                for key in ("single", "pair")
            )
            is_sound = all(type(number) is int for part in single + pair for number in part)
        except (TypeError, KeyError, ValueError):
            is_sound = False
        if not is_sound or _texts(single) != [FIRST] or _texts(pair) != [SECOND, FIRST]:
            raise ValueError('the framing must list [id, type] parts, with "A" once in "single" and "A", "B" in "pair"')
        return cls(single, pair)

    def to_json(self) -> Json:
        layouts = {"single": self.single, "pair": self.pair}
        return {
            key: [[TEXT_NAMES.get(source, source), kind] for source, kind in parts] for key, parts in layouts.items()
        }

    def around(self) -> tuple[list[int], list[int]]:
        """The ids before and after a single text."""
        sources = [part.source for part in self.single]
        at = sources.index(FIRST)
        return sources[:at], sources[at + 1 :]

    def replaced(self, ids: Mapping[int, int]) -> "Framing":
        single, pair = (
            tuple(part._replace(source=ids.get(part.source, part.source)) for part in parts)
            for parts in (self.single, self.pair)
        )
        return Framing(single, pair)

    def parts(self, is_pair: bool, framed: bool = True) -> tuple[Part, ...]:
        parts = self.pair if is_pair else self.single
        return parts if framed else tuple(part for part in parts if part.source < 0)

    def apply(self, first: list[int], second: list[int] | None) -> list[tuple[int, Part]]:
        """Each id of the framed sequence, with the part that it comes from."""
        texts = {FIRST: first, SECOND: second or []}
        return [(id, part) for part in self.parts(second is not None) for id in texts.get(part.source, [part.source])]

    @property
    def ids(self) -> set[int]:
        return {part.source for part in self.single + self.pair if part.source >= 0}


def _texts(parts: tuple[Part, ...]) -> list[int]:
    return sorted(part.source for part in parts if part.source < 0)
