"""Remote code across processes."""

import copy
import pickle

import pytest

from tests.conftest import remote, run_python, standalone
from tests.material import KINDS, TEXTS, write_json, write_lines

WORKERS = """
import json, multiprocessing, os, sys
if "WITHOUT_PACKAGE" in os.environ:
    sys.modules["pragya_tok"] = None
import datasets, torch
from datasets.fingerprint import Hasher
from transformers import AutoTokenizer

if __name__ == "__main__":
    texts, report = json.load(open("texts.json")), []
    data = datasets.Dataset.from_json("data.jsonl", cache_dir="cache")
    toks = [AutoTokenizer.from_pretrained(folder, trust_remote_code=True) for folder in sys.argv[2:]]
    assert type(toks[0]).__module__.startswith("transformers_modules") == ("WITHOUT_PACKAGE" in os.environ)
    for tok in toks:
        before = Hasher.hash(tok)
        expected = tok(texts * 200, return_offsets_mapping=True).input_ids[: len(texts)]
        tok.decode(expected[0]), tok.is_fast, tok(texts[0] * 200).word_ids()
        assert Hasher.hash(tok) == before
        mapped = data.map(lambda batch: tok(batch["text"]), batched=True, num_proc=2, remove_columns=["text"])
        assert list(mapped["input_ids"]) == expected
        files = [file["filename"] for file in mapped.cache_files]
        report.append([before, {file: os.stat(file).st_mtime_ns for file in files}])
    if sys.argv[1] == "loaders":
        for method in set(multiprocessing.get_all_start_methods()) & {"spawn", "fork"}:
            options = {"num_workers": 1, "collate_fn": toks[0], "multiprocessing_context": method}
            loader = torch.utils.data.DataLoader(texts, 50, **options)
            assert next(iter(loader))["input_ids"] == toks[0](texts)["input_ids"]
    print(json.dumps(report))
"""


@pytest.mark.parametrize(
    "env", [pytest.param({}, marks=pytest.mark.thorough), {"WITHOUT_PACKAGE": "1"}], ids=["package", "standalone"]
)
def test_datasets_hits_its_cache_in_a_new_process_and_loaders_fork_and_spawn(env, saved, tmp_path):
    write_json(tmp_path / "texts.json", TEXTS)
    write_lines(tmp_path / "data.jsonl", TEXTS)
    (tmp_path / "workers.py").write_text(WORKERS)
    env = env | {"HF_HUB_OFFLINE": "1"}
    first, second = (
        run_python("workers.py", mode, *map(saved, KINDS), cwd=tmp_path, env=env).stdout
        for mode in ("loaders", "only map")
    )
    assert first == second
    assert first.count(".arrow") == 2 * len(KINDS)


def test_with_the_package_a_pickle_opens_where_the_folder_was_never_loaded(saved, tmp_path):
    toks = [remote(saved(kind)) for kind in KINDS]
    (tmp_path / "toks.pickle").write_bytes(pickle.dumps(toks))
    code = (
        "import pickle; toks = pickle.load(open('toks.pickle', 'rb'));"
        "print([pickle.loads(pickle.dumps(tok)).encode('the end') for tok in toks])"
    )
    done = run_python("-c", code, cwd=tmp_path, env={"HF_MODULES_CACHE": str(tmp_path / "elsewhere")})
    assert done.stdout == f"{[tok.encode('the end') for tok in toks]}\n"


def test_the_kernel_works_after_a_fork():
    code = """
import multiprocessing, pragya_tok
tok, texts = pragya_tok.load(), ["some words here " * 500] * 200
assert tok.warm_up()
def total(_): return int(tok.encode_ragged(texts).ids.sum())
expected = total(0)
if "fork" in multiprocessing.get_all_start_methods():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(total, range(4)) == [expected] * 4
print(expected > 0)
"""
    assert run_python("-c", code).stdout == "True\n"


@pytest.mark.parametrize("load", [remote, standalone])
def test_a_subclass_swapped_in_as_vllm_does_still_saves_and_pickles(load, saved, tmp_path):
    tok = copy.copy(load(saved("ranks")))
    tok.__class__ = type("Cached", (type(tok),), {})
    tok.save_pretrained(tmp_path)
    assert pickle.loads(pickle.dumps(tok))("a") == remote(tmp_path)("a") == tok("a")
