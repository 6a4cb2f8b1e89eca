"""Time and memory of processes."""

import subprocess
import tempfile
import time
from contextlib import suppress

import psutil


def resident_mb(peak=False):
    if not peak:
        return psutil.Process().memory_info().rss / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) / 1e6


def whole_process(command):
    """Seconds, the peak MB of the process and its children together (sampled), and its output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=errors)
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.02 if time.perf_counter() - started < 1 else 0.1)
                break
        seconds = time.perf_counter() - started
        out.seek(0), errors.seek(0)
        if status:
            raise subprocess.CalledProcessError(status, command, stderr=errors.read())
        return seconds, peak / 1e6, out.read()
