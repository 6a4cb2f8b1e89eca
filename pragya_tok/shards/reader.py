"""`pragya_tok.Shards`."""

import operator
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.ragged import Array, running_total
from pragya_tok.shards.formats import FORMATS
from pragya_tok.shards.manifest import Manifest

# Each mapped shard holds a file open.
MAPPED_SHARDS = 128


class Shards:
    """The output of `pragya-tok tokenize`, memory-mapped. `shards[i]` is a document with its boundary token."""

    def __init__(self, folder: Source) -> None:
        self.folder = Path(folder)
        manifest = Manifest.read(self.folder)
        if not manifest.complete:
            raise ValueError(f"The shards in {folder} are unfinished. Run the same tokenize command again.")
        self._shards, self._layout = manifest.shards, FORMATS[manifest.job["format"]]
        self.dtype = np.dtype(manifest.job["id_type"])
        for shard in self._shards:
            sizes = {
                ".bin": self._layout.header_size + shard.tokens * self.dtype.itemsize,
                self._layout.index_suffix: self._layout.index_size(shard.documents),
            }
            for suffix, size in sizes.items():
                if (
                    not (path := self.folder / (shard.name + suffix)).is_file()
                    or path.stat().st_size != size
                    or not shard.tokens
                ):
                    raise _damaged(path)
        self._first_documents = running_total(shard.documents for shard in self._shards)
        self._first_tokens = running_total(shard.tokens for shard in self._shards)
        self._ids, self._offsets = lru_cache(MAPPED_SHARDS)(self._map), lru_cache(MAPPED_SHARDS)(self._read_offsets)

    def __reduce__(self) -> tuple[type["Shards"], tuple[Path]]:
        return type(self), (self.folder,)

    def __len__(self) -> int:
        return int(self._first_documents[-1])

    @property
    def token_count(self) -> int:
        return int(self._first_tokens[-1])

    def __getitem__(self, index: int) -> Array:
        index = range(len(self))[operator.index(index)]
        shard = int(np.searchsorted(self._first_documents, index, "right")) - 1
        start, end = self._offsets(shard)[index - self._first_documents[shard] :][:2]
        return self._ids(shard)[start:end]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def window(self, start: int, length: int) -> Array:
        """`length` ids of the whole stream from `start` on, across documents and shards, as int64."""
        if start < 0 or length < 1 or start + length > self.token_count:
            raise IndexError(f"There is no window of {length} ids at {start}: the shards hold {self.token_count:,}.")
        first, last = np.searchsorted(self._first_tokens, [start, start + length - 1], "right") - 1
        shifted = ((shard, start - int(self._first_tokens[shard])) for shard in range(first, last + 1))
        return np.concatenate([self._ids(shard)[max(at, 0) : at + length] for shard, at in shifted], dtype=np.int64)

    def windows(self, length: int, step: int | None = None) -> Iterator[Array]:
        """Every whole window, `step` ids apart (by default `length`). A shorter remainder is left out."""
        return (self.window(start, length) for start in range(0, self.token_count - length + 1, step or length))

    def _map(self, shard: int) -> Array:
        return np.memmap(self.folder / f"{self._shards[shard].name}.bin", self.dtype, "r", self._layout.header_size)

    def _read_offsets(self, number: int) -> Array:
        shard = self._shards[number]
        path = self.folder / (shard.name + self._layout.index_suffix)
        offsets = self._layout.offsets(path.read_bytes(), shard.documents)
        if offsets[0] != 0 or offsets[-1] != shard.tokens or (offsets[1:] <= offsets[:-1]).any():
            raise _damaged(path)
        return offsets


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is missing or damaged. Run the same tokenize command again to remake it.")
