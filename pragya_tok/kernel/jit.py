"""Numba: how functions are compiled and cached, and the machine operations that it lacks."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.experimental import structref
from numba.extending import intrinsic, overload

from pragya_tok.kernel.cutting.splitter import unsigned
from pragya_tok.runtime.ragged import Array

F = TypeVar("F", bound=Callable[..., Any])

# Types that only Numba knows: a 64-bit machine word, and a record of arrays.
Word = Any
Record = Any
Bytes = bytes | Array

# Casts. Mixing signed and unsigned numbers makes floats, and only an unsigned index is free of a wrap-around check.
int64: Any = np.int64
uint64: Any = np.uint64


def step(function: F, **changes: bool) -> F:
    """Compile a step that only other compiled code calls, and that allocates nothing."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"} | changes
    return cast(F, numba.njit(function, **options))


def inlined(function: F) -> F:
    """Like `step`, for one on the hot path."""
    return step(function, forceinline=True)


def compiled(function: F, **changes: bool) -> F:
    """Compile a function that Python calls, keeping the machine code on disk. It runs without the GIL."""
    # Numba only notices changes to the function's own file, so the cache's name carries a digest of the others.
    function.__qualname__ += "_" + _digest(sys.modules[function.__module__])
    options = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"} | changes
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # Neither this folder nor the user's cache folder can be written.
        return cast(F, numba.njit(function, **options))


def allocating(function: F) -> F:
    """Like `compiled`, for a function that makes arrays or lists."""
    return compiled(function, _nrt=True)


def holding_the_gil(function: F) -> F:
    """Like `compiled`, for a function that calls into Python's C API."""
    return compiled(function, nogil=False)


def c_function(name: str, arguments: int, returns: bool = True) -> Any:
    """A function of Python's C API, whose arguments and result are each a size or an object's address."""
    address = types.intp

    @intrinsic
    def call(_: Any, *values: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            word = context.get_value_type(address)
            parts = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            kind = ir.FunctionType(word if returns else ir.VoidType(), [word] * arguments)
            # Numba may have declared it already, with pointers for its arguments.
            function = builder.bitcast(cgutils.get_or_insert_function(builder.module, kind, name), kind.as_pointer())
            result = builder.call(function, [context.cast(builder, value, given, address) for value, given in parts])
            return result if returns else context.get_dummy_value()

        return (address if returns else types.void)(types.StarArgTuple(values)), generate

    return call


@structref.register
class _BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """Holds a `content` in compiled form. Passing arrays from Python takes longer than encoding a short text does."""


structref.define_proxy(Box, _BoxType, ["content"])


def specialised(function: F, *arguments: Any) -> F:
    """A compiled function's entry for exactly these argument types, which skips checking them on every call."""
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def _digest(module: ModuleType) -> str:
    package = module.__name__.partition(".")[0]
    sources, pending = {Path(__file__).read_bytes(), repr(numba.config.BOUNDSCHECK).encode()}, [module]
    while pending:
        current = pending.pop()
        source = Path(current.__file__ or "").read_bytes()
        if source not in sources:
            sources.add(source)
            functions = [getattr(value, "py_func", value) for value in vars(current).values()]
            names = {function.__module__ for function in functions if isinstance(function, FunctionType)}
            pending += [sys.modules[name] for name in names if name.partition(".")[0] == package]
    return hashlib.sha256(b"".join(sorted(sources))).hexdigest()[:12]


@allocating
def boxed(content: Any) -> Any:
    return Box(content)


@overload(unsigned)
def _unsigned(index: Any) -> Any:
    def cast_index(index: Any) -> Any:
        return types.uint64(index)

    return cast_index


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, size: int, pointee: Any) -> Any:
    """The address of `size` bytes at `array[index]`, checked when Numba checks bounds."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        last = builder.add(
            index, index.type(max(size // context.get_abi_sizeof(context.get_data_type(kind.dtype)), 1) - 1)
        )
        for edge in (index, last):
            cgutils.do_boundscheck(context, builder, edge, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """The eight bytes from `array[index]` on, whatever their alignment."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, 8, ir.IntType(64)), align=1)

    return types.uint64(array, index), generate


@intrinsic
def store_word(_: Any, array: Any, index: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, 8, ir.IntType(64)), align=1)

    return types.void(array, index, types.uint64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start moving `array[index]` into the CPU's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, signature, arguments, 1, ir.IntType(8))
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])

    return types.void(array, index), generate


VECTOR = 32


@intrinsic
def smallest_of_vector(_: Any, array: Any, index: Any) -> Any:
    """The least of the VECTOR unsigned 32-bit numbers from `array[index]` on, with no branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), VECTOR)
        numbers = builder.load(_pointer(context, builder, signature, arguments, 4 * VECTOR, vector), align=4)
        kind = ir.FunctionType(ir.IntType(32), [vector])
        name = f"llvm.vector.reduce.umin.v{VECTOR}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [numbers])

    return types.uint32(array, index), generate
