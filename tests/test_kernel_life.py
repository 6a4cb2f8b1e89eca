"""The kernel starts by itself, and a long-lived process recovers from whatever happens meanwhile."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import weakref

import psutil
import pytest

import pragya_tok
from pragya_tok.kernel import machine, store
from pragya_tok.runtime import threads
from tests.conftest import core_of, run_python
from tests.material import ROOT, TEXTS, lists, prose

OPENING = """
import json, os, sys, time, psutil, pragya_tok
from tests.material import TEXTS, lists, prose, reference
tok, text = pragya_tok.load().with_settings(framing="none"), prose()[0]
switch, expected = tok.engine.switch, reference().encode_ordinary(text)

def work(until):
    while not until():
        assert tok.encode(text) == expected
        time.sleep(0.001 * is_building())

def is_building():
    return bool(switch._builder)

def is_settled():
    return switch.encoder or switch.reason
"""


def run(code, cache, **env):
    return run_python("-c", OPENING + code, env={"PRAGYA_TOK_CACHE": str(cache), **env}, cwd=ROOT)


@pytest.fixture
def compiled(tmp_path):
    """A cache with the compiled code, but no vocabulary's tables."""
    assert core_of("ranks").warm_up()
    (cache := tmp_path / "cache").mkdir()
    shutil.copy(store.usual_folder() / machine.code_name(), cache)
    return cache


@pytest.mark.once
@pytest.mark.thorough
def test_from_nothing_it_compiles_unasked_for_a_cpu_without_vectors_and_survives_fuzzing_with_bounds_checks(tmp_path):
    """These share one test because each compile takes half a minute."""
    env = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    cache = tmp_path / "cache"
    # A job that ends too soon leaves what it has compiled to the next.
    run("import glob; work(lambda: glob.glob(os.environ['PRAGYA_TOK_CACHE'] + '/*.progress/*/*.nbc'))", cache, **env)
    assert not list(cache.glob("*.code"))
    code = """
work(is_settled)
assert lists(tok.encode_ragged(TEXTS + prose())) == list(map(reference().encode_ordinary, TEXTS + prose()))
print(switch.reason, "numba" in sys.modules, psutil.Process().children())
"""
    assert run(code, cache, **env).stdout == "None False []\n"
    assert not list(cache.glob("*.progress"))
    fuzzed = run_python("-m", "tests.fuzzing", 60, env=env | {"PRAGYA_TOK_CACHE": str(cache)}, cwd=ROOT)
    counts = json.loads(fuzzed.stdout.splitlines()[-1])
    assert counts["fuzz_pattern"] > 5
    assert counts["fuzz_files"] > 15


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.encode(TEXTS[0] * 20),
        lambda tok: tok.encode_ragged(TEXTS * 9),
        lambda tok: tok.engine.encode_with_offsets(TEXTS * 9),
        lambda tok: tok.decode([300] * 5000),
    ],
    ids=["one text", "a batch", "offsets", "decoding"],
)
def test_every_kind_of_call_gets_there_by_itself(call):
    assert core_of("ranks").warm_up()
    tok = pragya_tok.load()
    for _ in range(10):
        call(tok)
    assert not tok.engine.switch.encoder
    for _ in range(2000):
        if not tok.engine.switch.encoder:
            call(tok)
    assert tok.engine.switch.encoder


def test_one_large_batch_goes_straight_to_a_kernel_that_is_stored(monkeypatch):
    assert core_of("ranks").warm_up()
    tok = pragya_tok.load()
    monkeypatch.setattr(tok.engine, "_encode_plain", None)
    assert lists(tok.encode_ragged(prose() * 4)) == lists(core_of("ranks").encode_ragged(prose())) * 4


@pytest.mark.once
@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), 9)"])
def test_a_short_script_leaves_no_process_behind(ending, tmp_path):
    code = OPENING + f"work(is_building); print(psutil.Process().children()[0].pid, flush=True); {ending}"
    env = {"PRAGYA_TOK_CACHE": str(tmp_path)}
    builder = int(run_python("-c", code, env=env, cwd=ROOT, fails="kill" in ending).stdout)
    while psutil.pid_exists(builder):
        try:
            if psutil.Process(builder).status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
    assert not list(tmp_path.glob("*.code")), "the builder ran to its end"


@pytest.mark.once
@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_process_that_forks_while_the_kernel_starts_gets_it_on_both_sides(compiled):
    code = """
work(is_building)
child = os.fork()
work(is_settled)
assert switch.encoder and lists(tok.encode_ragged([text] * 50)) == [expected] * 50
sys.exit(os.waitpid(child, 0)[1] if child else 0)
"""
    run(code, compiled)


@pytest.mark.once
def test_ctrl_c_during_warm_up_does_not_stop_the_kernel_for_good(compiled):
    code = """
work(is_building)
try:
    print(flush=True)
    tok.warm_up()
    time.sleep(60)
except KeyboardInterrupt:
    work(is_settled)
    print(switch.reason, tok.warm_up())
"""
    options = {"env": os.environ | {"PRAGYA_TOK_CACHE": str(compiled)}, "cwd": ROOT, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", OPENING + code], stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == b"None True\n"


def test_three_warm_ups_at_once_all_succeed():
    tok, answers = pragya_tok.load(), []
    callers = [threading.Thread(target=lambda: answers.append(tok.warm_up())) for _ in range(3)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert answers == [True] * 3


def test_tables_that_were_cut_off_are_built_again(compiled, monkeypatch):
    monkeypatch.setenv("PRAGYA_TOK_CACHE", str(compiled))
    assert pragya_tok.load().warm_up()
    (tables,) = compiled.glob("*.tables")
    whole = tables.read_bytes()
    for damaged in (whole[:1000], b"", whole[:-9] + bytes(9)):
        tables.write_bytes(damaged)
        assert pragya_tok.load().warm_up()
        assert tables.read_bytes() != damaged


@pytest.mark.once
def test_training_heals_a_compile_cache_that_was_cut_off(tmp_path):
    env, code = (
        {"NUMBA_CACHE_DIR": str(tmp_path)},
        "from tests.test_kernel_life import cached_twice as f; print(f()(4))",
    )
    assert run_python("-c", code, env=env, cwd=ROOT).stdout == "8\n"
    for suffix in ("nbc", "nbi"):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:40])
        assert run_python("-c", code, env=env, cwd=ROOT).stdout == "8\n"
        assert path.stat().st_size > 40


def _twice(number):
    return 2 * number


def cached_twice():
    from pragya_tok.kernel.compiled.jit import compiled

    return compiled(_twice)


@pytest.mark.once
def test_a_numba_that_fails_to_import_gives_one_warning_and_the_same_ids(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    code = "work(is_settled); print(tok.warm_up(), pragya_tok.load().warm_up(), tok.encode(text) == expected)"
    done = run(code, tmp_path / "cache", PYTHONPATH=str(tmp_path))
    assert (done.stdout, done.stderr.count("\n")) == ("False False True\n", 1)
    assert "Numba needs an older NumPy" in done.stderr


def test_a_cache_folder_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, monkeypatch):
    assert core_of("ranks").warm_up()
    (tmp_path / "file").touch()
    monkeypatch.setenv("PRAGYA_TOK_CACHE", str(tmp_path / "file" / "cache"))
    assert pragya_tok.load().warm_up()
    assert list(store.writable_folder().glob("*.tables"))


def test_the_store_drops_the_tables_that_were_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("PRAGYA_TOK_CACHE", str(tmp_path))
    monkeypatch.setattr(store, "MOST_BYTES", 2500)
    (tmp_path / "notes.txt").write_bytes(bytes(9000))
    for age, name in enumerate(["a.tables", "b.tables"]):
        store.write(tmp_path, name, bytes(1000))
        os.utime(tmp_path / name, (age, age))
    store.read("a.tables")
    store.write(tmp_path, "c.tables", bytes(1000))
    assert sorted(os.listdir(tmp_path)) == ["a.tables", "c.tables", "notes.txt"]


@pytest.mark.parametrize("kind", ["ranks", "tokenizer.json", "word-bpe", "sentencepiece"])
def test_a_dropped_tokenizer_is_freed_with_no_collection(kind, saved):
    from pragya_tok.pretrained import PragyaTokenizer

    tok = PragyaTokenizer.from_pretrained(saved(kind))
    gc.disable()
    try:
        assert tok.warm_up()
        tok.batch_decode(tok(prose()[:9], return_offsets_mapping=True).input_ids), tok(TEXTS[0]).word_ids()
        engine = tok._core.engine
        parts = engine, engine.switch.encoder.program, engine.switch.encoder._request(tok._core.tokens_as_text()).cache
        alive = list(map(weakref.ref, parts))
        del tok, engine, parts
        assert [each() for each in alive] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, sys.maxsize),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, sys.maxsize),
    ],
)
def test_a_containers_cpu_quota_is_read(files, cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads._cpu_quota(tmp_path) == cores


def test_threads_keep_to_the_quota_and_to_tokenizers_parallelism(monkeypatch):
    monkeypatch.delenv("PRAGYA_TOK_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "_cpu_quota", lambda: 3)
    assert threads.thread_count() == 1
    monkeypatch.delenv("TOKENIZERS_PARALLELISM")
    assert threads.thread_count() == 3


def test_a_free_threaded_python_stays_on_the_library(monkeypatch):
    monkeypatch.setattr(machine.sysconfig, "get_config_var", lambda name: name == "Py_GIL_DISABLED")
    tok = pragya_tok.load()
    assert (tok.warm_up(), tok.encode(TEXTS[0])) == (False, core_of("ranks").encode(TEXTS[0]))
    assert "GIL" in tok.engine.why_not_on_kernel()
