"""`pragya_tok.Shards`."""

import itertools
import operator
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal, overload

import numpy as np

from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.ragged import Array, running_total
from pragya_tok.shards.formats import FORMATS
from pragya_tok.shards.manifest import MASK, Manifest
from pragya_tok.shards.shuffling import shuffled

# Each mapped shard holds a file open.
MAPPED_SHARDS = 128
IGNORED = -100  # the label that torch's losses pass over


class Shards:
    """The `folder` that `tokenize` wrote, memory-mapped. `shards[i]` is a document with its boundary token.

    `split` is "train", or "validation" for the documents that `--validation` held out.

    >>> shards = pragya_tok.Shards("shards")
    >>> len(shards), shards.token_count, tok.decode(shards[0])
    """

    def __init__(self, folder: Source, split: str = "train") -> None:
        self.folder, self.split = Path(folder), split
        if split not in ("train", "validation"):
            raise ValueError(f"{split!r} is not a split. Use 'train' or 'validation'.")
        manifest = Manifest.read(self.folder)
        if not manifest.complete:
            raise ValueError(f"The shards in {folder} are unfinished. Run the same tokenize command again.")
        self._shards = manifest.shards if split == "train" else manifest.validation
        if not self._shards:
            raise ValueError(f"{folder} holds no {split} documents. Tokenize with another --validation FRACTION.")
        self._layout, self.dtype = FORMATS[manifest.job["format"]], np.dtype(manifest.job["id_type"])
        for shard in self._shards:
            sizes = {
                ".bin": self._layout.header_size + shard.tokens * self.dtype.itemsize,
                self._layout.index_suffix: self._layout.index_size(shard.documents),
                **({MASK: shard.tokens} if shard.mask_sha256 else {}),
            }
            for suffix, size in sizes.items():
                path = self.folder / (shard.name + suffix)
                if not (path.is_file() and path.stat().st_size == size and shard.tokens):
                    raise _damaged(path)
        self._first_documents = running_total(shard.documents for shard in self._shards)
        self._first_tokens = running_total(shard.tokens for shard in self._shards)
        self._ids, self._masks, self._offsets = map(
            lru_cache(MAPPED_SHARDS), (self._map_ids, self._map_mask, self._read_offsets)
        )

    def __reduce__(self) -> tuple[type["Shards"], tuple[Path, str]]:
        return type(self), (self.folder, self.split)

    def __len__(self) -> int:
        return int(self._first_documents[-1])

    @property
    def token_count(self) -> int:
        """The count of ids in all documents.

        >>> steps_per_epoch = shards.token_count // (batch_size * length)
        """
        return int(self._first_tokens[-1])

    def __getitem__(self, index: int) -> Array:
        return self._document(self._ids, index)

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def mask(self, index: int) -> Array:
        """For each id of document `index`, whether to learn it: in a chat the assistant's part, in other text all.

        >>> tok.decode(shards[0][shards.mask(0)])
        'Hello to you.<|assistant_end|>'
        """
        return self._document(self._masks, index)

    def window(self, start: int, length: int) -> Array:
        """`length` ids of the whole stream from `start` on, across documents and shards, as int64.

        >>> shards.window(0, 128).shape
        (128,)
        """
        if start < 0 or length < 1 or start + length > self.token_count:
            raise IndexError(f"There is no window of {length} ids at {start}: the shards hold {self.token_count:,}.")
        return self._stretch(self._ids, start, length)

    def windows(self, length: int, step: int | None = None) -> Iterator[Array]:
        """Every whole window in order, `step` ids apart (by default `length`). A shorter remainder is left out.

        >>> losses = [loss(window[:-1], window[1:]) for window in shards.windows(129, step=128)]
        """
        return (self.window(start, length) for start in range(0, self.token_count - length + 1, step or length))

    @overload
    def batches(
        self,
        batch_size: int,
        length: int,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        *,
        epochs: int | None = None,
        labels: Literal[False] = False,
    ) -> Iterator[Array]: ...

    @overload
    def batches(
        self,
        batch_size: int,
        length: int,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        *,
        epochs: int | None = None,
        labels: Literal[True],
    ) -> Iterator[tuple[Array, Array]]: ...

    def batches(
        self,
        batch_size: int,
        length: int,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        *,
        epochs: int | None = None,
        labels: bool = False,
    ) -> Iterator[Array | tuple[Array, Array]]:
        """Yield int64 arrays of `batch_size` windows of `length` ids, in an order that `seed` and the epoch decide.

        Each window comes once an epoch, to one of the `world_size` processes; `rank` says which this is. `start` is
        the step to resume at. It never ends, unless `epochs` is given. With `labels`, each item is the ids and their
        labels as transformers takes them: the same ids, with -100 for each that `mask` leaves out.

        >>> for step, (ids, labels) in zip(range(1000), shards.batches(8, 128, labels=True)):
        ...     loss = model(torch.from_numpy(ids), labels=torch.from_numpy(labels)).loss
        """
        if min(batch_size, length) < 1 or min(seed, start) < 0 or not 0 <= rank < world_size:
            raise ValueError("batch_size and length start at 1, seed and start at 0, and rank is below world_size.")
        if not (count := self.token_count // length):
            raise ValueError(f"There is no window of {length} ids: the shards hold {self.token_count:,}.")
        stride = batch_size * world_size

        def batch(step: int) -> Array | tuple[Array, Array]:
            first = step * stride + rank * batch_size
            starts = (shuffled(np.arange(first, first + batch_size), count, seed) * length).tolist()
            ids = np.stack([self._stretch(self._ids, at, length) for at in starts])
            if not labels:
                return ids
            return ids, np.where([self._stretch(self._masks, at, length) for at in starts], ids, IGNORED)

        return map(batch, itertools.count(start) if epochs is None else range(start, epochs * count // stride))

    def _document(self, of_shard: Callable[[int], Array], index: int) -> Array:
        index = range(len(self))[operator.index(index)]
        shard = int(np.searchsorted(self._first_documents, index, "right")) - 1
        start, end = self._offsets(shard)[index - self._first_documents[shard] :][:2]
        return of_shard(shard)[start:end]

    def _stretch(self, of_shard: Callable[[int], Array], start: int, length: int) -> Array:
        first, last = np.searchsorted(self._first_tokens, [start, start + length - 1], "right") - 1
        shifted = ((shard, start - int(self._first_tokens[shard])) for shard in range(first, last + 1))
        return np.concatenate([of_shard(shard)[max(at, 0) : at + length] for shard, at in shifted], dtype=np.int64)

    def _map_ids(self, shard: int) -> Array:
        return np.memmap(self.folder / f"{self._shards[shard].name}.bin", self.dtype, "r", self._layout.header_size)

    def _map_mask(self, number: int) -> Array:
        shard = self._shards[number]
        if not shard.mask_sha256:
            return np.broadcast_to(True, shard.tokens)
        return np.memmap(self.folder / (shard.name + MASK), bool, "r")

    def _read_offsets(self, number: int) -> Array:
        shard = self._shards[number]
        path = self.folder / (shard.name + self._layout.index_suffix)
        offsets = self._layout.offsets(path.read_bytes(), shard.documents)
        if offsets[0] != 0 or offsets[-1] != shard.tokens or (offsets[1:] <= offsets[:-1]).any():
            raise _damaged(path)
        return offsets


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is missing or damaged. Run the same tokenize command again to remake it.")
