"""Spread work that releases the GIL over the cores."""

import os
import sys
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

MAX_THREADS = 16
# In characters. A share below the smallest does not pay for a thread; one above the largest leaves the CPU's cache.
SMALLEST_SHARE, LARGEST_SHARE = 1 << 15, 1 << 18
# Several for each thread, so that the threads end together.
SHARES_PER_THREAD = 12

_CHOSEN_THREADS = ContextVar("threads", default=0)


def core_count() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _cpu_quota())


@cache
def _cpu_quota(root: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that a container may keep busy, by version 2 or 1 of Linux's control groups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (root / name).read_text().split())
            if quota > 0:
                return -(-quota // period)
    return sys.maxsize


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Set the thread count for the calls inside, as a worker process does with its share of the cores."""
    token = _CHOSEN_THREADS.set(count)
    try:
        yield
    finally:
        _CHOSEN_THREADS.reset(token)


def thread_count() -> int:
    if chosen := _CHOSEN_THREADS.get():
        return chosen
    setting = os.environ.get("PRAGYA_TOK_THREADS")
    if not setting:
        is_off = os.environ.get("TOKENIZERS_PARALLELISM", "true").lower() in ("", "off", "false", "f", "no", "n", "0")
        return 1 if is_off else min(core_count(), MAX_THREADS)
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"PRAGYA_TOK_THREADS is {setting!r}. Set it to a whole number from 1 up, or unset it.")
    return int(setting)


def shares(offsets: Sequence[int]) -> list[slice]:
    """Group consecutive texts, given the running total of their lengths, into shares of like size.

    A text longer than LARGEST_SHARE opens its share.
    """
    count, total = len(offsets) - 1, offsets[-1]
    if total < 2 * SMALLEST_SHARE:
        return [slice(0, count)]
    parts = max(min(thread_count() * SHARES_PER_THREAD, total // SMALLEST_SHARE), -(-total // LARGEST_SHARE))
    starts = sorted({0, *(bisect_right(offsets, total * part // parts) - 1 for part in range(1, parts))})
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], count], strict=True)]


def parallel_map(work: Callable[[Job], Outcome], items: Sequence[Job]) -> list[Outcome]:
    """`map` on threads that end with the call, so that a later fork inherits none. The caller is one of them."""
    if len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, Outcome] = {}
    waiting = list(enumerate(items))[::-1]
    errors: list[BaseException] = []

    def drain() -> None:
        while not errors:
            try:
                index, item = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = work(item)
            except BaseException as error:
                errors.append(error)

    others = [threading.Thread(target=drain) for _ in range(min(thread_count(), len(items)) - 1)]
    for thread in others:
        thread.start()
    try:
        drain()
    finally:
        waiting.clear()
        for thread in others:
            thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]
