"""Teach Numba to read a `Struct`.

Its arrays become buffers: an address and a length. Unlike Numba's own arrays they have no negative indexes, and their
integers are read as int64, so code needs no casts. Bounds are checked under NUMBA_BOUNDSCHECK=1.
"""

import operator
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import intrinsic, models, register_model

from pragya_tok.kernel.structs import Struct

WORD, BYTE = ir.IntType(64), ir.IntType(8)


class RecordType(types.Type):
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(struct.__name__)


class BufferType(types.Type):
    """`stored` is the elements' type in memory, and `read` their type once they are read."""

    def __init__(self, stored: Any, read: Any = None) -> None:
        self.dtype, self.read = stored, read or (stored if isinstance(stored, types.Float) else types.int64)
        super().__init__(f"Buffer_{stored}_{self.read}")


register_model(RecordType)(lambda manager, kind: models.PrimitiveModel(manager, kind, WORD))
register_model(BufferType)(
    lambda manager, kind: models.StructModel(manager, kind, [("address", types.int64), ("length", types.int64)])
)


def type_of(kind: Any) -> Any:
    if get_origin(kind) is Annotated:
        return BufferType(from_dtype(np.dtype(get_args(kind)[1])))
    if get_origin(kind) is list:
        return BufferType(types.int64, RecordType(get_args(kind)[0]))
    return types.int64 if kind is int else RecordType(kind)


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return type_of(int if name == "address" else record.struct.fields[name][1])


def _word_at(builder: Any, address: Any, place: int) -> Any:
    return builder.gep(builder.inttoptr(address, WORD.as_pointer()), [WORD(place)])


@lower_getattr_generic(RecordType)
def _get_field(context: Any, builder: Any, record: RecordType, address: Any, name: str) -> Any:
    if name == "address":
        return address
    place, kind = record.struct.fields[name]
    first = builder.load(_word_at(builder, address, place))
    if not isinstance(type_of(kind), BufferType):
        return first
    return cgutils.make_anonymous_struct(builder, [first, builder.load(_word_at(builder, address, place + 1))])


@lower_setattr_generic(RecordType)
def _set_field(context: Any, builder: Any, given: Any, arguments: Any, name: str) -> None:
    place, kind = given.args[0].struct.fields[name]
    builder.store(
        context.cast(builder, arguments[1], given.args[1], type_of(kind)), _word_at(builder, arguments[0], place)
    )


def element(context: Any, builder: Any, given: Any, arguments: Any, pointee: Any = None) -> Any:
    """The address of `arguments[0][arguments[1]]`, a buffer or an array, as a pointer to `pointee` if that is given."""
    kind = given.args[0]
    stored, index = context.get_data_type(kind.dtype), context.cast(builder, arguments[1], given.args[1], types.intp)
    if isinstance(kind, BufferType):
        data = builder.inttoptr(builder.extract_value(arguments[0], 0), stored.as_pointer())
        length = builder.extract_value(arguments[0], 1)
    else:
        array = context.make_array(kind)(context, builder, arguments[0])
        data, length = array.data, array.nitems
    if context.enable_boundscheck:
        count = max(context.get_abi_sizeof(pointee or stored) // context.get_abi_sizeof(stored), 1)
        for edge in (index, builder.add(index, WORD(count - 1))):
            cgutils.do_boundscheck(context, builder, edge, length)
    return builder.bitcast(builder.gep(data, [index]), (pointee or stored).as_pointer())


@infer_global(operator.getitem)
class _Reading(AbstractTemplate):
    def generic(self, given: Any, _: Any) -> Any:
        return signature(given[0].read, given[0], types.int64) if isinstance(given[0], BufferType) else None


@infer_global(operator.setitem)
class _Writing(AbstractTemplate):
    def generic(self, given: Any, _: Any) -> Any:
        is_buffer = isinstance(given[0], BufferType)
        return signature(types.void, given[0], types.int64, given[0].read) if is_buffer else None


@infer_global(len)
class _Measuring(AbstractTemplate):
    def generic(self, given: Any, _: Any) -> Any:
        return signature(types.int64, *given) if isinstance(given[0], BufferType) else None


@lower_builtin(operator.getitem, BufferType, types.int64)
def _read(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
    value, kind = builder.load(element(context, builder, given, arguments)), given.args[0]
    return value if isinstance(kind.read, RecordType) else context.cast(builder, value, kind.dtype, kind.read)


@lower_builtin(operator.setitem, BufferType, types.int64, types.Any)
def _write(context: Any, builder: Any, given: Any, arguments: Any) -> None:
    value = context.cast(builder, arguments[2], given.args[2], given.args[0].dtype)
    builder.store(value, element(context, builder, given, arguments))


@lower_builtin(len, BufferType)
def _length(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def record_at(struct: type[Struct]) -> Any:
    """A compiled function from an address to the struct there."""
    return intrinsic(lambda _, address: (RecordType(struct)(types.int64), lambda *given: given[-1][0]))


def buffer_at(kind: Any) -> Any:
    """A compiled function from an address and a length to a buffer, such as `Bytes`."""

    def generate(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, arguments)

    return intrinsic(lambda _, address, length: (type_of(kind)(types.int64, types.int64), generate))
