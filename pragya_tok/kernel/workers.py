"""The threads and workspaces that all vocabularies share.

Helpers are threads that Python knows nothing of. They wait in compiled code, so that even a small batch can use them.
"""

import ctypes
import os
import threading
from functools import cache

import numpy as np

from pragya_tok.kernel.machine import Machine, c_api
from pragya_tok.kernel.memory import ACTIVE, MOST_PARTS, PART_SIZE, Helper, Job, Pool, Workspace
from pragya_tok.runtime.threads import MAX_THREADS


class Workers:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        # A list's `pop` and `append` are atomic, so no lock is held that a fork could leave locked.
        self._idle: list[Job] = []
        self.short_job = self.new_job(Workspace.sized(out=1 << 18))  # for calls that keep the GIL
        self._start_again()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_again)

    def _start_again(self) -> None:
        """A forked process has none of the threads."""
        self.pool = Pool(signals=np.zeros(2 * ACTIVE, np.int64), helpers=[], held_lock=_held_lock())
        # Whoever holds this has the helpers. Any other caller works alone.
        self.turn = threading.Lock()
        self.short_job.is_busy = False

    def hire(self, threads: int) -> int:
        """Have helpers enough for this many threads, if the system allows. Returns how many threads there are."""
        pool = self.pool
        while len(pool.helpers) < threads - 1:
            flag, number = np.zeros(8, np.int64), len(pool.helpers) + 1
            helper = Helper(
                number=number, space=Workspace.sized(), signals=pool.signals, is_asleep=flag, lock=_held_lock()
            )
            c_api("Py_IncRef", None, ctypes.py_object)(helper)
            start = c_api("PyThread_start_new_thread", ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
            if start(self.machine.address_of("help_forever"), helper.address) == -1:
                return number
            pool.helpers = [*pool.helpers, helper]
        return threads

    def new_job(self, space: Workspace) -> Job:
        parts, shares = np.zeros(PART_SIZE * MOST_PARTS, np.int64), np.zeros(MOST_PARTS + 1, np.int32)
        return Job(space=space, layout=self.machine.layout, parts=parts, shares=shares, claimed=np.zeros(8, np.int64))

    def borrow(self) -> Job:
        try:
            return self._idle.pop()
        except IndexError:
            return self.new_job(Workspace.sized())

    def give_back(self, job: Job) -> None:
        if len(self._idle) < MAX_THREADS:
            self._idle.append(job)


@cache
def workers_of(machine: Machine) -> Workers:
    return Workers(machine)


def _held_lock() -> int:
    lock: int = c_api("PyThread_allocate_lock", ctypes.c_void_p)()
    c_api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(lock, 1)
    return lock
