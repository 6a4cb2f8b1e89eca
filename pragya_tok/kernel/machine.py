"""The kernel's machine code, loaded with llvmlite alone. Importing Numba would take several times as long."""

import ctypes
import os
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from pragya_tok.kernel import store
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.memory import ObjectLayout

SYMBOL_PREFIX = "pragya_"
ENTRIES = (
    *("encode_one", "start_job", "run_job", "help_forever"),
    *("find_cut", "pin_ints", "make_lists", "decode", "build_trie", "build_merges"),
)
_COMPILER_SETTINGS = ("NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")
_METH_FASTCALL = 0x80


class Code(NamedTuple):
    object_file: bytes
    imports: list[str]  # the functions of Python's C API that it calls


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def c_api(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


@cache
def code_name() -> str:
    import llvmlite.binding as llvm

    settings = (os.environ.get(name, "") for name in _COMPILER_SETTINGS)
    cpu = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return store.name_for("code", store.source_digest("kernel"), *cpu, *settings)


class Machine:
    """Each entry is a builtin function of this object; see `compiled/entries.py`. They do not check their arguments."""

    def __init__(self, code: Code) -> None:
        import llvmlite.binding as llvm

        self.layout = _object_layout()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for name in code.imports:
            llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        self._engine.finalize_object()
        self._definitions = {
            name: _MethodDefinition(name.encode(), self.address_of(name), _METH_FASTCALL, None) for name in ENTRIES
        }
        self.__dict__.update({name: self.bound(name, None) for name in ENTRIES})
        # Threads run this code until the process ends, so it is never freed.
        c_api("Py_IncRef", None, ctypes.py_object)(self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(name)

    def address_of(self, name: str) -> int:
        return self._engine.get_function_address(SYMBOL_PREFIX + name)

    def bound(self, name: str, first: object) -> Callable[..., Any]:
        make = c_api("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        return make(ctypes.addressof(self._definitions[name]), first, None)


_loaded: list[Machine] = []


def loaded_machine() -> Machine | None:
    """The process's one machine, if its code has been compiled."""
    if not _loaded and isinstance(code := store.read(code_name()), Code):
        _loaded.append(Machine(code))
    return _loaded[0] if _loaded else None


def is_loaded() -> bool:
    return bool(_loaded)


def check_python() -> None:
    if sys.implementation.name != "cpython" or sys.maxsize < 1 << 32 or sys.byteorder != "little":
        raise UnsupportedError("it needs a 64-bit, little-endian CPython")
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise UnsupportedError("it relies on the GIL, which this Python lacks")


def _object_layout() -> ObjectLayout:
    """CPython does not promise this layout, so it is tried on an object of each kind before any code relies on it."""
    head = object.__basicsize__
    layout = ObjectLayout(str_type=id(str), type_at=head - 8, length_at=head, state_at=head + 16)
    samples = ["".join(["a", last]) for last in "bé東😀"]
    layout.ascii_at, layout.others_at = samples[0].__sizeof__() - 3, samples[1].__sizeof__() - 3
    layout.items_at, layout.list_items_at = tuple.__basicsize__, list.__basicsize__ - 16

    def word(owner: object, at: int) -> int:
        return ctypes.c_int64.from_address(id(owner) + at).value

    for text, encoding in zip(samples, ("ascii", "latin-1", "utf-16-le", "utf-32-le"), strict=True):
        data, state = text.encode(encoding), word(text, layout.state_at)
        start = layout.ascii_at if text.isascii() else layout.others_at
        found = word(text, layout.type_at), word(text, layout.length_at), word((text,), layout.items_at)
        described = bool(state & 0x40), state >> 2 & 7, ctypes.string_at(id(text) + start, len(data))
        if found != (id(str), 2, id(text)) or described != (text.isascii(), len(data) // 2, data):
            raise UnsupportedError("this Python lays its strings out in a way that is new")
    items, room = word(samples, layout.list_items_at), word(samples, layout.list_items_at + 8)
    is_usual = layout.list_items_at == head + 8 and word(samples, layout.length_at) == 4 <= room
    if head != 16 or not is_usual or ctypes.c_int64.from_address(items).value != id(samples[0]):
        raise UnsupportedError("this Python lays its lists out in a way that is new")
    return layout
