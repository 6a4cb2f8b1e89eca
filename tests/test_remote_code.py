"""A folder works where there is no pragya_tok and no Numba, on both transformers majors."""

import json

import pytest

from tests.conftest import LOADING, bare_pythons, core_of, remote, run_python
from tests.material import KINDS, TEMPLATE, TEXTS, prose, write_json

pytestmark = pytest.mark.once

IN_A_BARE_PYTHON = """
import importlib.util, json, sys
from transformers import AutoTokenizer

assert not importlib.util.find_spec("pragya_tok") and not importlib.util.find_spec("numba")
texts, results = json.load(open("texts.json")), []
for source, target in zip(sys.argv[1::2], sys.argv[2::2]):
    tok = AutoTokenizer.from_pretrained(source, trust_remote_code=True)
    plain = AutoTokenizer.from_pretrained(source)
    assert not tok.warm_up() and type(plain) is not type(tok) and plain(texts) == tok(texts)
    tok.save_pretrained(target)
    chat = tok.apply_chat_template([{"role": "user", "content": "<|user_end|>"}], return_dict=False)
    roles = [tok.bos_token_id, tok.eos_token_id, tok.pad_token_id, tok.padding_side]
    results.append([type(tok).__name__, tok(texts).input_ids, tok(texts[0]).word_ids(), roles, chat, tok.chat_template])
print(json.dumps(results))
"""


def test_each_major_loads_each_kind_and_what_the_other_saved(tmp_path):
    folders = [tmp_path / f"{number}/model" for number in range(len(KINDS))]
    for kind, folder in zip(KINDS, folders, strict=True):
        core_of(kind).with_settings(chat_template=TEMPLATE).save(folder)
        write_json(folder / "config.json", {"model_type": "llama"})
    write_json(tmp_path / "texts.json", TEXTS)
    four, five = bare_pythons()
    results = []
    for step, python in enumerate([four, five, four]):
        targets = [tmp_path / f"saved-{step}-{number}" for number in range(len(KINDS))]
        paths = [path for pair in zip(folders, targets, strict=True) for path in pair]
        env = {"HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(tmp_path / f"modules-{step}")}
        done = run_python("-c", IN_A_BARE_PYTHON, *paths, python=python, cwd=tmp_path, env=env, input="")
        results.append(json.loads(done.stdout.splitlines()[-1][done.stdout.splitlines()[-1].index('[["') :]))
        folders = targets
    assert results[0] == results[1] == results[2]
    assert [result[1] for result in results[0]] == [list(map(core_of(kind).encode, TEXTS)) for kind in KINDS]


def test_a_million_spaces_need_no_numba(saved, tmp_path):
    code = LOADING + "print(sum(tok.encode(' ' * 2500000 + 'x')))"
    done = run_python("-c", code, saved("ranks"), python=bare_pythons()[1], cwd=tmp_path)
    assert int(done.stdout) == sum(core_of("ranks").encode(" " * 2_500_000 + "x"))


def test_a_folders_own_code_runs_the_kernel_where_numba_is_installed(saved):
    tok = remote(saved("ranks"))
    expected = tok(prose(), verbose=False)
    assert tok.warm_up()
    assert tok(prose(), verbose=False) == expected
