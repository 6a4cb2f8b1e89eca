"""Open a folder for writing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pragya_tok.kinds.registry import KINDS
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.replacing import LOCK, Stage, replacing, unfinished_steps


def require_free(out: Path, force: bool, also: tuple[str, ...] = ()) -> None:
    """Commands replace nothing unless told to."""
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file. Name a folder to write to.")
    # A command that was killed while it filled a new folder may be run again as it was.
    force = force or bool((unfinished_steps(out) or {}).get("is_first"))
    if (out / LOCK).exists():
        with replacing(out):
            pass
    own = {names.CONFIG, names.MANIFEST, names.META, names.TEMPLATE, *(kind.file_name for kind in KINDS)}
    present = [path.name for path in out.glob("*") if path.name in own or path.name.endswith(also)]
    if present and not force:
        raise FileExistsError(
            f"{out} already holds {min(present)}. Pass --force to replace it; other files there stay."
        )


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
