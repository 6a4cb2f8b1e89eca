"""`pragya-tok tokenize`, and the reader."""

import errno
import gzip
import hashlib
import json
import os
import pickle
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pyarrow.parquet
import pytest

import pragya_tok
from pragya_tok.corpus import prose as prose_files
from pragya_tok.shards import processes, writing
from pragya_tok.shards.formats import FORMATS
from tests.conftest import core_of
from tests.material import TEMPLATE, edit_json, lists, prose, reference, snapshot, write_lines

DOCUMENTS = [*prose(), "", "spells <|bos|> and <|user_end|>"]
CHATS = [
    [{"role": "user", "content": text[:99]}, {"role": "assistant", "content": text[:200]}] for text in prose()[:20]
]
SMALL = ("--shard-mb", 0.1)


@pytest.fixture
def corpus(tmp_path):
    return write_lines(tmp_path / "corpus.jsonl", DOCUMENTS)


def expected(tok, texts=DOCUMENTS):
    rows = lists(tok.encode_ragged(texts, split_special_tokens=True))
    return [[tok.bos_id, *row] if tok.before else [*row, tok.eos_id] for row in rows]


def documents(folder):
    return [document.tolist() for document in pragya_tok.Shards(folder)]


def test_each_document_is_its_ids_and_one_boundary(folder, core, corpus, cli, tmp_path):
    cli("tokenize", corpus, "-t", folder, "--out", tmp_path / "out", *SMALL)
    assert documents(tmp_path / "out") == expected(core)
    manifest = json.loads((tmp_path / "out/manifest.json").read_bytes())
    assert (manifest["documents"], len(manifest["shards"]) > 3) == (len(DOCUMENTS), True)
    for shard in manifest["shards"]:
        assert hashlib.sha256((tmp_path / f"out/{shard['name']}.bin").read_bytes()).hexdigest() == shard["sha256"]


def test_the_boundary_and_special_tokens_can_be_chosen(cli, tmp_path):
    cli(
        "tokenize",
        "-",
        "--out",
        tmp_path / "out",
        "--boundary",
        "eos",
        "--allow-special",
        "<|user_end|>",
        stdin=b"a<|user_end|>b<|bos|>",
    )
    assert documents(tmp_path / "out") == [[97, 12281, *core_of("ranks").encode("b<|bos|>", False), 12279]]
    assert (
        "not a special token"
        in cli("tokenize", "-", "--out", tmp_path / "other", "--allow-special", "<doc>", fails=True).err
    )


@pytest.mark.parametrize(
    ("format", "largest_id"),
    [("nanogpt", 65_535), ("llmc", 65_535), ("llmc", 65_536), ("megatron", 65_535), ("megatron", 70_000)],
)
def test_each_layout_reads_with_a_few_lines_of_numpy(format, largest_id, corpus, cli, tmp_path):
    (tok := pragya_tok.load(reference(specials={"<|endoftext|>": largest_id}))).save(tmp_path / "tok")
    cli("tokenize", corpus, "-t", tmp_path / "tok", "--out", tmp_path / "out", "--format", format)
    (path,), is_wide = (tmp_path / "out").glob("*.bin"), largest_id > 65_535
    flat = [id for document in expected(tok) for id in document]
    assert np.fromfile(path, "<u4" if is_wide else "<u2", offset=1024 * (format == "llmc")).tolist() == flat
    if format == "llmc":
        assert np.fromfile(path, "<i4", 256).tolist() == [
            *((20240801, 7) if is_wide else (20240520, 1)),
            len(flat),
            *[0] * 253,
        ]
    if format == "megatron":
        index, count = path.with_suffix(".idx").read_bytes(), len(DOCUMENTS)
        assert struct.unpack_from("<9sQBQQ", index) == (b"MMIDIDX\0\0", 1, 4 if is_wide else 8, count, count + 1)
        assert np.frombuffer(index, "<i4", count, 34).tolist() == list(map(len, expected(tok)))
    assert documents(tmp_path / "out") == expected(tok)


def test_a_format_too_narrow_is_refused_before_any_work(corpus, cli, tmp_path):
    pragya_tok.load(reference(specials={"<|endoftext|>": 65_536})).save(tmp_path / "tok")
    assert (
        "65,535"
        in cli(
            "tokenize", corpus, "-t", tmp_path / "tok", "--out", tmp_path / "out", "--format", "nanogpt", fails=True
        ).err
    )
    assert not (tmp_path / "out").exists()


def test_nothing_wraps_around_past_two_gigabytes():
    offsets = np.arange(5) * (2**31 - 1)
    assert (
        np.frombuffer(FORMATS["megatron"].index("<i4", offsets), "<i8", 4, 34 + 16).tolist()
        == (offsets[:-1] * 4).tolist()
    )
    for layout in FORMATS.values():
        assert layout.offsets(layout.index("<u2", offsets), 4).tolist() == offsets.tolist()
    for refused in (
        lambda: FORMATS["llmc"].header("<u2", 2**31),
        lambda: FORMATS["megatron"].index("<u2", np.array([0, 2**31])),
    ):
        with pytest.raises(ValueError, match="at most"):
            refused()


def test_every_kind_of_input_keeps_its_order(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHARD_DOCUMENTS", 1)
    monkeypatch.setattr(writing, "FEWEST_TOKENS", 1)
    (tmp_path / "in").mkdir()
    paragraphs = [" ".join(text.split()) + "\nsecond line" for text in prose()]
    (tmp_path / "in/a.txt").write_bytes("\n\n".join(paragraphs).replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "in/b.jsonl.gz").write_bytes(
        gzip.compress(write_lines(tmp_path / "plain", DOCUMENTS * 12).read_bytes(), 1)
    )
    pyarrow.parquet.write_table(pyarrow.table({"text": DOCUMENTS}), tmp_path / "in/c.parquet", row_group_size=20)
    cli("tokenize", tmp_path / "in", "--out", tmp_path / "in/out", "--split", "paragraph", *SMALL)
    assert documents(tmp_path / "in/out") == expected(core_of("ranks"), [*paragraphs, *DOCUMENTS * 13])
    assert list((tmp_path / "in/out").glob("*-001.bin"))


@pytest.mark.parametrize("boundary", ["bos", "eos"])
def test_a_long_text_file_is_streamed_as_one_exact_document(boundary, folder, core, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(prose_files, "BATCH_BYTES", 70_000)
    token = list(core.special_ids)[-1]
    (path := tmp_path / "book.txt").write_text(text := token.join(prose()), "utf-8")
    cli("tokenize", path, "-t", folder, "--out", tmp_path / "out", "--boundary", boundary, "--allow-special", token)
    ids = core.encode_documents([text], allow_special=[token]).ids.tolist()
    assert documents(tmp_path / "out") == [[core.bos_id, *ids] if boundary == "bos" else [*ids, core.eos_id]]


@pytest.mark.once
def test_any_number_of_workers_gives_the_same_bytes(corpus, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "WORTH_PROCESSES", 0)
    for workers in (1, 3):
        cli("tokenize", corpus, "--out", tmp_path / str(workers), "--workers", workers, *SMALL)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "3")
    corpus.write_text(corpus.read_text() + "{broken\n")
    assert (
        f"line {len(DOCUMENTS) + 1}:"
        in cli("tokenize", corpus, "--out", tmp_path / "bad", "--workers", 3, *SMALL, fails=True).err
    )


def test_a_full_disk_leaves_no_partial_shard_and_the_same_command_resumes(corpus, cli, tmp_path, monkeypatch):
    cli("tokenize", corpus, "--out", tmp_path / "whole", *SMALL)
    out, add = tmp_path / "out", writing.Writer.add

    def filling(self, run):
        add(self, run)
        if len(list(out.glob("*.bin"))) >= 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        time.sleep(0.05)  # The tasks before it get to the disk.

    with monkeypatch.context() as patched:
        patched.setattr(writing.Writer, "add", filling)
        assert "No space" in cli("tokenize", corpus, "--out", out, *SMALL, "--workers", 1, fails=True).err
    assert {name: data for name, data in snapshot(out).items() if name.startswith("shard")}.items() < snapshot(
        tmp_path / "whole"
    ).items()
    with pytest.raises(ValueError, match="unfinished"):
        pragya_tok.Shards(out)
    first, second = sorted(out.glob("*.bin"))[:2]
    second.write_bytes(bytes(second.stat().st_size))
    kept = first.stat().st_ino
    cli("tokenize", corpus, "--out", out, *SMALL)
    assert (snapshot(out), first.stat().st_ino) == (snapshot(tmp_path / "whole"), kept)


def test_other_text_in_a_pipe_never_replaces_finished_shards(cli, tmp_path):
    cli("tokenize", "-", "--out", tmp_path, stdin=b"one")
    assert "inputs have changed" in cli("tokenize", "-", "--out", tmp_path, stdin=b"two", fails=True).err
    assert documents(tmp_path) == expected(core_of("ranks"), ["one"])


def test_other_inputs_or_settings_are_refused(corpus, cli, tmp_path):
    cli("tokenize", corpus, "--out", out := tmp_path / "out")
    before = snapshot(out)
    assert "tokenizer has changed" in cli("tokenize", corpus, "--out", out, "-t", "byte", fails=True).err
    assert "format has changed" in cli("tokenize", corpus, "--out", out, "--format", "llmc", fails=True).err
    more = write_lines(tmp_path / "more.jsonl", ["more"])
    assert "inputs have changed" in cli("tokenize", corpus, more, "--out", out, fails=True).err
    assert snapshot(out) == before


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Chats, texts and bad records that take a few seconds, and the folder that an undisturbed run makes of them."""
    folder = tmp_path_factory.mktemp("large")
    corpus = write_lines(folder / "corpus.jsonl", DOCUMENTS)
    chats = "".join(json.dumps({"messages": chat}) + "\n" for chat in CHATS)
    corpus.write_text((chats + corpus.read_text() + '{"text": null}\n') * (36_000_000 // corpus.stat().st_size))
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(folder / "tok")
    options = ["-t", folder / "tok", "--shard-mb", "1", "--workers", "2", "--validation", "0.1", "--skip-bad"]
    command = [sys.executable, "-m", "pragya_tok", "tokenize", corpus, *options, "--out"]
    subprocess.run([*command, folder / "whole"], check=True)
    return command, snapshot(folder / "whole")


@contextmanager
def under_way(command, out):
    process = psutil.Popen([*command, out], stderr=subprocess.PIPE)
    try:
        while len(list(out.glob("*.bin"))) < 3:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in (*process.children(recursive=True), process):
                each.kill()


@pytest.mark.once
def test_after_a_kill_no_worker_lingers_and_the_same_command_ends_with_the_same_bytes(large, tmp_path):
    command, whole = large
    with under_way(command, tmp_path) as process:
        children = process.children(recursive=True)
        process.kill()
        _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert {name: data for name, data in snapshot(tmp_path).items() if name.startswith("shard")}.items() < whole.items()
    subprocess.run([*command, tmp_path], check=True)
    assert snapshot(tmp_path) == whole


@pytest.mark.once
def test_ray_stays_on_loopback_and_gives_the_same_bytes_with_a_worker_killed_in_mid_run(large, tmp_path):
    command, whole = large
    # A program may have imported Ray before, which is when Ray reads where to listen.
    after_ray = [sys.executable, "-c", "import ray; from pragya_tok.cli.main import main; main()"]
    with under_way([*after_ray, *command[3:-1], "--ray", "local", "--out"], tmp_path) as process:
        workers = []
        while not workers:  # A worker is between two tasks for much of the time.
            assert process.poll() is None
            children = process.children(recursive=True)
            workers = [child for child in children if "".join(child.cmdline()).startswith("ray::_run")]
        listening = set()
        for child in (process, *children):
            with suppress(psutil.NoSuchProcess):
                listening |= {each.laddr.ip for each in child.net_connections() if each.status == psutil.CONN_LISTEN}
        assert listening and listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        workers[0].kill()
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert snapshot(tmp_path) == whole


def test_the_reader_gives_windows_across_shards(corpus, cli, tmp_path):
    cli("tokenize", corpus, "--out", tmp_path / "out", "--format", "llmc", *SMALL)
    shards = pickle.loads(pickle.dumps(pragya_tok.Shards(tmp_path / "out")))
    flat = [id for document in expected(core_of("ranks")) for id in document]
    assert [window.tolist() for window in shards.windows(1001, 1000)] == [
        flat[at : at + 1001] for at in range(0, len(flat) - 1000, 1000)
    ]
    assert (shards.token_count, shards.window(0, len(flat)).tolist(), shards[-2].tolist()) == (len(flat), flat, [12279])
    with pytest.raises(IndexError):
        shards.window(len(flat) - 1, 2)


def test_a_manifest_cannot_name_a_file_outside_its_folder(corpus, cli, tmp_path):
    cli("tokenize", corpus, "--out", tmp_path / "out")
    manifest = tmp_path / "out/manifest.json"
    edit_json(manifest, shards=[json.loads(manifest.read_bytes())["shards"][0] | {"name": "../out/shard-000000-000"}])
    with pytest.raises(ValueError, match="name"):
        pragya_tok.Shards(tmp_path / "out")
