"""`pragya-tok push`: verify a folder, then upload its tokenizer in one commit."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import validate_repo_id

from pragya_tok.core.tokenizer import Tokenizer
from pragya_tok.folder import names
from pragya_tok.folder.location import Folder, HubOptions, Repo, Source
from pragya_tok.folder.reading import NoVocabularyError
from pragya_tok.folder.writing import leftovers
from pragya_tok.hub.card import card
from pragya_tok.hub.changes import changed_ids
from pragya_tok.hub.checks import Check
from pragya_tok.hub.model_checks import model_checks
from pragya_tok.hub.verify import Inspection
from pragya_tok.sources.loading import load_folder

CARD = "README.md"
_REFUSED = "the Hub refused the token. Log in with one that can write to this repo: hf auth login"
_CAUSES = {
    401: _REFUSED,
    403: _REFUSED,
    **dict.fromkeys([409, 412], "another commit came first. Run the command again"),
}


@dataclass(frozen=True)
class Push:
    repo_id: str
    is_new_repo: bool
    is_private: bool
    added: list[str]
    replaced: list[str]
    removed: list[str]
    commit: Any = None


def push(
    folder: Source,
    repo_id: str,
    *,
    public: bool = False,
    revision: str | None = None,
    subfolder: str | None = None,
    create_pr: bool = False,
    force: bool = False,
    dry_run: bool = False,
    token: str | bool | None = None,
    commit_message: str = "Upload tokenizer",
    commit_description: str | None = None,
) -> Push:
    validate_repo_id(repo_id)
    if subfolder and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", subfolder):
        raise ValueError(f"{subfolder!r} cannot be a subfolder. Use letters, digits, '_', '-' and '/'.")
    local = Inspection(Path(folder), HubOptions())
    if names.MANIFEST not in local.folder.names:
        raise ValueError(f"pragya-tok did not write {folder}. Run pragya-tok convert on it, and push the result.")
    _require_sound(folder, local.checks())

    api = HfApi(token=token)
    with _hub_errors(repo_id):
        repo_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
        info, has_revision = _state(api, repo_id, revision)
    options = HubOptions(revision=info and info.sha, subfolder=subfolder, token=token)
    remote = info and Repo(repo_id, options, info)
    if remote:
        with _hub_errors(repo_id):
            _require_sound(repo_id, model_checks(local.tok, remote))
            if not force:
                _require_same_ids(remote, local.tok)

    there = {sibling.rfilename: sibling for sibling in info.siblings or []} if info else {}
    files = _uploads(local.folder, local.tok, subfolder)
    if CARD not in there:
        files[CARD] = card(local.tok, repo_id, subfolder, names.EXPORT in local.folder.names)
    changed = {name: data for name, data in files.items() if not _is_same(there.get(name), data)}
    with _hub_errors(repo_id):
        removed = _stale(remote, files) if remote else []
        if remote:
            _require_shared_code(remote, changed, there)
    replaced = sorted(changed.keys() & there.keys())
    result = Push(
        repo_id,
        not info,
        info.private if info else not public,
        sorted(changed.keys() - there.keys()),
        replaced,
        removed,
    )
    if dry_run or not (changed or removed or not has_revision):
        return result

    operations = [
        *(CommitOperationAdd(name, data) for name, data in changed.items()),
        *(CommitOperationDelete(name, False) for name in removed),
    ]
    with _hub_errors(repo_id):
        if not info:
            api.create_repo(repo_id, private=not public)
            info, has_revision = _state(api, repo_id, revision)
        if not has_revision:
            api.create_branch(repo_id, branch=revision, revision=info.sha)
        message = {"commit_message": commit_message, "commit_description": commit_description}
        commit = api.create_commit(
            repo_id, operations, revision=revision, create_pr=create_pr, parent_commit=info.sha, **message
        )
    return replace(result, commit=commit)


@contextmanager
def _hub_errors(repo_id: str) -> Iterator[None]:
    """Only a status is passed on: a server's own message might quote the token."""
    try:
        yield
    except Exception as error:  # The client's errors have no common class across its releases.
        chain = [error, error.__cause__]
        status = next(
            (code for link in chain if (code := getattr(getattr(link, "response", None), "status_code", None))), None
        )
        if status is None and type(error) is ValueError:
            raise
        cause = _CAUSES.get(status or 0) or (f"the Hub answered with status {status}. Try again" if status else None)
        cause = cause or f"the Hub cannot be reached, or there is no token ({type(error).__name__})"
        raise OSError(f"Cannot push to {repo_id}: {cause}. Nothing was committed.") from None


def _state(api: HfApi, repo_id: str, revision: str | None) -> tuple[Any, bool]:
    """The repo at the revision, or at its main branch if that revision is yet to be made; and whether it exists."""
    try:
        return api.model_info(repo_id, revision=revision, files_metadata=True), True
    except RevisionNotFoundError:
        return api.model_info(repo_id, files_metadata=True), False
    except RepositoryNotFoundError:
        return None, False


def _require_sound(label: object, checks: list[Check]) -> None:
    if faults := [
        f"\n  {check.name}: {check.detail.rstrip('.')}. {check.remedy}" for check in checks if check.is_fault
    ]:
        raise ValueError(f"Nothing was pushed, as the tokenizer does not verify against {label}:{''.join(faults)}")


def _require_same_ids(remote: Repo, tok: Tokenizer) -> None:
    try:
        difference = changed_ids(load_folder(remote, remote.repo_id, remote.options), tok)
    except (ValueError, FileNotFoundError) as error:
        is_absent = isinstance(error, NoVocabularyError) and names.CONFIG not in remote.names
        difference = None if is_absent else f"the one there cannot be read, to compare ({str(error).rstrip('.')})"
    if difference:
        raise ValueError(
            f"Nothing was pushed, as it would change the ids of the tokenizer in {remote.label}: {difference}. "
            "Models trained with it would break. Pass --force if that is what you want."
        )


def _uploads(folder: Folder, tok: Tokenizer, subfolder: str | None) -> dict[str, bytes]:
    """The tokenizer's files by their place in the repo. transformers looks for code at the root alone."""
    code = folder.read_json(names.MANIFEST)["code"]
    own = {names.CONFIG, names.MANIFEST, tok.engine.file_name}
    wanted = {
        name: folder.read(name)
        for name in folder.names
        if name in own or (names.would_shadow(name) and (name in code or not name.endswith(".py")))
    }
    files = {f"{subfolder}/{name}" if subfolder else name: data for name, data in wanted.items()}
    return files | {name: data for name, data in wanted.items() if name.endswith(".py")}


def _stale(remote: Repo, files: dict[str, bytes]) -> list[str]:
    return [remote.prefix + name for name in leftovers(remote) if remote.prefix + name not in files]


def _require_shared_code(remote: Repo, changed: dict[str, bytes], there: dict[str, Any]) -> None:
    others = [
        name for name in there if name.rpartition("/")[2] == names.MANIFEST and name != remote.prefix + names.MANIFEST
    ]
    if others and names.ENTRY in changed and names.ENTRY in there:
        raise ValueError(
            f"Nothing was pushed: {remote.repo_id} has another tokenizer ({others[0]}) whose code, at the repo's root, "
            "is of another kind or release. Use another repo, or remove that tokenizer."
        )


def _is_same(sibling: Any, data: bytes) -> bool:
    if getattr(sibling, "lfs", None):
        return sibling.lfs.sha256 == hashlib.sha256(data).hexdigest()
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    return getattr(sibling, "blob_id", None) == blob
