"""How functions are compiled. Integers are signed and 64 bits wide throughout."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import overload

from pragya_tok.kernel.cutting.splitter import unsigned

F = TypeVar("F", bound=Callable[..., Any])


def step(function: F, **changes: bool) -> F:
    """Compile a step that only other compiled code calls, and that allocates nothing."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"} | changes
    return cast(F, numba.njit(function, **options))


def inlined(function: F) -> F:
    """Like `step`, for one on the hot path."""
    return step(function, forceinline=True)


def compiled(function: F, **changes: bool) -> F:
    """Compile a function that Python calls through Numba, keeping the machine code on disk. It runs without the GIL."""
    # Numba only notices changes to the function's own file, so the cache's name carries a digest of the others.
    function.__qualname__ += "_" + _digest(sys.modules[function.__module__])
    options = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"} | changes
    return keep_on_disk(cast(F, numba.njit(function, **options)))


def keep_on_disk(dispatcher: F) -> F:
    with suppress(RuntimeError):  # Neither this folder nor the user's cache folder can be written.
        dispatcher._cache = _HealingCache(dispatcher.py_func)  # type: ignore[attr-defined]
    return dispatcher


def allocating(function: F) -> F:
    """Like `compiled`, for a function that makes arrays or lists."""
    return compiled(function, _nrt=True)


class _HealingCache(FunctionCache):
    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A file that was cut off fails in many ways.
            self.flush()
            return None


def _digest(module: ModuleType) -> str:
    package = module.__name__.partition(".")[0]
    sources, pending = {Path(__file__).read_bytes(), repr(numba.config.BOUNDSCHECK).encode()}, [module]
    while pending:
        current = pending.pop()
        source = Path(current.__file__ or "").read_bytes()
        if source not in sources:
            sources.add(source)
            functions = [getattr(value, "py_func", getattr(value, "_defn", value)) for value in vars(current).values()]
            names = {function.__module__ for function in functions if isinstance(function, FunctionType)}
            pending += [sys.modules[name] for name in names if name.partition(".")[0] == package]
    return hashlib.sha256(b"".join(sorted(sources))).hexdigest()[:12]


@overload(unsigned)
def _unsigned(index: Any) -> Any:
    def cast_index(index: Any) -> Any:
        return numba.types.uint64(index)

    return cast_index
