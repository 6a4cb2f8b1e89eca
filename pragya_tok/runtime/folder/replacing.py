"""Replace some of a folder's files, so that a kill or a second writer leaves either the old files or the new.

1. Under a lock, the new files are written beside the old ones, under staged names.
2. The config is replaced by a list of the renames to come. No tokenizer class can load the folder now, so none can
   see a mixture. From here on, whoever next takes the lock can finish the save.
3. The staged files are renamed into place, the config last.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from pragya_tok.runtime.folder.names import CONFIG

Result = TypeVar("Result")

LOCK, STAGED = ".pragya-lock", ".pragya-staged-"
UNFINISHED = b"A save to this folder was interrupted. Run it again, or let pragya_tok.load(folder) finish it.\n"


class Stage:
    """The files to write, which must include the config, and the names of the `stale` files to remove."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, Path] = {}
        self.stale: list[str] = []

    def path(self, name: str) -> Path:
        """Where to write the file that will get this name."""
        if (self.root / name).is_dir():
            raise IsADirectoryError(f"Cannot write {self.root / name}: a folder has that name. Move it away.")
        return self.files.setdefault(name, self.root / f"{STAGED}{len(self.files)}")

    def commit(self) -> None:
        is_first = not any(os.path.lexists(self.root / name) for name in self.files)
        steps = {"is_first": is_first, "names": list(self.files), "stale": self.stale}
        (notice := self.root / f"{STAGED}notice").write_bytes(UNFINISHED + json.dumps(steps).encode())
        for path in (*self.files.values(), notice):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        for name in self.files:
            _inside(self.root, name).parent.mkdir(parents=True, exist_ok=True)
        notice.replace(self.root / CONFIG)
        _finish(self.root)


@contextmanager
def replacing(root: Path) -> Iterator[Stage]:
    """Wait for the folder's lock and finish any interrupted save. What is staged in the block is then put in place."""
    if root.exists() and not root.is_dir():
        raise NotADirectoryError(f"Cannot write to {root}: it is a file. Name a folder.")
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / LOCK):
        try:
            _finish(root)
            yield (stage := Stage(root))
            if stage.files:
                stage.commit()
        finally:
            try:
                _finish(root)
            finally:
                with suppress(OSError):  # On Windows, releasing the lock removes its file.
                    (root / LOCK).unlink()


def unfinished_steps(root: Path) -> dict[str, list[str]] | None:
    with suppress(FileNotFoundError), (root / CONFIG).open("rb") as file:
        if file.read(len(UNFINISHED)) == UNFINISHED:
            return json.load(file)
    return None


def _finish(root: Path) -> None:
    """Carry out a save that has reached step 2, and drop the files of one that has not."""
    if steps := unfinished_steps(root):
        staged = {name: root / f"{STAGED}{number}" for number, name in enumerate(steps["names"])}
        new_config = staged.pop(CONFIG)
        if not new_config.exists():
            raise ValueError(f"{root} is a partial copy of a folder that was being saved. Copy it again.")
        for name, path in staged.items():
            if path.exists():
                path.replace(_inside(root, name))
        for name in steps["stale"]:
            _inside(root, name).unlink(missing_ok=True)
        new_config.replace(root / CONFIG)
    for path in root.glob(f"{STAGED}*"):
        path.unlink()


def _inside(root: Path, name: str) -> Path:
    if not (root / name).parent.resolve().is_relative_to(root.resolve()):
        raise ValueError(f"Cannot write {name}: it leads out of {root}.")
    return root / name


def read_between_saves(root: Path, read: Callable[[], Result]) -> Result:
    """Call `read` again if a save came in between. Every save replaces the config, which is how that shows."""

    def config_version() -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            return (status := (root / CONFIG).stat()).st_ino, status.st_ctime_ns
        return None

    while True:
        before = config_version()
        try:
            if unfinished_steps(root) and os.access(root, os.W_OK):
                with replacing(root):
                    continue
            result = read()
        except (ValueError, OSError):
            if config_version() == before:
                raise
        else:
            if config_version() == before:
                return result
