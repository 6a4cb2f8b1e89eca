"""The few fields of a SentencePiece `.model` that its library does not expose.

The protobuf package would do this, but a Hub folder's code cannot count on it being installed.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

PIECE, TRAINER, NORMALIZER, DENORMALIZER = 1, 2, 3, 5
PIECE_TEXT, PIECE_TYPE = 1, 3
CONTROL, USER_DEFINED, UNUSED = 3, 4, 5
MODEL_TYPE, WHITESPACE_AS_SUFFIX = 3, 24
UNIGRAM, BPE = 1, 2
CHARSMAP, DUMMY_PREFIX, REMOVE_EXTRA_WHITESPACE = 2, 3, 4

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def proto_fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number, and its value as an int or as bytes. The library has already accepted the message."""
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        if tag & 7 == _VARINT:
            value, at = _read_varint(message, at)
            yield tag >> 3, value
        else:
            size, at = _read_varint(message, at) if tag & 7 == _SIZED else (_FIXED_SIZES[tag & 7], at)
            yield tag >> 3, message[at : at + size]
            at += size


def proto_field(number: int, value: int | bytes) -> bytes:
    """One field. Appended to a message, it replaces a number and merges into a nested message."""
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _SIZED) + _varint(len(value)) + value


def switched_off(model: bytes, *options: int) -> bytes:
    """The model without these options of its normalizer."""
    return model + proto_field(NORMALIZER, b"".join(proto_field(option, 0) for option in options))


def with_changed_pieces(model: bytes, changes: Mapping[int, bytes]) -> bytes:
    """The model with some fields appended to the pieces that have these ids."""
    pieces = (value for number, value in proto_fields(model) if number == PIECE)
    return with_pieces(model, (piece + changes.get(id, b"") for id, piece in enumerate(pieces)))


def with_pieces(model: bytes, pieces: Iterable[bytes]) -> bytes:
    others = (proto_field(number, value) for number, value in proto_fields(model) if number != PIECE)
    return b"".join([*(proto_field(PIECE, piece) for piece in pieces), *others])


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
