"""The process that compiles the kernel and builds a vocabulary's tables, so that their user never waits."""

import os
import pickle
import shutil
import sys
import threading
import time

from filelock import FileLock

from pragya_tok.kernel import machine, store


def main(name: str, owner: str) -> None:
    threading.Thread(target=_end_with, args=(int(owner),), daemon=True).start()
    folder = store.writable_folder()
    # The workers of one job all come here at once, and one of them does the work.
    with FileLock(folder / "building.lock"):
        if not machine.loaded_machine():
            from pragya_tok.kernel.compiled.linking import compiled_code, keep_progress

            keep_progress(folder / f"{machine.code_name()}.progress")
            store.write(folder, machine.code_name(), compiled_code())
            for progress in folder.glob("*.progress"):
                shutil.rmtree(progress, ignore_errors=True)
        if store.read(name) is None:
            store.write(folder, name, pickle.load(sys.stdin.buffer).build_tables())


def _end_with(owner: int) -> None:
    """The owner ends this process as it exits, unless it is killed."""
    while os.name == "nt" or os.getppid() == owner:
        time.sleep(0.1)
    os._exit(1)
