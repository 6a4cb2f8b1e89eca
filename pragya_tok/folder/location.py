"""Where a tokenizer's files are: a folder, or a repo on the Hub."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pragya_tok.engines.validation import MAX_FILE_BYTES, parse_json
from pragya_tok.folder.names import CONFIG, EXPORT, MODEL_CONFIG, TEMPLATE_FOLDER, VOCABULARIES

Source = str | os.PathLike[str]

_REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".pkl", ".pickle", ".txt")


@dataclass(frozen=True)
class HubOptions:
    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = None
    cache_dir: Source | None = None
    local_files_only: bool = False
    force_download: bool = False

    def __repr__(self) -> str:
        return f"HubOptions(revision={self.revision!r}, subfolder={self.subfolder!r})"

    def given(self) -> dict[str, Any]:
        """Those that are set, for `from_pretrained`."""
        return {key: value for key, value in vars(self).items() if value}

    def for_download(self) -> dict[str, Any]:
        return vars(self) | {"subfolder": self.subfolder or None}


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        data = b"" if too_large else file.read()
    if too_large:
        raise ValueError(f"Cannot load {path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    if data.startswith(b"version https://git-lfs"):
        raise ValueError(f"Cannot load {path}: it is a Git LFS pointer, not the file. Run git lfs pull.")
    return data


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.label = str(root)
        inside = [*root.iterdir(), *root.glob(f"{TEMPLATE_FOLDER}/*")]
        self.names = sorted(path.relative_to(root).as_posix() for path in inside if path.is_file())

    def path(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str) -> bytes:
        return read_file(self.path(name))

    def read_json(self, name: str) -> dict[str, Any]:
        """An empty object if there is no such file."""
        data = self.read(name) if name in self.names else b"{}"
        try:
            return parse_json(data)
        except ValueError as error:
            raise ValueError(f"Cannot load {self.label}/{name}: {error}.") from None


class Repo(Folder):
    """One commit of a repo; files are downloaded as they are read."""

    def __init__(self, repo_id: str, options: HubOptions, info: Any) -> None:
        self.repo_id, self.options, self.commit = repo_id, options, info.sha
        self.prefix = f"{options.subfolder.strip('/')}/" if options.subfolder else ""
        self.label = f"{repo_id}/{self.prefix}".rstrip("/")
        files = (sibling.rfilename for sibling in info.siblings or [])
        inside = (name.removeprefix(self.prefix) for name in files if name.startswith(self.prefix))
        self.names = sorted(name for name in inside if "/" not in name.removeprefix(f"{TEMPLATE_FOLDER}/"))

    def path(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        # By revision, not by commit, or the cache would not learn which commit the revision is for offline use.
        path = Path(hf_hub_download(self.repo_id, name, **self.options.for_download()))
        if self.commit not in path.parts:
            pinned = self.options.for_download() | {"revision": self.commit}
            path = Path(hf_hub_download(self.repo_id, name, **pinned))
        return path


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
    from huggingface_hub import HfApi
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    reason = "it is not in the local cache, and local_files_only is set"
    if not options.local_files_only:
        try:
            return Repo(repo_id, options, HfApi().model_info(repo_id, revision=options.revision, token=options.token))
        except (GatedRepoError, RevisionNotFoundError):
            raise
        except Exception as error:  # The client's errors have no common class across its releases.
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = f"the Hub cannot be reached ({type(error).__name__}{f', status {status}' if status else ''})"
            if status in (401, 403, 404):
                reason = "the Hub has no such repo, or it is private and needs a token"
    if not options.force_download and (cached := _cached_snapshot(repo_id, options)):
        return Folder(cached)
    raise FileNotFoundError(f"{missing}. As a Hub id, {reason}.")


def _cached_snapshot(repo_id: str, options: HubOptions) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cache = None if options.cache_dir is None else os.fspath(options.cache_dir)
    revision = getattr(options.revision, "resolved", options.revision)
    for name in (CONFIG, EXPORT, MODEL_CONFIG, *VOCABULARIES):
        in_repo = f"{options.subfolder.strip('/')}/{name}" if options.subfolder else name
        if isinstance(path := try_to_load_from_cache(repo_id, in_repo, cache, revision), str):
            return Path(path).parent
    return None
