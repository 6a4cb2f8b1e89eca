"""A folder's own code: what is in it, and that it works where there is no pragya_tok, on both transformers majors."""

import ast
import json
import re

import pytest

from pragya_tok.kinds.registry import KINDS as REGISTRY
from tests.characters_kind import Characters
from tests.conftest import LOADING, bare_pythons, core_of, remote, run_python, standalone
from tests.material import KINDS, ROOT, TEMPLATE, TEXTS, prose, write_json

pytestmark = pytest.mark.once

# Format 1 shipped 5,997 lines.
MOST_LINES = 4_100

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


def test_a_folders_code_is_a_small_entry_and_one_file_with_nothing_alarming(folder, kind):
    bundle, entry = (path.read_text("utf-8") for path in sorted(folder.glob("*.py")))
    assert (entry.count("\n") < 12, bundle.count("\n") < MOST_LINES) == (True, True)
    alarming = r"\b(eval|exec|__import__|rmtree|rmdir|upload_\w+|create_commit|subprocess|numba|llvmlite|ctypes)\b"
    assert not re.findall(alarming, bundle)
    assert [each.kind for each in REGISTRY if f"class {each.engine_class().__name__}(" in bundle] == [kind]


def test_the_bundle_is_the_packages_own_statements_with_their_comments(folder):
    bundle = next(folder.glob("pragya_tokenizer_*.py")).read_text("utf-8")
    package = "".join(path.read_text("utf-8") for path in (ROOT / "pragya_tok").rglob("*.py"))
    lines = bundle.split("\n")
    for statement in ast.parse(bundle).body[1:-2]:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            assert "\n".join(lines[statement.lineno - 1 : statement.end_lineno]) in package
    assert "# From this mean length on" in bundle


def test_a_new_kind_is_one_module_and_one_line_in_the_registry(cli, request, tmp_path):
    REGISTRY.append(Characters)
    request.addfinalizer(lambda: REGISTRY.remove(Characters))
    (tmp_path / "mine.txt").write_text("characters:abc")
    cli("convert", tmp_path / "mine.txt", tmp_path / "out")
    cli("verify", tmp_path / "out", "--trust-remote-code")
    code = LOADING + "print(tok('cab?').input_ids, tok.decode([2, 1]), tok('cab').token_to_chars(1).start)"
    for python in bare_pythons():
        assert run_python("-c", code, tmp_path / "out", python=python, cwd=tmp_path).stdout == "[3, 1, 2, 0] ba 1\n"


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


def test_a_million_spaces_need_no_package(saved, tmp_path):
    code = LOADING + "print(sum(tok.encode(' ' * 2500000 + 'x')))"
    done = run_python("-c", code, saved("ranks"), python=bare_pythons()[1], cwd=tmp_path)
    assert int(done.stdout) == sum(core_of("ranks").encode(" " * 2_500_000 + "x"))


def test_a_pickle_opens_in_a_fresh_process(saved, tmp_path):
    write = LOADING + "import pickle; tok.padding_side = 'right'; pickle.dump(tok, open('tok.pickle', 'wb'))"
    read = "import pickle; tok = pickle.load(open('tok.pickle', 'rb')); print(tok.encode('hi'), tok.padding_side)"
    for number, python in enumerate(bare_pythons()):
        options = {"python": python, "cwd": tmp_path, "env": {"HF_MODULES_CACHE": str(tmp_path / f"modules-{number}")}}
        run_python("-c", write, saved("ranks"), **options)
        assert run_python("-c", read + "; tok.save_pretrained('again')", **options).stdout == "[12279, 3618] right\n"
        assert standalone(tmp_path / "again").padding_side == "right"


def test_the_same_call_runs_on_the_kernel_where_the_package_is_installed(saved):
    tok = remote(saved("ranks"))
    assert tok.warm_up()
    assert tok(prose(), verbose=False) == standalone(saved("ranks"))(prose(), verbose=False)


def test_a_folder_that_its_own_code_saved_with_other_settings_verifies(folder, cli, tmp_path):
    tok = standalone(folder)
    tok.add_eos_token, tok.chat_template = not tok.add_eos_token, "{{ messages[0].content }}"
    tok.save_pretrained(tmp_path)
    assert "ok     code" in cli("verify", tmp_path).out
    assert remote(tmp_path)(TEXTS) == tok(TEXTS)
