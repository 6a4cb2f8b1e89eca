"""The layouts of a shard. All are little-endian."""

import struct
from dataclasses import dataclass

import numpy as np

from pragya_tok.runtime.ragged import Array, running_total

MEGATRON_MAGIC = b"MMIDIDX\0\0"
# The magic, a version, the id type's code, the count of sequences, and the count of document-index entries.
MEGATRON_HEADER = struct.Struct("<9sQBQQ")
_MEGATRON_CODES = {"<u2": 8, "<i4": 4}
_LLMC_STARTS = {"<u2": (20240520, 1), "<u4": (20240801, 7)}
INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class Format:
    name: str
    wide_type: str | None  # for ids above 65,535
    index_suffix: str  # where the documents' places are: Megatron's own index, or our 64-bit offsets
    header_size: int = 0

    def id_type(self, largest_id: int) -> str:
        if largest_id <= 0xFFFF:
            return "<u2"
        if self.wide_type is None:
            raise ValueError(
                f"The {self.name} format holds ids up to 65,535, and this tokenizer's go up to {largest_id:,}. "
                "Use --format megatron or --format llmc."
            )
        return self.wide_type

    def header(self, id_type: str, count: int) -> bytes:
        if not self.header_size:
            return b""
        _require_int32(self, "a shard", count)
        return struct.pack("<3i", *_LLMC_STARTS[id_type], count).ljust(self.header_size, b"\0")

    def index(self, id_type: str, offsets: Array) -> bytes:
        """Document `i` is the ids from `offsets[i]` to `offsets[i + 1]`."""
        if self.name != "megatron":
            return offsets.astype("<i8").tobytes()
        lengths = np.diff(offsets)
        _require_int32(self, "a document", int(lengths.max(initial=0)))
        header = MEGATRON_HEADER.pack(MEGATRON_MAGIC, 1, _MEGATRON_CODES[id_type], len(lengths), len(offsets))
        pointers = offsets[:-1].astype("<i8") * np.dtype(id_type).itemsize
        return b"".join(
            [
                header,
                lengths.astype("<i4").tobytes(),
                pointers.tobytes(),
                np.arange(len(offsets), dtype="<i8").tobytes(),
            ]
        )

    def index_size(self, documents: int) -> int:
        return MEGATRON_HEADER.size + 20 * documents + 8 if self.name == "megatron" else 8 * documents + 8

    def offsets(self, index: bytes, documents: int) -> Array:
        if self.name != "megatron":
            return np.frombuffer(index, "<i8")
        lengths = np.frombuffer(index, "<i4", documents, MEGATRON_HEADER.size)
        return running_total(lengths)


def _require_int32(layout: Format, what: str, count: int) -> None:
    if count > INT32_MAX:
        raise ValueError(f"In the {layout.name} format {what} holds at most {INT32_MAX:,} ids. Pass --split paragraph.")


FORMATS = {
    "megatron": Format("megatron", "<i4", ".idx"),
    "nanogpt": Format("nanogpt", None, ".offsets"),
    "llmc": Format("llmc", "<u4", ".offsets", header_size=1024),
}
