"""Rows of different lengths, held as one flat array."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = list[list[int]] | list[list[tuple[int, ...]]]
Item = TypeVar("Item")

ID = np.int32
# From this mean length on, copying runs one by one beats building an index for every element.
LONG_RUN = 96


class Ragged(NamedTuple):
    """Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Array
    offsets: Array

    @classmethod
    def from_lists(cls, rows: Iterable[list[int]]) -> "Ragged":
        ids, offsets = array("i"), [0]
        for row in rows:
            ids.fromlist(row)
            offsets.append(len(ids))
        return cls(np.array(ids, ID), np.array(offsets, np.int64))

    @classmethod
    def from_arrays(cls, rows: Sequence[Array], columns: int = 0) -> "Ragged":
        ids = np.concatenate(rows, dtype=ID, casting="unsafe") if rows else np.empty((0, columns) if columns else 0, ID)
        return cls(ids, running_total(map(len, rows)))

    @classmethod
    def join(cls, parts: Sequence["Ragged"]) -> "Ragged":
        if len(parts) == 1:
            return parts[0]
        ids, starts = cls.from_arrays([part.ids for part in parts])
        ends = [part.offsets[1:] + start for part, start in zip(parts, starts, strict=False)]
        return cls(ids, np.concatenate([starts[:1], *ends]))

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def rows(self) -> list[Array]:
        return [self.ids[start:end] for start, end in pairwise(self.offsets.tolist())]

    def replaced(self, rows: list[int], others: "Ragged") -> "Ragged":
        """With the rows of `others` in place of these `rows`."""
        order = np.arange(len(self.offsets) - 1)
        order[rows] = len(order) + np.arange(len(rows))
        return others if len(rows) == len(order) else Ragged.join([self, others]).take(order)

    def take(self, rows: Array) -> "Ragged":
        lengths = self.lengths[rows]
        return Ragged(gather(self.ids, self.offsets[rows], lengths), running_total(lengths))


def running_total(lengths: Iterable[int] | Array) -> Array:
    """The offsets of rows with these lengths."""
    if not isinstance(lengths, np.ndarray):
        return np.fromiter(accumulate(lengths, initial=0), np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def gather(values: Array, starts: Array, lengths: Array) -> Array:
    """The runs `values[start:start + length]`, end to end."""
    if np.add.reduce(lengths) > LONG_RUN * np.count_nonzero(lengths):
        runs = zip(starts.tolist(), lengths.tolist(), strict=True)
        return np.concatenate([values[start : start + length] for start, length in runs if length])
    index = (starts - running_total(lengths)[:-1]).repeat(lengths)
    index += np.arange(len(index))
    return values.take(index, axis=0)


def routed(
    items: Sequence[Item],
    is_rare: Callable[[Item], bool],
    usual: Callable[[Sequence[Item]], Ragged],
    rare: Callable[..., Ragged],
) -> Ragged:
    """One row for each item, in order, from whichever of two functions suits the item."""
    flags = list(map(is_rare, items))
    if not any(flags):
        return usual(items)
    if all(flags):
        return rare(items)
    order = np.argsort(flags, kind="stable")
    grouped, common = [items[i] for i in order], flags.count(False)
    return Ragged.join([usual(grouped[:common]), rare(grouped[common:])]).take(np.argsort(order))


class ListMaker:
    """Turns arrays into the Python lists that transformers' callers expect."""

    def lists(self, ragged: Ragged) -> Rows:
        """Each row as a list of ints or, if the array has two columns, of pairs."""
        if ragged.ids.ndim == 2:
            return [list(zip(*row.T.tolist(), strict=True)) for row in ragged.rows()]
        return [row.tolist() for row in ragged.rows()]

    def repeats(self, value: int, offsets: Array) -> Rows:
        return [[value] * (end - start) for start, end in pairwise(offsets.tolist())]
