"""Compiled code and vocabularies' tables, kept on disk between processes. A damaged file counts as missing."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_BYTES = 512 << 20


def usual_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("PRAGYA_TOK_CACHE") or Path(caches, "pragya-tok"))


def writable_folder() -> Path:
    """The usual folder, or else one that lasts as long as this process."""
    with suppress(OSError):
        (folder := usual_folder()).mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    return _temporary_folder()


@cache
def _temporary_folder() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="pragya-tok-"), os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == owner else None)
    return Path(folder)


@cache
def source_digest(*folders: str) -> bytes:
    """Of the package's code in these folders, which is how a new release leaves old files behind."""
    paths = sorted(path for folder in folders for path in (Path(__file__).parent.parent / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


def name_for(kind: str, *parts: bytes | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() + b"\0" if isinstance(part, str) else part)
    return f"{digest.hexdigest()[:32]}.{kind}"


def read(name: str) -> object:
    """`None` if it is not there."""
    for folder in (usual_folder, writable_folder):
        with suppress(OSError):
            data = memoryview((path := folder() / name).read_bytes())
            if len(data) > 4 and zlib.crc32(data[4:]).to_bytes(4, "little") == data[:4]:
                with suppress(OSError):
                    os.utime(path)
                return pickle.loads(data[4:])
    return None


def write(folder: Path, name: str, value: object) -> None:
    """The files that were used longest ago make room."""
    data = pickle.dumps(value, 4)
    (partial := folder / f"{name}.{os.getpid()}.partial").write_bytes(zlib.crc32(data).to_bytes(4, "little") + data)
    partial.replace(folder / name)
    with suppress(OSError):  # Another process may be doing the same.
        ours = [(path.stat(), path) for kind in ("code", "tables", "partial") for path in folder.glob(f"*.{kind}")]
        total = 0
        for status, path in sorted(ours, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES and path.name != name and not (path.suffix == ".code" and total < 2 * MOST_BYTES):
                path.unlink()
