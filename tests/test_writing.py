"""Writing a folder loses nothing: not a user's file, not under a kill, and not beside another writer."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import pragya_tok
from pragya_tok.runtime.folder.replacing import STAGED, UNFINISHED
from tests.conftest import bare_pythons, core_of, remote, run_python, standalone, stock, stored_folders
from tests.material import EXAMPLE, ROOT, TEMPLATE, TEXTS, snapshot, write_json
from tests.models import tiny_llama

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the kills are made in forks")


def visible(files):
    return {name: data for name, data in files.items() if not name.startswith(".")}


def killed_at_each_step(start, work, *arguments):
    """The folders that the killed runs leave, and the files that a whole run gives."""
    work.mkdir()
    run_python("-m", "tests.killing", start, work, *arguments, cwd=ROOT)
    killed = sorted((path for path in work.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))
    return killed, snapshot(work / "live")


def assert_old_or_new_or_refused(folder, old, new, cli):
    """Returns whether the folder is refused."""
    files = visible(snapshot(folder))
    assert files.keys() >= old.keys() & new.keys()
    if files in (old, new):
        return False
    assert "was interrupted" in cli("verify", folder, fails=True).out
    for load in (remote, stock):
        with pytest.raises((ValueError, OSError)):
            load(folder)
    shutil.copytree(folder, copy := folder.with_name(f"{folder.name}-loaded"))
    pragya_tok.load(copy)
    assert snapshot(copy) == new
    return True


@needs_fork
@pytest.mark.parametrize("before", ["nothing", "format 2", pytest.param("format 1", marks=pytest.mark.once)])
def test_a_save_killed_at_any_step_is_mended_by_the_same_command(before, cli, tmp_path):
    (start := tmp_path / "start").mkdir()
    (start / "notes.txt").write_text("mine")
    if before == "format 1":
        shutil.copytree(stored_folders(1) / "sentencepiece", start, dirs_exist_ok=True)
    elif before == "format 2":
        core_of("sentencepiece").with_settings(chat_template=TEMPLATE).save(start)
    force = [] if before == "nothing" else ["--force"]
    killed, new = killed_at_each_step(start, tmp_path / "work", "convert", "byte", tmp_path / "work/live", *force)
    assert sum(assert_old_or_new_or_refused(folder, snapshot(start), new, cli) for folder in killed) >= 5
    for folder in killed:
        is_done = visible(snapshot(folder)) == new
        cli("convert", "byte", folder, *force, fails=is_done and not force)
        assert snapshot(folder) == new


@needs_fork
@pytest.mark.once
def test_an_extend_in_place_killed_at_any_step_keeps_the_weights_and_extends_once(cli, tmp_path):
    core_of("bytes").save(start := tmp_path / "start")
    tiny_llama(remote(start), tie_word_embeddings=False).save_pretrained(start, max_shard_size="20KB")
    options, live = ["--special", "<tool>", "--token", " Zorblax", "--force"], tmp_path / "work/live"
    killed, new = killed_at_each_step(start, tmp_path / "work", "extend", live, live, *options)
    assert json.loads(new["config.json"])["vocab_size"] == 268
    assert sum(assert_old_or_new_or_refused(folder, snapshot(start), new, cli) for folder in killed) >= 8
    for folder in [*killed, live]:
        cli("extend", folder, folder, *options)
        assert snapshot(folder) == new


@pytest.mark.parametrize("failing", [1, 2, 4, 7])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_one_whole_tokenizer(failing, error, saved, tmp_path, monkeypatch):
    shutil.copytree(saved("bytes"), tmp_path, dirs_exist_ok=True)
    moves, replace = iter(range(1, 99)), type(tmp_path).replace

    def flaky(source, target):
        if next(moves) == failing:
            raise error
        replace(source, target)

    monkeypatch.setattr(type(tmp_path), "replace", flaky)
    with pytest.raises(error):
        core_of("ranks").save(tmp_path)
    assert snapshot(tmp_path) == snapshot(saved("bytes" if failing == 1 else "ranks"))


WRITER = """
import sys, pragya_tok
toks = [pragya_tok.load(source) for source in sys.argv[2:]]
known = [(tok.encode("the end"), tok.settings) for tok in toks]
print(flush=True), input()
for turn in range(40):
    toks[turn % 2].save(sys.argv[1])
    found = pragya_tok.load(sys.argv[1])
    assert (found.encode("the end"), found.settings) in known
"""
BARE_WRITER = """
import sys, transformers
toks = [transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=True) for source in sys.argv[2:]]
print(flush=True), input()
for turn in range(80):
    toks[turn % 2].save_pretrained(sys.argv[1])
"""


@pytest.mark.once
def test_processes_that_save_to_one_folder_take_turns_and_never_read_a_mixture(saved, tmp_path):
    sources, out = [saved("bytes"), saved("word-bpe")], tmp_path / "out"
    commands = [
        [sys.executable, "-c", WRITER, out, *sources],
        [sys.executable, "-c", WRITER, out, *sources[::-1]],
        [bare_pythons()[0], "-c", BARE_WRITER, out, *sources],
    ]
    writers = [subprocess.Popen(each, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) for each in commands]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n"), writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert snapshot(out) in list(map(snapshot, sources))


@pytest.mark.parametrize("load", [remote, standalone])
def test_only_files_that_the_last_save_wrote_are_removed(load, saved, tmp_path, caplog):
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(tmp_path)
    own = {
        "pragya_train_20260115.py": b"mine",
        "pragya_tokenizer_0123abcd.py": b"mine",
        "word_bpe.json": b"{}",
        "chat_template.jinja": b"{{ 'edited' }}",
    }
    for name, data in own.items():
        (tmp_path / name).write_bytes(data)
    load(saved("bytes")).save_pretrained(tmp_path)
    assert snapshot(tmp_path) == snapshot(saved("bytes")) | own
    assert "chat_template.jinja stays" in caplog.text


def test_a_template_that_the_last_save_wrote_goes_with_its_tokenizer(saved, tmp_path):
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(tmp_path)
    core_of("ranks").save(tmp_path)
    assert snapshot(tmp_path) == snapshot(saved("ranks"))


def test_someone_elses_tokenizer_json_is_neither_removed_nor_left_to_be_loaded(tmp_path):
    source = write_json(tmp_path / "odd.json", json.loads(EXAMPLE.read_bytes()) | {"pat_str": r"\b\w+|\W"})
    write_json(tmp_path / "tokenizer.json", {"mine": True})
    before = snapshot(tmp_path)
    with pytest.raises(FileExistsError, match="move this one away"):
        pragya_tok.load(source).save(tmp_path)
    assert snapshot(tmp_path) == before


def test_saving_over_a_format_1_folder_removes_its_code_and_keeps_its_ids(kind, cli, tmp_path):
    shutil.copytree(stored_folders(1) / kind, folder := tmp_path / "model")
    (folder / "pragya_train_20260115.py").write_text("mine")
    before = pragya_tok.load(folder)
    cli("convert", folder, folder, "--force")
    before.save(tmp_path / "fresh")
    assert snapshot(folder) == snapshot(tmp_path / "fresh") | {"pragya_train_20260115.py": b"mine"}
    assert standalone(folder)(TEXTS)["input_ids"] == list(map(before.encode, TEXTS))


def test_a_list_of_unfinished_steps_cannot_reach_outside_its_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "precious").write_text("mine")
    steps = {"names": ["tokenizer_config.json"], "stale": ["../precious"]}
    (folder / "tokenizer_config.json").write_bytes(UNFINISHED + json.dumps(steps).encode())
    (folder / f"{STAGED}0").write_text("{}")
    with pytest.raises(ValueError, match="leads out of"):
        pragya_tok.load(folder)
    assert (tmp_path / "precious").exists()
