"""Copy a safetensors file with more rows in some tensors. The rest is copied byte for byte, whatever its type.

The `safetensors` library would need torch for bf16, and a whole shard in memory.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pragya_tok.adapt.weights import Tensor
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.validation import Json

BLOCK_BYTES = 1 << 24
_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def write_grown(
    source: Path,
    target: Path,
    tensors: Sequence[Tensor],
    old_size: int,
    rows: int,
    origins: Mapping[int, Sequence[int]],
) -> tuple[int, int]:
    """Give each tensor `rows` rows. From id `old_size` on, a row is the mean of its `origins`, or of all old rows.

    Returns how many numbers and bytes were added.
    """
    with source.open("rb") as old, target.open("wb") as new:
        (length,) = struct.unpack("<Q", old.read(8))
        header = json.loads(old.read(length))
        entries = sorted(
            (item for item in header.items() if item[0] != "__metadata__"), key=lambda item: item[1]["data_offsets"]
        )
        growing = {tensor.name: tensor for tensor in tensors}
        pieces: list[tuple[int, int] | Array] = []
        at = added_numbers = added_bytes = 0
        for name, entry in entries:
            start, end = (8 + length + offset for offset in entry["data_offsets"])
            size = end - start
            if tensor := growing.get(name):
                table = _mapped(source, name, entry, start, tensor.rows)
                fresh = _new_rows(table, entry["dtype"], old_size, rows, origins)
                pieces += [(start, table[:old_size].nbytes), fresh]
                size = table[:old_size].nbytes + fresh.nbytes
                added_bytes += size - table.nbytes
                added_numbers += (size - table.nbytes) // table.itemsize
                entry["shape"][entry["shape"].index(tensor.rows)] = old_size + len(fresh)
            else:
                pieces.append((start, size))
            entry["data_offsets"], at = [at, at + size], at + size
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        new.write(struct.pack("<Q", len(text)) + text)
        for piece in pieces:
            _copy(old, new, *piece) if isinstance(piece, tuple) else new.write(piece.tobytes())
    return added_numbers, added_bytes


def _mapped(path: Path, name: str, entry: Json, start: int, rows: int) -> Array:
    if entry["dtype"] not in _STORED_AS:
        raise ValueError(
            f"Cannot grow {name}: it is stored as {entry['dtype']}. Extend the model before quantizing it."
        )
    return np.memmap(path, _STORED_AS[entry["dtype"]], "r", start, (rows, int(np.prod(entry["shape"])) // rows))


def _new_rows(table: Array, kind: str, old_size: int, rows: int, origins: Mapping[int, Sequence[int]]) -> Array:
    """The rows from `old_size` on. Padding rows that no new token takes stay as they are."""

    def total(block: Array) -> Array:
        numbers = (block.astype("<u4") << 16).view("<f4") if kind == "BF16" else block
        return numbers.sum(0, dtype=np.float64)

    def stored(row: Array) -> Array:
        return (row.astype("<f4").view("<u4") + 0x8000) >> 16 if kind == "BF16" else row

    mean = sum(total(table[at : min(at + 4096, old_size)]) for at in range(0, old_size, 4096)) / old_size
    fresh = np.empty((max(rows, len(table)) - old_size, table.shape[1]), table.dtype)
    fresh[:] = stored(np.asarray(mean))
    fresh[: len(table) - old_size] = table[old_size:]
    for id, parts in origins.items():
        fresh[id - old_size] = stored(total(table[list(parts)]) / len(parts) if parts else np.asarray(mean))
    return fresh


def _copy(old: BinaryIO, new: BinaryIO, start: int, size: int) -> None:
    old.seek(start)
    for at in range(0, size, BLOCK_BYTES):
        new.write(old.read(min(BLOCK_BYTES, size - at)))
