"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys

from tqdm import tqdm


def progress_bar(label: str, total_bytes: int | None, shown: bool = True, done: int = 0) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 5
    options = {"unit": "B", "unit_scale": True, "mininterval": interval, "delay": 1, "leave": False, "miniters": 0}
    return tqdm(desc=label, total=total_bytes, initial=done, disable=not shown, **options)
