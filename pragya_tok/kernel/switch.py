"""Start a vocabulary's kernel once there is work enough, without making any call wait for it.

Whatever is slow, compiling the code and building the tables, happens in another process, which leaves them in the
store. A call only looks whether they are there, and takes one short step towards loading them, or a few if it brings
much work. No thread is involved, so neither a fork nor Ctrl-C can leave anything half done.
"""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from functools import cache
from typing import IO, TYPE_CHECKING, Protocol

from pragya_tok.kernel import store
from pragya_tok.kernel.cutting.syntax import UnsupportedError

if TYPE_CHECKING:
    from pragya_tok.kernel.encoder import Encoder, OneText
    from pragya_tok.kernel.tables import Program

# In characters; a call costs the library about as much as CALL_COST of them.
WORTH_STARTING = 1_000_000
CALL_COST = 200
# The library takes about as long over this many characters as one step takes.
SLICE = 250_000
_LOOK_EVERY = 0.02  # seconds

_stepping = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A step may be importing a module, which a process that was forked just then could never import.
    os.register_at_fork(before=_stepping.acquire, after_in_parent=_stepping.release, after_in_child=_stepping.release)


class NotTextsError(TypeError):
    """The kernel was given something that is not exactly a `str`."""


class Vocabulary(Protocol):
    """What a switch needs of its engine. It has to pickle."""

    @property
    def added_names(self) -> list[str]: ...

    def tables_name(self) -> str: ...

    def build_tables(self) -> "Program | str":
        """The tables, or why the kernel cannot run this vocabulary."""


class Switch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.encoder: Encoder | None = None
        self.shortcuts: dict[frozenset[str], OneText] = {}
        # Why there will never be an encoder, once that is known.
        self.reason: str | None = None
        self._vocabulary = weakref.ref(vocabulary)
        self._work, self._next_look, self._name = 0, 0.0, ""
        self._builder: _Builder | None = None

    def after(self, characters: int) -> "Encoder | None":
        """Count this much more work, and return the kernel if it runs by now."""
        self._work += characters + CALL_COST
        for _ in range(1 + characters // SLICE):
            is_due = self._work >= WORTH_STARTING and not (self.encoder or self.reason)
            if not (is_due and time.monotonic() >= self._next_look and _stepping.acquire(blocking=False)):
                break
            try:
                self._step(may_take_long=False)
            finally:
                _stepping.release()
        return self.encoder

    def start(self) -> "Encoder | None":
        """Wait until the kernel runs, or is known never to."""
        while not (self.encoder or self.reason):
            time.sleep(max(self._next_look - time.monotonic(), 0))
            with _stepping:
                self._step(may_take_long=True)
        return self.encoder

    def _step(self, may_take_long: bool) -> None:
        try:
            if not (self.encoder or self.reason) and (vocabulary := self._vocabulary()):
                self._advance(vocabulary, may_take_long)
        except UnsupportedError as error:
            self.reason = str(error)
        except Exception as error:  # A new release of Numba may fail in any way, and the library gives the same ids.
            self.reason = f"it cannot start ({error})"
            _warn_once(self.reason)

    def _advance(self, vocabulary: Vocabulary, may_take_long: bool) -> None:
        from pragya_tok.kernel import machine

        if not self._name:
            machine.check_python()
            self._name = vocabulary.tables_name()
            return
        if not machine.code_name.cache_info().currsize:
            machine.code_name()  # It imports llvmlite.
            return
        builder = self._builder if self._builder and self._builder.owner == os.getpid() else None
        if builder and builder.is_running():
            self._next_look = time.monotonic() + _LOOK_EVERY
            return
        if not machine.is_loaded() and (loaded := machine.loaded_machine()):
            from pragya_tok.kernel.lists import lists_of

            lists_of(loaded)
            return
        loaded = machine.loaded_machine()
        tables = store.read(self._name) if loaded else None
        if tables is None and loaded and may_take_long:
            tables = vocabulary.build_tables()
            with suppress(OSError):
                store.write(store.writable_folder(), self._name, tables)
        if isinstance(tables, str):
            self.reason = tables
        elif tables and loaded:
            from pragya_tok.kernel.encoder import Encoder

            encoder = Encoder(loaded, tables, vocabulary.added_names)  # type: ignore[arg-type]
            self.shortcuts, self.encoder, self._builder = encoder.shortcuts, encoder, None
        elif builder:
            raise RuntimeError(builder.complaint())
        else:
            self._builder = _Builder(vocabulary, self._name)


@cache
def _warn_once(reason: str) -> None:
    logging.getLogger("pragya_tok").warning("Encoding goes on without the kernel, as %s.", reason)


class _Builder:
    """The other process. It ends when this object does, or this process."""

    def __init__(self, vocabulary: Vocabulary, name: str) -> None:
        self.owner, self._errors = os.getpid(), tempfile.TemporaryFile()  # noqa: SIM115
        paths = {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path)}
        settings = {"PRAGYA_TOK_CACHE": str(store.writable_folder()), "NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}
        with tempfile.TemporaryFile() as orders:
            pickle.dump(vocabulary, orders)
            orders.seek(0)
            # A session of its own keeps Ctrl-C from it.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BUILDING, name, str(self.owner)],
                stdin=orders,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                env=os.environ | paths | settings,
                start_new_session=True,
            )
        weakref.finalize(self, _end, self._process, self._errors, self.owner)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def complaint(self) -> str:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"the process that builds it ended with status {self._process.returncode}"


# `-c` puts the working folder first on the path, where a user's `numba.py` might lie.
_BUILDING = "import sys; del sys.path[0]; from pragya_tok.kernel.building.process import main; main(*sys.argv[1:])"


def _end(process: "subprocess.Popen[bytes]", errors: IO[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.wait()
    errors.close()
