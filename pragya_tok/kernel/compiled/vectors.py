"""32 bytes at a time. Only `look_up` names an instruction; a CPU without it gets the same result more slowly."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from pragya_tok.kernel.compiled.operations import INT, at_element, call, nothing, operation, word
from pragya_tok.kernel.compiled.records import BYTE, WORD

WIDTH = 32
Vector = Any
_BYTES, _EACH_BYTE = ir.VectorType(BYTE, WIDTH), ir.VectorType(INT, WIDTH)


class _VectorType(types.Type):
    pass


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES))
vector = _VectorType("Vector")


def _picked(builder: Any, value: Any, places: Any) -> Any:
    places = list(places)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(INT, len(places)), places))


def _spread(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT(0))
    return _picked(builder, one, [0] * count)


def _as_mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, INT), WORD)


@at_element(vector, _BYTES)
def load_vector(builder: Any, pointer: Any) -> Any:
    return builder.load(pointer, align=1)


@at_element(nothing, _BYTES, vector)
def store_vector(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, pointer, align=1)


@at_element(vector, ir.VectorType(BYTE, 16))
def load_table(builder: Any, pointer: Any) -> Any:
    """16 bytes, for `look_up`."""
    return _picked(builder, builder.load(pointer, align=1), [*range(16)] * 2)


@operation(vector, word)
def repeated(builder: Any, value: Any) -> Any:
    return _spread(builder, builder.trunc(value, BYTE), WIDTH)


@operation(vector, vector, vector)
def both(builder: Any, one: Any, other: Any) -> Any:
    return builder.and_(one, other)


@operation(vector, vector, vector)
def either(builder: Any, one: Any, other: Any) -> Any:
    return builder.or_(one, other)


@operation(vector, vector, vector)
def differing(builder: Any, one: Any, other: Any) -> Any:
    return builder.xor(one, other)


@operation(vector, vector)
def high_nibbles(builder: Any, value: Any) -> Any:
    return builder.lshr(value, ir.Constant(_BYTES, [4] * WIDTH))


@operation(word, vector)
def nonzero(builder: Any, value: Any) -> Any:
    """A bit for each byte."""
    return _as_mask(builder, builder.icmp_unsigned("!=", value, ir.Constant(_BYTES, None)))


@operation(word, vector)
def top_bits(builder: Any, value: Any) -> Any:
    return _as_mask(builder, builder.icmp_signed("<", value, ir.Constant(_BYTES, None)))


def _looked_up(builder: Any, table: Any, indexes: Any) -> Any:
    """For each index, the table's entry for its low four bits; or 0 if its top bit is set."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" in features.split(","):
        return call(builder, "llvm.x86.avx2.pshuf.b", _BYTES, table, indexes)
    low = builder.and_(indexes, ir.Constant(_BYTES, [15] * WIDTH))
    found = ir.Constant(_BYTES, None)
    for place in map(INT, range(WIDTH)):
        entry = builder.extract_element(table, builder.extract_element(low, place))
        found = builder.insert_element(found, entry, place)
    zeros = ir.Constant(_BYTES, None)
    return builder.select(builder.icmp_signed("<", indexes, zeros), zeros, found)


look_up = operation(vector, vector, vector)(_looked_up)


@at_element(vector, ir.ArrayType(_BYTES, 8), vector)
def look_up_ascii(builder: Any, pointer: Any, text: Any) -> Any:
    """The entry for each byte below 128. Each row of the table counts for every byte from that row on."""
    found, rows = ir.Constant(_BYTES, None), builder.bitcast(pointer, _BYTES.as_pointer())
    for row in range(8):
        indexes = builder.sub(text, ir.Constant(_BYTES, [16 * row] * WIDTH))
        found = builder.xor(found, _looked_up(builder, builder.load(builder.gep(rows, [WORD(row)]), align=1), indexes))
    return found


def _narrowing(bits: int) -> Any:
    wide = ir.VectorType(ir.IntType(bits), WIDTH)

    def narrowed(builder: Any, pointer: Any) -> Any:
        """WIDTH characters as bytes, with 0xFF for each that is larger."""
        values, most = builder.load(pointer, align=1), ir.Constant(wide, [0xFF] * WIDTH)
        return builder.trunc(builder.select(builder.icmp_unsigned("<", values, most), values, most), _BYTES)

    return at_element(vector, wide)(narrowed)


load_narrowed_shorts, load_narrowed_ints = _narrowing(16), _narrowing(32)


def _unpacking(size: int) -> Any:
    def unpacked(builder: Any, pointer: Any) -> Any:
        """As ints, the numbers of `size` bytes each that fit into 15 bytes."""
        values = builder.load(pointer, align=1)
        places = [size * n + at if at < size and n < 15 // size else 16 for n in range(8) for at in range(4)]
        return builder.shuffle_vector(values, ir.Constant(values.type, None), ir.Constant(_EACH_BYTE, places))

    return at_element(vector, ir.VectorType(BYTE, 16))(unpacked)


def _packing(size: int) -> Any:
    def pack(builder: Any, pointer: Any, ints: Any, last: Any) -> None:
        """The reverse, with `last` as the 16th byte."""
        values = _picked(builder, ints, (min(4 * (at // size) + at % size, WIDTH - 1) for at in range(16)))
        builder.store(builder.insert_element(values, builder.trunc(last, BYTE), INT(15)), pointer, align=1)

    return at_element(nothing, ir.VectorType(BYTE, 16), vector, word)(pack)


load_packed_shorts, load_packed_triples = _unpacking(2), _unpacking(3)
store_packed_shorts, store_packed_triples = _packing(2), _packing(3)


@at_element(word, ir.VectorType(INT, WIDTH + 8), word, word, word)
def store_places(builder: Any, pointer: Any, table: Any, bits: Any, base: Any) -> Any:
    """For each of WIDTH bits that is set, write `base` plus its place. Returns their count.

    `table` is the address of a `Cutter`'s `places`.
    """
    ints, eight = builder.bitcast(pointer, INT.as_pointer()), ir.VectorType(INT, 8)
    rows, bases = (
        builder.inttoptr(table, ir.VectorType(BYTE, 8).as_pointer()),
        _spread(builder, builder.trunc(base, INT), 8),
    )
    for first in range(0, WIDTH, 8):
        row = builder.load(builder.gep(rows, [builder.and_(builder.lshr(bits, WORD(first)), WORD(0xFF))]))
        places = builder.add(builder.zext(row, eight), builder.add(bases, ir.Constant(eight, [first] * 8)))
        count = builder.ctpop(builder.and_(bits, WORD((1 << first) - 1)))
        builder.store(places, builder.bitcast(builder.gep(ints, [count]), eight.as_pointer()), align=1)
    return builder.ctpop(bits)


@at_element(nothing, ir.VectorType(INT, WIDTH), word)
def fill_ints(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(_spread(builder, builder.trunc(value, INT), WIDTH), pointer, align=1)


@at_element(word, ir.VectorType(INT, WIDTH))
def smallest_of_ints(builder: Any, pointer: Any) -> Any:
    """The least of WIDTH unsigned ints, with no branch."""
    return builder.zext(
        call(builder, f"llvm.vector.reduce.umin.v{WIDTH}i32", INT, builder.load(pointer, align=4)), WORD
    )
