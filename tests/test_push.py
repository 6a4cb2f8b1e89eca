"""Publishing, with the real client against a loopback Hub."""

import json
import shutil
import sys
import threading

import pytest

import pragya_tok
from pragya_tok.adapt.growing import grown
from pragya_tok.hub.card import card
from tests.conftest import LOADING, bare_pythons, core_of, run_python, stored_folders
from tests.loopback_hub import TOKEN, RefusalError
from tests.material import ROOT, TEMPLATE, snapshot, write_json
from tests.models import tiny_llama

NAME = "me/model"


@pytest.fixture
def push(hub, saved):
    def run(source, *options, fails=False, env=None):
        folder = saved(source) if isinstance(source, str) else source
        done = run_python(
            ROOT / "scripts/push_to_hub.py", folder, NAME, *options, env=hub.env | (env or {}), fails=fails
        )
        assert "Traceback" not in done.stderr
        assert TOKEN not in done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_a_new_repo_is_private_and_gets_only_the_tokenizer_in_one_commit(hub, push, saved, tmp_path):
    shutil.copytree(saved("ranks"), folder := tmp_path / "folder")
    for name in (".env", "notes.txt", "README.md", "train.py", "pragya_secret_0123abcd.py"):
        (folder / name).write_text("private")
    assert "add     tokenizer_config.json" in push(folder, "--dry-run")
    assert (hub.repos, {method for method, *_ in hub.log}) == ({}, {"GET"})

    push(folder)
    repo, expected = hub.repos[NAME], snapshot(saved("ranks"))
    assert (repo.private, len(repo.commits)) == (True, 2)
    assert repo.files() == expected | {".gitattributes": b"", "README.md": repo.files()["README.md"]}
    assert b'from_pretrained("me/model", trust_remote_code=True)' in repo.files()["README.md"]
    assert b"Where the pragya-tok package is installed" in repo.files()["README.md"]
    assert "already has" in push(folder)
    assert len(repo.commits) == 2
    assert TOKEN.encode() not in b"".join(snapshot(tmp_path).values())


LOAD = """
import json, sys
from transformers import AutoTokenizer
for options in json.loads(sys.argv[1]):
    tok = AutoTokenizer.from_pretrained("me/model", trust_remote_code=True, **options)
    print(type(tok).__name__, tok.encode("hi"), bool(tok.chat_template))
"""


@pytest.mark.once
def test_it_loads_by_id_at_a_revision_from_a_subfolder_and_offline(hub, push, tmp_path):
    core_of("ranks").with_settings(chat_template=TEMPLATE, framing="none").save(tmp_path / "chat")
    push("ranks")
    push(tmp_path / "chat", "--subfolder", "chat")
    push("bytes", "--subfolder", "bytes")
    push(tmp_path / "chat", "--revision", "next", "--force")
    expected = ["PragyaTokenizer [12279, 3618] False", *["PragyaTokenizer [3618] True"] * 2]
    expected.append("PragyaTokenizer [1, 108, 109, 2] False")
    for number, python in enumerate(bare_pythons()):
        shared = {"token": TOKEN, "cache_dir": str(tmp_path / f"cache-{number}")}
        cases = [shared, shared | {"revision": "next"}, *(shared | {"subfolder": name} for name in ("chat", "bytes"))]
        env = hub.env | {"HF_TOKEN": "", "HF_MODULES_CACHE": str(tmp_path / f"modules-{number}")}
        env |= {"HF_HUB_CACHE": str(tmp_path / f"default-cache-{number}")}
        assert (
            run_python("-c", LOAD, json.dumps(cases), python=python, env=env, cwd=tmp_path).stdout.splitlines()
            == expected
        )
        hub.log.clear()
        offline = run_python(
            "-c", LOAD, json.dumps(cases), python=python, env=env | {"HF_HUB_OFFLINE": "1"}, cwd=tmp_path
        )
        assert (offline.stdout.splitlines(), hub.log) == (expected, [])
        assert not list((tmp_path / f"default-cache-{number}").rglob("*.py"))


def test_every_hub_argument_applies_to_every_file(hub, saved, tmp_path):
    files = {f"tok/{name}": data for name, data in snapshot(saved("ranks")).items()} | {"tok/chat_template.jinja": b"x"}
    hub.create(NAME, {}, private=True).commit("v1", files)
    code = f"""
import pathlib, pragya_tok, pytest
options = dict(revision="v1", subfolder="tok", cache_dir="cache")
for wrong in (dict(), dict(token={TOKEN!r}, local_files_only=True)):
    with pytest.raises(FileNotFoundError):
        pragya_tok.load("me/model", **options, **wrong)
assert pragya_tok.load("me/model", token={TOKEN!r}, **options).settings.chat_template == "x"
next(pathlib.Path("cache").rglob("chat_template.jinja")).write_text("stale")
assert pragya_tok.load("me/model", local_files_only=True, **options).settings.chat_template == "stale"
assert pragya_tok.load("me/model", token={TOKEN!r}, force_download=True, **options).settings.chat_template == "x"
"""
    run_python("-c", code, env=hub.env | {"HF_TOKEN": ""}, cwd=tmp_path)
    assert not (tmp_path / "hf-home/hub").exists()


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    tiny_llama(pragya_tok.to_transformers(core_of("ranks"))).save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return snapshot(folder) | {"README.md": b"my card", "vocab.json": b"{}"}


def test_weights_the_card_and_the_users_own_files_stay(hub, push, saved, model_files):
    own = {"chat_template.jinja": b"mine", "pragya_train_20260115.py": b""}
    repo = hub.create(NAME, model_files | own)
    assert "chat_template.jinja stays" in push("ranks")
    assert repo.files() == model_files | own | snapshot(saved("ranks"))
    assert all(span for _, path, span in hub.log if path.endswith(".safetensors"))


@pytest.mark.parametrize("prefix", ["", "tok/"])
def test_pushing_over_a_format_1_folder_removes_its_code(prefix, hub, push, tmp_path):
    def placed(files):
        code = {name: data for name, data in files.items() if name.endswith(".py")}
        return {prefix + name: data for name, data in files.items()} | code | {"README.md": b"mine"}

    repo = hub.create(NAME, placed(snapshot(stored_folders(1) / "word-bpe")))
    pragya_tok.load(stored_folders(1) / "word-bpe").save(tmp_path / "new")
    push(tmp_path / "new", *(["--subfolder", "tok"] if prefix else []))
    assert repo.files() == placed(snapshot(tmp_path / "new"))


def test_a_folder_with_no_code_replaces_one_with_code(hub, push, saved, tmp_path):
    repo = hub.create(NAME, snapshot(saved("ranks")))
    core_of("ranks").save(tmp_path / "plain", code=False)
    push(tmp_path / "plain")
    assert repo.files().keys() == {*snapshot(tmp_path / "plain"), "README.md"}
    assert b"trust_remote_code" not in repo.files()["README.md"]


@pytest.mark.once
def test_a_first_load_warns_of_two_files(hub, saved, tmp_path):
    hub.create(NAME, snapshot(saved("ranks")))
    for number, python in enumerate([sys.executable, *bare_pythons()]):
        caches = {name: str(tmp_path / f"{name}-{number}") for name in ("HF_HUB_CACHE", "HF_MODULES_CACHE")}
        hub.log.clear()
        done = run_python(
            "-c", LOADING + "print(tok.encode('hi'))", NAME, python=python, env=hub.env | caches, cwd=tmp_path
        )
        assert (done.stdout, done.stderr.count("malicious") <= 2, len(hub.log) < 25) == ("[12279, 3618]\n", True, True)


def test_a_stalled_hub_gives_way_to_the_cache(hub, saved, tmp_path):
    hub.create(NAME, snapshot(saved("bytes")) | {"model.safetensors": b"never downloaded"})
    code, env = f"import pragya_tok; print(len(pragya_tok.load({NAME!r})))", hub.env | {"HF_HUB_ETAG_TIMEOUT": "1"}
    assert run_python("-c", code, env=env).stdout == "260\n"
    answer = threading.Event()
    hub.before = lambda method, path: answer.wait()
    try:
        assert run_python("-c", code, env=env).stdout == "260\n"
    finally:
        answer.set()


def test_a_tokenizer_that_does_not_fit_the_repos_model_is_refused(hub, push, model_files, tmp_path):
    repo = hub.create(NAME, model_files)
    grown(core_of("ranks"), ["<new>"]).tokenizer.save(tmp_path / "larger")
    assert "covers 12,288 ids" in push(tmp_path / "larger", "--force", fails=True)
    write_json(tmp_path / "larger/tokenizer.json", {})
    assert "does not verify" in push(tmp_path / "larger", fails=True)
    assert repo.files() == model_files


def test_published_ids_change_only_by_force(hub, push, saved, tmp_path):
    repo = hub.create(NAME, snapshot(saved("ranks")))
    assert "--force" in push("bytes", fails=True)
    grown(core_of("ranks"), ["<new>"], [" Zorblax"]).tokenizer.save(tmp_path / "larger")
    push(tmp_path / "larger", "--create-pr")
    assert (repo.files(), b"<new>" in repo.files("refs/pr/1")["tokenizer.json"]) == (snapshot(saved("ranks")), True)
    push("bytes", "--force")
    assert repo.files().keys() == {*snapshot(saved("bytes")), "README.md"}


@pytest.mark.parametrize("fault", ["refused the token", "status 400", "another commit came first"])
def test_a_failure_is_clear_and_leaves_the_repo_as_it_was(fault, hub, push):
    repo = hub.create(NAME, {"README.md": b"mine"})

    def interfere(method, path):
        if fault == "status 400" and method == "PUT":
            raise RefusalError(400)
        if fault.startswith("another") and "/preupload/" in path:
            repo.commit("main", {"README.md": b"mine"})

    hub.before = interfere
    message = push("ranks", fails=True, env={"HF_TOKEN": "hf_wrong"} if "token" in fault else None)
    assert (fault in message, "Nothing was committed" in message, "Try again" in message) == (True, True, False)
    assert repo.files() == {"README.md": b"mine"}


def test_a_server_error_at_the_commit_leaves_the_repo_as_it_was(hub, push):
    repo = hub.create(NAME, {"README.md": b"mine"})

    def interfere(method, path):
        if "/commit/" in path:
            raise RefusalError(500)

    hub.before = interfere
    assert "status 500. Try again. Nothing was committed" in push("ranks", fails=True)
    assert repo.files() == {"README.md": b"mine"}


@pytest.mark.parametrize("options", [[], ["--create-pr"]])
def test_a_commit_that_the_server_made_before_it_failed_is_reported(options, hub, push, saved):
    repo = hub.create(NAME, {"README.md": b"mine"})
    hub.after_commit = 504
    assert "Pushed: " in push("bytes", *options)
    assert repo.files("refs/pr/1" if options else "main") == snapshot(saved("bytes")) | {"README.md": b"mine"}


def test_a_commit_that_cannot_be_checked_is_not_said_to_have_failed(hub, push):
    repo = hub.create(NAME, {"README.md": b"mine"})

    def go_down(method, path):
        if len(repo.commits) > 2:
            raise RefusalError(400)

    hub.before, hub.after_commit = go_down, 504
    message = push("bytes", fails=True)
    assert ("could not be checked" in message, "Nothing was committed" in message) == (True, False)


@pytest.mark.once
def test_the_tokenizer_pushes_itself_with_or_without_the_package(hub, saved, tmp_path):
    code = LOADING + "tok.push_to_hub(sys.argv[2])"
    for number, python in enumerate([sys.executable, *bare_pythons()]):
        run_python("-c", code, saved("bytes"), f"own{number}", python=python, env=hub.env, cwd=tmp_path)
        repo = hub.repos[f"me/own{number}"]
        assert (repo.private, len(repo.commits), "README.md" in repo.files()) == (True, 2, True)
        assert snapshot(saved("bytes")).items() <= repo.files().items()


def test_a_token_stays_text_in_the_card():
    text = card(grown(core_of("bytes"), ["<img src=x>|`\n# [a](b)"]).tokenizer, NAME, None, True).decode()
    assert "img" in text
    assert not any(markup in text for markup in ("<img", "[a](b)", "# [a", "|`"))


@pytest.mark.once
def test_a_model_goes_up_in_the_same_commit_only_when_asked_and_replaces_the_old_weights(hub, push, saved, tmp_path):
    shutil.copytree(saved("ranks"), folder := tmp_path / "folder")
    model = tiny_llama(pragya_tok.to_transformers(core_of("ranks")))
    model.save_pretrained(folder)
    for name in ("optimizer.pt", "training_args.bin", "train.py"):
        (folder / name).write_text("private")
    assert "stay behind" in push(folder, "--dry-run")
    push(folder, "--with-model")
    repo = hub.repos[NAME]
    assert (len(repo.commits), repo.files()["model.safetensors"]) == (2, (folder / "model.safetensors").read_bytes())

    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="500KB")
    assert "remove  model.safetensors\n" in push(folder, "--with-model")
    public = {name: data for name, data in snapshot(folder).items() if data != b"private"}
    assert repo.files() == public | {name: repo.files()[name] for name in (".gitattributes", "README.md")}
