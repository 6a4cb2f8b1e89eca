"""`pragya-tok verify`."""

import json
import shutil

import pytest

import pragya_tok
from pragya_tok.runtime.folder.manifest import content_hash
from tests.conftest import core_of, stored_folders
from tests.material import BERT, DISTILGPT2, SMOLLM, T5, TEMPLATE, edit_json, reference
from tests.models import tiny_llama


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder, tok = (
        tmp_path_factory.mktemp("model"),
        core_of("ranks").with_settings(chat_template=TEMPLATE, eos="<|assistant_end|>"),
    )
    tok.save(folder)
    tiny_llama(pragya_tok.to_transformers(tok)).save_pretrained(folder, max_shard_size="500KB")
    return folder


def swap(path, *keys):
    """Swap the ids of two rare tokens."""
    document = table = json.loads(path.read_bytes())
    for key in keys:
        table = table[key]
    one, other = list(table)[9000:9002]
    table[one], table[other] = table[other], table[one]
    path.write_text(json.dumps(document))


def append(path, text):
    path.write_text(path.read_text("utf-8") + text, "utf-8")


def edit_with_its_hash(path, text="# changed"):
    append(path, text)
    hashes = json.loads((manifest := path.with_name("pragya_manifest.json")).read_bytes())["code"]
    edit_json(manifest, code=hashes | {path.name: content_hash(path.read_bytes())})


def shrink(folder):
    tiny_llama(pragya_tok.to_transformers(core_of("ranks")), vocab_size=12_280).save_pretrained(
        folder, max_shard_size="500KB"
    )
    edit_json(folder / "config.json", vocab_size=12_288)


FAULTS = {
    "vocabulary and config": lambda folder: (folder / "pragya.tokenizer.json").unlink(),
    "vocabulary and config: Cannot load": lambda folder: edit_json(folder / "tokenizer_config.json", pad_token="<new>"),
    "export: tokenizer.json is not": lambda folder: swap(folder / "tokenizer.json", "model", "vocab"),
    "export: tokenizer.json frames": lambda folder: edit_json(folder / "tokenizer.json", post_processor=None),
    "export: tokenizer.json is missing": lambda folder: (folder / "tokenizer.json").unlink(),
    "stored probes: the tokens": lambda folder: swap(folder / "pragya.tokenizer.json", "mergeable_ranks"),
    "stored probes": lambda folder: edit_json(folder / "pragya.tokenizer.json", pat_str=r"\S+|\s"),
    "code: pragya_tokenizer_": lambda folder: append(next(folder.glob("pragya_tokenizer_*")), "# changed"),
    "code: pragya_tokenizer": lambda folder: edit_with_its_hash(next(folder.glob("pragya_tokenizer_*"))),
    "code: tokenization_pragya_": lambda folder: edit_with_its_hash(next(folder.glob("tokenization_*"))),
    "code: auto_map": lambda folder: edit_json(
        folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["x.Y", None]}
    ),
    "chat template: it does not render": lambda folder: append(folder / "chat_template.jinja", "{% if %}"),
    "chat template: a chat starts with two": lambda folder: (folder / "chat_template.jinja").write_text(
        "{{ bos_token }}" + TEMPLATE
    ),
    "chat template: it writes '<|bos|>' in a way": lambda folder: (folder / "chat_template.jinja").write_text(
        "{{ bos_token | center(9) }}{{ messages[0].content }}"
    ),
    "chat template: its copy in tokenizer_config.json": lambda folder: append(folder / "chat_template.jinja", "!"),
    "end of turn: an answer ends with '<|assistant_end|>'": lambda folder: edit_json(
        folder / "generation_config.json", eos_token_id=12279
    ),
    "model rows: ": shrink,
    "model rows: model.safetensors.index.json names": lambda folder: next(folder.glob("model-00001*")).unlink(),
    "model ids: the tokenizer's eos": lambda folder: edit_json(folder / "generation_config.json", eos_token_id=[2, 3]),
    "model ids: the tokenizer's pad": lambda folder: edit_json(folder / "config.json", pad_token_id=12280),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_and_has_a_remedy(fault, sound, cli, tmp_path):
    shutil.copytree(sound, folder := tmp_path / "copy")
    FAULTS[fault](folder)
    out = cli("verify", folder, fails=True).out
    assert f"FAULT  {fault}" in out
    assert out.count("Remedy: ") == out.count("FAULT")


def test_a_sound_folder_passes_every_check(sound, cli):
    lines = cli("verify", sound, "--trust-remote-code").out.partition("\n\n")[0].splitlines()
    assert [line[:2] for line in lines] == ["ok"] * 11
    assert any("compiled kernel" in line for line in lines)


def test_every_kind_passes(folder, cli):
    cli("verify", folder)


@pytest.mark.parametrize("name", [DISTILGPT2, SMOLLM, T5, BERT])
def test_a_correct_stock_model_passes(name, cli):
    assert "ok     model rows" in cli("verify", name).out


def test_a_pattern_that_drops_text_fails_the_round_trip(cli, tmp_path):
    pragya_tok.load(reference(r"\w+")).save(tmp_path)
    assert "FAULT  round trip" in cli("verify", tmp_path, fails=True).out


def test_other_releases_code_is_not_vouched_for_and_is_not_run_unless_trusted(cli, tmp_path):
    shutil.copytree(stored_folders(1) / "bytes", folder := tmp_path / "copy")
    edit_with_its_hash(folder / "tokenization_pragya.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    assert (
        "skip   code: it is not the code of the installed release, so there is no knowing" in cli("verify", folder).out
    )
    assert not (tmp_path / "ran").exists()
    cli("verify", folder, "--trust-remote-code")
    assert (tmp_path / "ran").exists()
