"""Where a tokenizer's files are: a folder, or a repo on the Hub."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pragya_tok.runtime.folder.names import TEMPLATE_FOLDER
from pragya_tok.runtime.folder.replacing import UNFINISHED, Result, read_between_saves
from pragya_tok.runtime.validation import MAX_FILE_BYTES, Json, naming_errors, parse_json

Source = str | os.PathLike[str]

_REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".pkl", ".pickle", ".txt")


@dataclass(frozen=True)
class HubOptions:
    """The arguments of `from_pretrained` that are for the Hub client."""

    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = field(default=None, repr=False)
    cache_dir: Source | None = None
    local_files_only: bool = False
    force_download: bool = False

    def given(self) -> Json:
        return {key: value for key, value in vars(self).items() if value or (key == "token" and value is False)}


def read_file(path: Path) -> bytes:
    with naming_errors(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        data = path.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer, not the file. Run git lfs pull")
        if data.startswith(UNFINISHED):
            raise ValueError(UNFINISHED.decode().strip())
    return data


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self.label = root, str(root)
        inside = [*root.iterdir(), *root.glob(f"{TEMPLATE_FOLDER}/*")]
        self.names = sorted(path.relative_to(root).as_posix() for path in inside if path.is_file())

    def path(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str) -> bytes:
        return read_file(self.path(name))

    def read_json(self, name: str) -> Json:
        """An empty object if there is no such file."""
        with naming_errors(f"{self.label}/{name}"):
            return parse_json(self.read(name)) if name in self.names else {}


class Repo(Folder):
    """One commit of a repo, which holds these `files`. They are downloaded as they are read."""

    def __init__(self, repo_id: str, options: HubOptions, commit: str, files: Iterable[str]) -> None:
        self.repo_id, self.options, self.commit = repo_id, options, commit
        self.prefix = f"{options.subfolder.strip('/')}/" if options.subfolder else ""
        self.label = f"{repo_id}/{self.prefix}".rstrip("/")
        inside = (name.removeprefix(self.prefix) for name in files if name.startswith(self.prefix))
        self.names = sorted(name for name in inside if "/" not in name.removeprefix(f"{TEMPLATE_FOLDER}/"))
        self._download = options.given()

    def path(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        # The first file is asked for by revision, from which the cache learns that revision's commit for offline use.
        path = Path(hf_hub_download(self.repo_id, name, **self._download))
        self._download["revision"] = self.commit
        return path if self.commit in path.parts else Path(hf_hub_download(self.repo_id, name, **self._download))


def read_source(source: Source, options: HubOptions, read: Callable[[Folder], Result]) -> Result:
    """Call `read` on a folder or a repo."""
    root = Path(source).expanduser() / (options.subfolder or "")
    if root.is_dir():
        return read_between_saves(root, lambda: read(Folder(root)))
    return read(open_folder(source, options))


def open_folder(source: Source, options: HubOptions) -> Folder:
    path = Path(source).expanduser()
    if path.is_dir():
        if not (root := path / (options.subfolder or "")).is_dir():
            raise FileNotFoundError(f"No such folder: {root}")
        return Folder(root)
    if path.exists():
        raise NotADirectoryError(f"{source} is a file. Name the folder that holds the tokenizer.")
    missing = f"No such {'file' if path.suffix in _FILE_SUFFIXES else 'folder'}: {source}"
    if not isinstance(source, str) or not _REPO_ID.fullmatch(source) or path.suffix in _FILE_SUFFIXES:
        raise FileNotFoundError(missing)
    return _open_repo(source, options, missing)


def _open_repo(repo_id: str, options: HubOptions, missing: str) -> Folder:
    from huggingface_hub import constants, errors, model_info, snapshot_download

    reason = "it is not in the local cache, and local_files_only is set"
    if not options.local_files_only:
        try:
            timeout = constants.HF_HUB_ETAG_TIMEOUT
            info = model_info(repo_id, revision=options.revision, token=options.token, timeout=timeout)
            return Repo(repo_id, options, info.sha, [file.rfilename for file in info.siblings or []])
        except (errors.GatedRepoError, errors.RevisionNotFoundError):
            raise
        except Exception as error:  # The client's errors have no common class across its releases.
            status = http_status(error)
            reason = f"the Hub cannot be reached ({type(error).__name__}{f', status {status}' if status else ''})"
            if status in (401, 403, 404):
                reason = "the Hub has no such repo, or it is private and needs a token"
    try:
        # With no patterns, the client returns the cached snapshot whichever of the repo's files it holds.
        wanted = {key: value for key, value in options.given().items() if key != "subfolder"}
        snapshot = snapshot_download(repo_id, **wanted | {"local_files_only": True}, allow_patterns=[])
        if not options.force_download:
            return Folder(Path(snapshot, options.subfolder or ""))
    except (OSError, ValueError):
        pass
    raise FileNotFoundError(f"{missing}. As a Hub id, {reason}.")


def http_status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
