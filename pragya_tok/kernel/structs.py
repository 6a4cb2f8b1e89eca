"""Records that Python fills and machine code reads. Machine code gets only a record's address."""

from array import array
from typing import Annotated, Any, ClassVar, get_args, get_origin

import numpy as np

from pragya_tok.runtime.ragged import Array

Bytes = Annotated[Array, np.uint8]
Shorts = Annotated[Array, np.uint16]
Ints = Annotated[Array, np.int32]
Unsigned = Annotated[Array, np.uint32]
Words = Annotated[Array, np.int64]
Floats = Annotated[Array, np.float64]

HUGE_PAGE = 2 << 20
# Compiled code reads and writes whole vectors, which may overhang the end of what it works on by this many elements.
SLACK = 64
# For hashing. Odd, with well-mixed bits: the high bits of a product depend on every bit of the other factor.
MIX, REMIX = 0x9E3779B97F4A7C15 - (1 << 64), 0xD6E8FEB86659FD93 - (1 << 64)


class Struct:
    """Each annotated field takes two words: an int; an array's address and length; or the address of another struct.

    A `list` of structs is an array of their addresses. A field that is not given is zero, or empty.
    """

    fields: ClassVar[dict[str, tuple[int, Any]]]
    address: int

    def __init_subclass__(cls) -> None:
        cls.fields = {name: (2 * place, kind) for place, (name, kind) in enumerate(cls.__annotations__.items())}

    def __init__(self, **values: object) -> None:
        words = array("q", bytes(16 * len(self.fields)))
        self.__dict__.update(_words=words, _addresses={}, address=words.buffer_info()[0])
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        place, kind = self.fields[name]
        if kind is int:
            self._words[place] = int(value)
            return
        if get_origin(kind) is Annotated:
            value = memory = np.ascontiguousarray(value, get_args(kind)[1]).reshape(-1)
        elif get_origin(kind) is list:
            memory = self._addresses[name] = np.array([each.address for each in value], np.int64)
        else:
            memory = None
        self.__dict__[name] = value
        self._words[place : place + 2] = array(
            "q", (value.address, 0) if memory is None else (memory.ctypes.data, len(memory))
        )

    def __getattr__(self, name: str) -> Any:
        if name not in self.fields or self.fields[name][1] is not int:
            raise AttributeError(name)
        return self._words[self.fields[name][0]]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (), {name: getattr(self, name) for name in self.fields if hasattr(self, name)}

    def __setstate__(self, values: dict[str, object]) -> None:
        for name, value in values.items():
            setattr(self, name, _for_random_access(value) if isinstance(value, np.ndarray) else value)


def table_of_zeros(size: int, dtype: Any) -> Array:
    """For random access: NumPy asks for huge pages from 4 MB on, and only aligned ones spare the address look-ups."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros((-(-length // HUGE_PAGE) + 1) * HUGE_PAGE, np.uint8)
    return memory[-memory.ctypes.data % HUGE_PAGE :][:length].view(dtype)


def _for_random_access(values: Array) -> Array:
    """A large array that was just unpickled moves to huge pages."""
    if values.nbytes < HUGE_PAGE // 2:
        return values
    table = table_of_zeros(len(values), values.dtype)
    table[:] = values
    return table
