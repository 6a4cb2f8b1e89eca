"""Characters in well-formed UTF-8."""

from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.structs import Bytes


@inlined
def width_of(lead: int) -> int:
    return 1 + (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0)


@inlined
def character_at(text: Bytes, at: int) -> tuple[int, int]:
    """Its code point and its length in bytes."""
    lead = text[at]
    if lead < 0x80:
        return lead, 1
    point = (lead & 0x1F) << 6 | text[at + 1] & 0x3F
    if lead < 0xE0:
        return point, 2
    point = (point & 0x3FF) << 6 | text[at + 2] & 0x3F
    if lead < 0xF0:
        return point, 3
    return (point & 0x7FFF) << 6 | text[at + 3] & 0x3F, 4


@inlined
def is_later_byte(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@inlined
def character_before(text: Bytes, at: int) -> tuple[int, int]:
    at -= 1
    while is_later_byte(text[at]):
        at -= 1
    return character_at(text, at)


@inlined
def is_whitespace(point: int) -> bool:
    """Unicode's White_Space."""
    if point < 0x1680:
        return point == 0x20 or 9 <= point <= 13 or point == 0x85 or point == 0xA0
    is_separator = point == 0x2028 or point == 0x2029 or point == 0x202F or point == 0x205F
    return point == 0x1680 or 0x2000 <= point <= 0x200A or is_separator or point == 0x3000


@inlined
def _is_stripped(point: int, wanted: int) -> bool:
    return point == wanted if wanted else is_whitespace(point)


@inlined
def stripped_start(text: Bytes, start: int, end: int, wanted: int) -> int:
    """Where the text starts without its leading `wanted` characters; 0 stands for whitespace."""
    while start < end:
        point, width = character_at(text, start)
        if not _is_stripped(point, wanted):
            break
        start += width
    return start


@inlined
def stripped_end(text: Bytes, start: int, end: int, wanted: int) -> int:
    while start < end:
        point, width = character_before(text, end)
        if not _is_stripped(point, wanted):
            break
        end -= width
    return end
