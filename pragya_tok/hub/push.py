"""`pragya-tok push`: verify a folder, then upload its tokenizer, and its model if asked, in one commit."""

import hashlib
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.hf_api import RepoSibling
from huggingface_hub.utils import validate_repo_id

from pragya_tok.api.loading import load_folder
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.formats.search import NoVocabularyError
from pragya_tok.hub.card import card
from pragya_tok.hub.checks import require_sound
from pragya_tok.hub.errors import cause_of, hub_errors
from pragya_tok.hub.model_checks import model_checks
from pragya_tok.hub.model_files import model_files, replaced_weights
from pragya_tok.hub.published_ids import changed_ids
from pragya_tok.hub.verify import Inspection
from pragya_tok.runtime.folder import names
from pragya_tok.runtime.folder.contents import Files
from pragya_tok.runtime.folder.location import Folder, HubOptions, Repo, Source
from pragya_tok.runtime.folder.manifest import stale_files, written_files

CARD = "README.md"
# A model's files are too large to hold in memory.
Uploads = Mapping[str, bytes | Path]


@dataclass(frozen=True)
class Push:
    repo_id: str
    is_new_repo: bool
    is_private: bool
    added: list[str]
    replaced: list[str]
    removed: list[str]
    left_behind: list[str]  # the files of a model that is in the folder
    commit: CommitInfo | None = None


@dataclass(frozen=True)
class _Commit:
    """The change to make on one branch."""

    api: HfApi
    repo_id: str
    revision: str | None
    files: Uploads
    removed: list[str]
    message: str
    description: str | None
    create_pr: bool

    def make(self, parent: str) -> CommitInfo:
        operations = [CommitOperationAdd(name, data) for name, data in self.files.items()]
        operations += [CommitOperationDelete(name, False) for name in self.removed]
        options = {"revision": self.revision, "create_pr": self.create_pr, "parent_commit": parent}
        try:
            return self.api.create_commit(
                self.repo_id, operations, commit_message=self.message, commit_description=self.description, **options
            )
        except Exception as error:  # A server may make the commit and then fail to answer, so look before saying.
            failure = f"Cannot push to {self.repo_id}: {cause_of(error)}."
        try:
            commit = self._find()
        except Exception:
            raise OSError(f"{failure} Whether the commit was made could not be checked; --dry-run will tell.") from None
        if commit is None:
            raise OSError(f"{failure} Nothing was committed.")
        return commit

    def _find(self) -> CommitInfo | None:
        """The commit, if the branch or an open pull request holds this change."""
        url = f"{self.api.endpoint}/{self.repo_id}"
        places: dict[str | None, str | None] = {self.revision: None}
        if self.create_pr:
            requests = self.api.get_repo_discussions(
                self.repo_id, discussion_type="pull_request", discussion_status="open"
            )
            places = {
                request.git_reference: f"{url}/discussions/{request.num}"
                for request in requests
                if request.title == self.message
            }
        for revision, pr_url in places.items():
            info = self.api.model_info(self.repo_id, revision=revision, files_metadata=True)
            there = _files_of(info)
            if not _changed(self.files, there) and there.keys().isdisjoint(self.removed):
                described = {"commit_message": self.message, "commit_description": self.description or ""}
                return CommitInfo(commit_url=f"{url}/commit/{info.sha}", oid=info.sha, pr_url=pr_url, **described)
        return None


def push(
    folder: Source,
    repo_id: str,
    *,
    with_model: bool = False,
    public: bool = False,
    revision: str | None = None,
    subfolder: str | None = None,
    create_pr: bool = False,
    force: bool = False,
    dry_run: bool = False,
    token: str | bool | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
) -> Push:
    validate_repo_id(repo_id)
    if subfolder and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", subfolder):
        raise ValueError(f"{subfolder!r} cannot be a subfolder. Use letters, digits, '_', '-' and '/'.")
    local = Inspection(Path(folder), HubOptions())
    if names.MANIFEST not in local.folder.names:
        raise ValueError(f"pragya-tok did not write {folder}. Run pragya-tok convert on it, and push the result.")
    require_sound(f"Nothing was pushed, as {folder} does not verify", local.checks())
    own, model = _tokenizer_files(local.folder), model_files(local.folder)
    if with_model and not model:
        raise ValueError(f"Nothing was pushed: {folder} holds no model's weights. Leave --with-model out.")
    inside: Uploads = {**model, **own} if with_model else own
    prefix = f"{subfolder}/" if subfolder else ""
    # transformers looks for code at the root of a repo alone.
    files = {prefix + name: data for name, data in inside.items()} | _code_among(inside)

    api = HfApi(token=token)
    with hub_errors(repo_id):
        repo_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
        info, has_revision = _state(api, repo_id, revision)
        there, removed = _files_of(info) if info else {}, []
        if CARD not in there:
            files[CARD] = card(local.tok, repo_id, subfolder, names.EXPORT in own, bool(_code_among(own)))
        changed = _changed(files, there)
        if info:
            remote = Repo(repo_id, HubOptions(info.sha, subfolder, token), info.sha, there)
            if not with_model:
                refusal = f"Nothing was pushed, as the tokenizer does not verify against {repo_id}"
                require_sound(refusal, model_checks(local.tok, remote))
            if not force:
                _require_same_ids(remote, local.tok)
            removed = _stale(remote, own, changed, there)
            removed += [prefix + name for name in replaced_weights(remote, model)] if with_model else []
    added, replaced = sorted(changed.keys() - there.keys()), sorted(changed.keys() & there.keys())
    result = Push(
        repo_id,
        not info,
        info.private if info else not public,
        added,
        replaced,
        removed,
        [] if with_model else list(model),
    )
    if dry_run or (has_revision and not changed and not removed):
        return result

    with hub_errors(repo_id):
        if not info:
            api.create_repo(repo_id, private=not public)
            info, has_revision = _state(api, repo_id, revision)
            assert info
        if not has_revision:
            api.create_branch(repo_id, branch=revision, revision=info.sha)
    message = commit_message or ("Upload model and tokenizer" if with_model else "Upload tokenizer")
    commit = _Commit(api, repo_id, revision, changed, removed, message, commit_description, create_pr)
    return replace(result, commit=commit.make(info.sha))


def _state(api: HfApi, repo_id: str, revision: str | None) -> tuple[ModelInfo | None, bool]:
    """The repo at the revision, or at its main branch if that revision is yet to be made; and whether it exists."""
    try:
        return api.model_info(repo_id, revision=revision, files_metadata=True), True
    except RevisionNotFoundError:
        return api.model_info(repo_id, files_metadata=True), False
    except RepositoryNotFoundError:
        return None, False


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


def _tokenizer_files(folder: Folder) -> Files:
    """What the last save wrote, and any chat template that has been put beside it since."""
    wanted = {names.CONFIG, names.MANIFEST, *written_files(folder), *filter(names.template_key, folder.names)}
    return {name: folder.read(name) for name in sorted(wanted)}


def _code_among(files: Uploads) -> dict[str, bytes | Path]:
    return {name: data for name, data in files.items() if name.endswith(".py")}


def _stale(remote: Repo, own: Files, changed: Uploads, there: dict[str, RepoSibling]) -> list[str]:
    """The files to remove, by their place in the repo. Code at its root stays if another tokenizer may use it."""
    stale = stale_files(remote, own)
    manifests = [name for name in there if name.rpartition("/")[2] == names.MANIFEST]
    others = [name for name in manifests if name != remote.prefix + names.MANIFEST]
    if others and there.keys() & _code_among(changed):
        raise ValueError(
            f"Nothing was pushed: {remote.repo_id} has another tokenizer ({others[0]}) whose code, at the repo's root, "
            "this would replace. Write the folder again first: pragya-tok convert FOLDER FOLDER --force."
        )
    at_root = {name for name in stale if name.endswith(".py") and name in there}
    inside = {remote.prefix + name for name in stale}
    return sorted(inside - at_root if others else inside | at_root)


def _files_of(info: ModelInfo) -> dict[str, RepoSibling]:
    return {sibling.rfilename: sibling for sibling in info.siblings or []}


def _changed(files: Uploads, there: dict[str, RepoSibling]) -> Uploads:
    return {name: data for name, data in files.items() if name not in there or not _is_same(there[name], data)}


def _is_same(sibling: RepoSibling, data: bytes | Path) -> bool:
    size = data.stat().st_size if isinstance(data, Path) else len(data)
    digest = hashlib.sha256() if sibling.lfs else hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest() == (sibling.lfs.sha256 if sibling.lfs else sibling.blob_id)
