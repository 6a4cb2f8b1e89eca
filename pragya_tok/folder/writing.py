"""Open a folder for writing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pragya_tok.runtime.folder.replacing import Stage, replacing


@contextmanager
def writing(root: Path) -> Iterator[Stage]:
    """Like `replacing`, and a failure leaves no new, empty folder behind. A folder's own code removes no folders."""
    created = [path for path in (root, *root.parents) if not path.exists()]
    try:
        with replacing(root) as stage:
            yield stage
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise
