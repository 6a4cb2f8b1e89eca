"""Copy a safetensors file with other rows in some tensors, a block at a time. The rest is copied byte for byte.

The `safetensors` library would need torch for bf16, and a whole shard in memory.
"""

import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from pragya_tok.adapt.weights import Tensor
from pragya_tok.runtime.ragged import Array

BLOCK_BYTES = 1 << 24
_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Rows:
    """The new tensor: the `kept` rows of the old one, and then a row for each of `means`.

    That is the mean of the old rows that it lists, or of all that are kept if it lists none.
    """

    kept: Sequence[int]
    means: Sequence[Sequence[int]] = ()
    # Whether the old tensor's further rows, which only pad it, follow.
    keeps_padding: bool = False

    def count(self, old_count: int) -> int:
        return max(len(self.kept) + len(self.means), old_count * self.keeps_padding)


class _Table(NamedTuple):
    """A tensor in an open file."""

    file: BinaryIO
    start: int
    rows: int
    width: int
    kind: str

    def blocks(self, first: int, last: int) -> Iterator[tuple[int, Array]]:
        """The rows from `first` to `last`, with the number of each block's first."""
        size = self.width * np.dtype(_STORED_AS[self.kind]).itemsize
        step = max(BLOCK_BYTES // size, 1)
        for at in range(first, last, step):
            self.file.seek(self.start + at * size)
            data = self.file.read(min(step, last - at) * size)
            yield at, np.frombuffer(data, _STORED_AS[self.kind]).reshape(-1, self.width)

    def total(self, block: Array) -> Array:
        numbers = (block.astype("<u4") << 16).view("<f4") if self.kind == "BF16" else block
        return numbers.sum(0, dtype=np.float64)

    def stored(self, row: Array) -> Array:
        rounded = (row.astype("<f4").view("<u4") + 0x8000) >> 16 if self.kind == "BF16" else row
        return rounded.astype(_STORED_AS[self.kind])


def write_resized(source: Path, target: Path, tensors: Sequence[Tensor], rows: Rows) -> tuple[int, int]:
    """Returns how many more numbers and bytes the file has."""
    with source.open("rb") as old, target.open("wb") as new:
        (length,) = struct.unpack("<Q", old.read(8))
        header = json.loads(old.read(length))
        names = sorted(header.keys() - {"__metadata__"}, key=lambda name: (header[name]["data_offsets"], name))
        resized: Mapping[str, Tensor] = {tensor.name: tensor for tensor in tensors}
        pieces: list[Iterator[bytes]] = []
        at = more_numbers = more_bytes = 0
        for name in names:
            entry = header[name]
            start, end = (8 + length + offset for offset in entry["data_offsets"])
            size = end - start
            if tensor := resized.get(name):
                if entry["dtype"] not in _STORED_AS:
                    raise ValueError(f"Cannot resize {name}: it is stored as {entry['dtype']}. Quantize it afterwards.")
                table = _Table(old, start, tensor.rows, prod(tensor.shape) // tensor.rows, entry["dtype"])
                count = entry["shape"][entry["shape"].index(tensor.rows)] = rows.count(tensor.rows)
                size = size // tensor.rows * count
                more_numbers += (count - tensor.rows) * table.width
                more_bytes += size - (end - start)
                pieces.append(_new_rows(table, rows))
            else:
                pieces.append(_bytes(old, start, end))
            entry["data_offsets"], at = [at, at + size], at + size
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        new.write(struct.pack("<Q", len(text)) + text)
        for piece in pieces:
            new.writelines(piece)
    return more_numbers, more_bytes


def _new_rows(table: _Table, rows: Rows) -> Iterator[bytes]:
    is_kept, total = np.zeros(table.rows, bool), np.zeros(table.width)
    is_kept[rows.kept] = True
    for at, block in table.blocks(0, table.rows):
        yield (kept := block[is_kept[at : at + len(block)]]).tobytes()
        total += table.total(kept) if rows.means else 0
    for parts in rows.means:
        summed = sum(table.total(row) for part in parts for _, row in table.blocks(part, part + 1))
        yield table.stored(np.asarray(summed / len(parts) if parts else total / len(rows.kept))).tobytes()
    for _, block in table.blocks(len(rows.kept) + len(rows.means), rows.count(table.rows)):
        yield block.tobytes()


def _bytes(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, BLOCK_BYTES):
        file.seek(at)
        yield file.read(min(BLOCK_BYTES, end - at))
