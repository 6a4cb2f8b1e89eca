"""Run tasks on this machine.

Parsing holds the GIL for about a third of a task, so one process can keep two cores busy, but not many more. This
process takes two cores, and each further core gets a process of its own. Rendering chats holds the GIL for most of a
task, so then this process takes only one.
"""

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from pragya_tok.shards.manifest import Outcome
from pragya_tok.shards.worker import Job, Report, Task, run_task

TASKS_HERE = 2
# A task here gives its core up to the next one while it waits for the disk, unless another process could take that.
WAITING_FOR_DISK = 4
# Below this, threads finish sooner than processes start.
WORTH_PROCESSES = 96 << 20
CHAT_COST = 3  # against that of as many bytes of plain text
BYTES, TOKENS, STOP = range(3)

Counters: TypeAlias = "ctypes.Array[ctypes.c_int64]"
Lane = tuple[Executor, Callable[[Task], Outcome]]  # It runs one task at a time.
_worker: dict[str, Counters] = {}


def run_locally(
    job: Job, tasks: list[Task], workers: int, report: Report, has_chats: bool
) -> Generator[tuple[Task, Outcome], None, None]:
    at_once = min(workers, len(tasks))
    here = 1 if has_chats else min(at_once, TASKS_HERE)
    work = sum(task.size for task in tasks) * (CHAT_COST if has_chats else 1)
    others = at_once - here if work >= WORTH_PROCESSES else 0
    context = multiprocessing.get_context("spawn")
    counters = context.RawArray(ctypes.c_int64, 3)
    # Of the tasks in one process, only one at a time gets the kernel's helpers.
    share = workers // (here + others)
    own_job, their_job = replace(job, threads=workers - share * others - here + 1), replace(job, threads=share)
    with ExitStack() as stack:
        lanes = here if others else here + WAITING_FOR_DISK
        threads, cores = stack.enter_context(ThreadPoolExecutor(lanes)), threading.Semaphore(here)
        run_here = partial(run_task, own_job, report=partial(_count, counters), core=cores)
        idle: list[Lane] = [(threads, run_here)] * lanes
        if others:
            pool = stack.enter_context(
                ProcessPoolExecutor(others, context, _start_worker, (counters, gc.get_threshold()))
            )
            # The job travels with each task, not at start-up, where a large one would hold each process up in turn.
            idle += [(pool, partial(_run_in_worker, their_job))] * others
        try:
            yield from _in_lanes(tasks, idle, counters, report)
        except BrokenProcessPool:
            raise OSError("A worker was killed, perhaps for lack of memory. Run the same command to resume.") from None
        finally:
            counters[STOP] = 1


def _in_lanes(
    tasks: list[Task], idle: list[Lane], counters: Counters, report: Report
) -> Iterator[tuple[Task, Outcome]]:
    """After an error, the tasks that still finish are given out before it is raised, so that their shards are kept."""
    waiting, seen = tasks[::-1], [0, 0]
    running: dict[Future[Outcome], tuple[Task, Lane]] = {}
    errors: list[BaseException] = []
    while running or (waiting and not errors):
        while waiting and idle and not errors:
            task, (executor, run) = waiting.pop(), idle.pop()
            running[executor.submit(run, task)] = task, (executor, run)
        done, _ = wait(running, 0.2, FIRST_COMPLETED)
        now = counters[:STOP]
        report(now[BYTES] - seen[BYTES], now[TOKENS] - seen[TOKENS])
        seen = now
        for future in done:
            task, lane = running.pop(future)
            idle.append(lane)
            if error := future.exception():
                errors.append(error)
                counters[STOP] = 1
            else:
                yield task, future.result()
    if errors:
        raise errors[0]


def _count(counters: Counters, size: int, tokens: int) -> None:
    """The counts take no lock, which a killed process could leave held. They only feed the progress bar."""
    counters[BYTES] += size
    counters[TOKENS] += tokens
    if counters[STOP]:
        raise InterruptedError


def _start_worker(counters: Counters, thresholds: tuple[int, int, int]) -> None:
    _worker["counters"] = counters
    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(job: Job, task: Task) -> Outcome:
    return run_task(job, task, partial(_count, _worker["counters"]))
