"""Replace some of a folder's files, all or none."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Gives an empty folder to write to. Its files then move into `folder`, and the `stale` ones there go."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"Cannot write to {folder}: it is a file. Name a folder.")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=".pragya-", dir=folder))
    new, old = work / "new", work / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        new.mkdir()
        yield new
        names = sorted(path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file())
        for name in names:
            _flush(new / name)
            if (folder / name).is_dir():
                raise IsADirectoryError(f"Cannot write {folder / name}: a folder has that name. Move it away.")
        for name in [*names, *(name for name in stale if name not in names)]:
            for source, target in ((folder / name, old / name), (new / name, folder / name)):
                if os.path.lexists(source):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    moves.append((source, target))
                    os.replace(source, target)
    except BaseException:
        # If undoing fails too, the old files are left in the work folder rather than removed with it.
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                os.rename(target, source)
        shutil.rmtree(work)
        for path in created:
            if not any(path.iterdir()):
                path.rmdir()
        raise
    shutil.rmtree(work)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
