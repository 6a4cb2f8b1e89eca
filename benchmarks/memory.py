"""Time and memory of processes."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def resident_mb(peak=False):
    """The peak is known on Linux only; elsewhere it is the present size."""
    status = Path("/proc/self/status")
    if peak and status.exists():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6
    return psutil.Process().memory_info().rss / 1e6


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
