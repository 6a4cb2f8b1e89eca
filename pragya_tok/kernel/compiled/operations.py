"""The machine operations that Numba lacks. Each is a few lines of LLVM, which chooses the instructions for this CPU."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pragya_tok.kernel.compiled.records import BYTE, WORD, element

INT = ir.IntType(32)
Generator = Callable[..., Any]


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _defining(result: Any, kinds: tuple[Any, ...], takes_element: bool, pointee: Any) -> Callable[[Generator], Any]:
    def define(generate: Generator) -> Any:
        def lower(context: Any, builder: Any, given: Any, packed: Any) -> Any:
            values, signature, first = (
                cgutils.unpack_tuple(builder, packed[0]),
                result(*given.args[0]),
                2 * takes_element,
            )
            pointer = [element(context, builder, signature, values, pointee)] if takes_element else []
            parts = zip(values[first:], signature.args[first:], kinds, strict=True)
            value = generate(builder, *pointer, *(context.cast(builder, *part) for part in parts))
            return context.get_dummy_value() if result is types.void else value

        def typed(_: Any, *values: Any) -> Any:
            return result(types.StarArgTuple(values)), lower

        typed.__name__ = generate.__name__
        return intrinsic(typed)

    return define


def operation(result: Any, *kinds: Any) -> Callable[[Generator], Any]:
    """Make a compiled function of `generate(builder, *values)`."""
    return _defining(result, kinds, False, None)


def at_element(result: Any, pointee: Any, *kinds: Any) -> Callable[[Generator], Any]:
    """Make a compiled function `(array, index, *values)` of `generate(builder, pointer, *values)`."""
    return _defining(result, kinds, True, pointee)


word, nothing = types.int64, types.void


@operation(word, word, word)
def times(builder: Any, one: Any, other: Any) -> Any:
    """A product that may wrap around."""
    return builder.mul(one, other)


@operation(word, word, word)
def plus(builder: Any, one: Any, other: Any) -> Any:
    return builder.add(one, other)


@operation(word, word, word)
def shifted_right(builder: Any, value: Any, count: Any) -> Any:
    """With zeros coming in, where `>>` repeats the sign."""
    return builder.lshr(value, count)


@operation(word, types.boolean, word, word)
def choose(builder: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other`, for a condition that no CPU can predict. It never becomes a branch."""
    chosen = builder.select(condition, one, other)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@operation(word, word)
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, ir.IntType(1)(0))


@operation(word, word)
def bit_count(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@operation(types.float64, types.float64)
def as_single(builder: Any, value: Any) -> Any:
    return builder.fpext(builder.fptrunc(value, ir.FloatType()), value.type)


@operation(nothing, word, word, word)
def copy_memory(builder: Any, target: Any, source: Any, size: Any) -> None:
    pointers = (builder.inttoptr(address, BYTE.as_pointer()) for address in (target, source))
    cgutils.raw_memcpy(builder, *pointers, size, 1)


@operation(word, word)
def word_at(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, WORD.as_pointer()))


@at_element(word, None)
def address_of(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, WORD)


@at_element(word, WORD)
def load_word(builder: Any, pointer: Any) -> Any:
    """The eight bytes from `array[index]` on, whatever their alignment."""
    return builder.load(pointer, align=1)


@at_element(nothing, WORD, word)
def store_word(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, pointer, align=1)


def _prefetch(builder: Any, pointer: Any) -> None:
    """Start moving memory into the CPU's cache. It need not exist."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT(0), INT(3), INT(1))


prefetch = at_element(nothing, BYTE)(_prefetch)


@operation(nothing, word)
def prefetch_address(builder: Any, address: Any) -> None:
    _prefetch(builder, builder.inttoptr(address, BYTE.as_pointer()))


# Memory that threads share


@at_element(word, WORD)
def load_acquiring(builder: Any, pointer: Any) -> Any:
    """What is read after this is at least as new as what was written before the matching `store_releasing`."""
    return builder.load_atomic(pointer, "acquire", 8)


@at_element(nothing, WORD, word)
def store_releasing(builder: Any, pointer: Any, value: Any) -> None:
    builder.store_atomic(value, pointer, "release", 8)


@at_element(word, WORD)
def load_shared(builder: Any, pointer: Any) -> Any:
    return builder.load_atomic(pointer, "seq_cst", 8)


@at_element(word, WORD, word)
def fetch_and_add(builder: Any, pointer: Any, value: Any) -> Any:
    return builder.atomic_rmw("add", pointer, value, "seq_cst")


@at_element(word, WORD, word)
def exchange(builder: Any, pointer: Any, value: Any) -> Any:
    return builder.atomic_rmw("xchg", pointer, value, "seq_cst")


@operation(nothing)
def pause(builder: Any) -> None:
    """Tells the CPU that this thread only waits."""
    if builder.module.triple.startswith("x86_64"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())
