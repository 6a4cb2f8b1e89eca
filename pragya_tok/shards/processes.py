"""Run tasks on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing.sharedctypes import SynchronizedArray
from typing import TypeAlias

from pragya_tok.shards.manifest import Shard
from pragya_tok.shards.worker import Job, Report, Task, run_task

# Below this, threads finish sooner than processes start.
WORTH_PROCESSES = 96 << 20
BYTES, TOKENS, STOP = range(3)

Counters: TypeAlias = "SynchronizedArray[int]"
_worker: dict[str, Counters] = {}


def run_locally(
    job: Job, tasks: list[Task], workers: int, report: Report
) -> Generator[tuple[Task, list[Shard]], None, None]:
    processes = min(workers, len(tasks))
    if processes < 2 or sum(task.size for task in tasks) < WORTH_PROCESSES:
        for task in tasks:
            yield task, run_task(replace(job, threads=workers), task, report)
        return
    context = multiprocessing.get_context("spawn")
    shared = context.Array("q", 3)
    seen = [0, 0]
    with ProcessPoolExecutor(processes, context, _start_worker, (shared,)) as pool:
        # The job travels with each task, not at start-up, where a large one would hold each process up in turn.
        job = replace(job, threads=workers // processes)
        pending = {pool.submit(_run_in_worker, job, task): task for task in tasks}
        try:
            while pending:
                done, _ = wait(pending, 0.2, FIRST_COMPLETED)
                now = shared[:STOP]
                report(now[BYTES] - seen[BYTES], now[TOKENS] - seen[TOKENS])
                seen = now
                for future in done:
                    yield pending.pop(future), future.result()
        except BrokenProcessPool:
            raise OSError("A worker was killed, perhaps for lack of memory. Run the same command to resume.") from None
        finally:
            shared.get_obj()[STOP] = 1
            pool.shutdown(cancel_futures=True)


def _start_worker(shared: Counters) -> None:
    _worker["shared"] = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(job: Job, task: Task) -> list[Shard]:
    shared = _worker["shared"]

    def report(size: int, tokens: int) -> None:
        with shared.get_lock():
            shared[BYTES] += size
            shared[TOKENS] += tokens
        if shared[STOP]:
            raise InterruptedError

    return run_task(job, task, report)
