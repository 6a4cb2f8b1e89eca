"""Folders, and the export in them."""

import json
import shutil

import pytest
import tokenizers

import pragya_tok
from pragya_tok.formats.export import exact_export
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kinds.ranks import SINGLE_BYTES, Ranks
from pragya_tok.runtime.core import NoExportError
from tests.conftest import core_of, remote, stock
from tests.material import (
    EXAMPLE,
    TEMPLATE,
    TEXTS,
    every_character,
    example_ranks,
    prose,
    reference,
    snapshot,
    write_json,
    write_lines,
)


def test_load_gives_back_what_save_wrote_and_saving_again_changes_nothing(core, tok, folder, tmp_path):
    loaded = pragya_tok.load(folder)
    assert (loaded.settings, loaded.engine.tokens) == (core.settings, core.engine.tokens)
    tok.save_pretrained(tmp_path)
    assert snapshot(tmp_path) == snapshot(folder)
    assert str(folder.parent).encode() not in b"".join(snapshot(tmp_path).values())


def test_a_models_files_stay_and_the_old_tokenizers_go(cli, tmp_path):
    others = {
        "model.safetensors": b"weights",
        "config.json": b'{"model_type": "llama"}',
        "README.md": b"mine",
        "pragya_notes.py": b"",
        "vocab.json": b"{}",
    }
    for name, data in others.items():
        (tmp_path / name).write_bytes(data)
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(tmp_path)
    assert type(remote(tmp_path)).__name__ == "PragyaTokenizer"
    before = snapshot(tmp_path)
    assert "--force" in cli("convert", "byte", tmp_path, fails=True).err
    assert snapshot(tmp_path) == before

    cli("convert", "byte", tmp_path, "--force")
    core_of("bytes").save(fresh := tmp_path / "fresh")
    expected = snapshot(fresh) | others
    shutil.rmtree(fresh)
    assert snapshot(tmp_path) == expected


def test_named_templates_and_named_roles_are_saved(tmp_path):
    tok = pragya_tok.PragyaTokenizer.from_pretrained(EXAMPLE, extra_special_tokens={"image_token": "<|output_end|>"})
    tok.chat_template = {"default": TEMPLATE, "tool_use": "{{ tools }}"}
    tok.save_pretrained(tmp_path)
    for loaded in (remote(tmp_path), stock(tmp_path)):
        assert (loaded.chat_template, loaded.image_token_id) == (tok.chat_template, 12287)
    tok.chat_template = {"../escape": "x"}
    with pytest.raises(ValueError, match="chat template named"):
        tok.save_pretrained(tmp_path)


def test_a_folder_that_the_stock_class_saved_loads_and_convert_mends_its_auto_map(folder, core, cli, tmp_path):
    stock(folder).save_pretrained(tmp_path)
    assert list(map(pragya_tok.load(tmp_path).encode, TEXTS)) == list(map(core.encode, TEXTS))
    assert "auto_map in tokenizer_config.json names tokenization_pragya_" in cli("verify", tmp_path, fails=True).out
    cli("convert", tmp_path, tmp_path, "--force")
    cli("verify", tmp_path, "--trust-remote-code")
    assert remote(tmp_path)(TEXTS)["input_ids"] == list(map(core.encode, TEXTS))


def test_no_code_writes_the_plain_folder_that_the_stock_class_loads(folder, core, cli, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    cli("convert", tmp_path, tmp_path, "--no-code", "--force")
    assert snapshot(tmp_path).keys() == {"tokenizer.json", "tokenizer_config.json", "pragya_manifest.json"}
    assert type(remote(tmp_path)).__module__.startswith("transformers.")
    assert remote(tmp_path)(TEXTS, padding=True) == remote(folder)(TEXTS, padding=True)
    assert pragya_tok.load(tmp_path).settings == core.settings
    cli("verify", tmp_path, "--trust-remote-code")


def test_train_and_extend_take_no_code_too(cli, tmp_path):
    cli("train", write_lines(tmp_path / "in.jsonl", TEXTS), "--out", tmp_path / "a", "--vocab-size", 300, "--no-code")
    cli("extend", tmp_path / "a", tmp_path / "b", "--special", "<tool>", "--no-code")
    assert (len(stock(tmp_path / "b")), list(tmp_path.rglob("*.py"))) == (301, [])


def test_the_rank_file_keeps_its_four_keys(saved):
    assert list(json.loads((saved("ranks") / EXAMPLE.name).read_bytes())) == [
        "name",
        "pat_str",
        "mergeable_ranks",
        "special_tokens",
    ]


def test_the_export_has_the_same_ids_and_framing(core, folder):
    library, texts = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), [*TEXTS, *prose()[::5]]
    assert [encoding.ids for encoding in library.encode_batch(texts)] == list(map(core.encode, texts))


@pytest.mark.parametrize("pattern", [*PATTERNS.values(), r"\p{N}{1,3}+|\w+$|(?i:ss)|[\s\S]", r"\p{L}{2}?|\d+"])
def test_the_export_reads_a_pattern_as_tiktoken_does(pattern):
    expected = reference(pattern, example_ranks() | {" Việt".encode(): 20_000})
    tok = pragya_tok.load(expected)
    library = tokenizers.Tokenizer.from_str(exact_export(tok.engine, tok.settings.framing))
    texts = [*TEXTS, "1234567", "a  b   c", " Việt", "Straße ss\nend\n", "a1".join(every_character(step=97))]
    assert [encoding.ids for encoding in library.encode_batch(texts)] == list(map(expected.encode_ordinary, texts))


def test_an_export_that_differs_is_caught(monkeypatch):
    export = Ranks.export
    monkeypatch.setattr(
        Ranks,
        "export",
        lambda self: (document := export(self)) | {"model": document["model"] | {"ignore_merges": False}},
    )
    tok = pragya_tok.load(reference(ranks=SINGLE_BYTES | {b"xyz": 256}))
    with pytest.raises(NoExportError, match="'xyz'"):
        exact_export(tok.engine, tok.settings.framing)


def test_where_no_exact_export_exists_none_is_written_and_the_reason_is_given(cli, saved, tmp_path):
    source = write_json(tmp_path / "odd.json", json.loads(EXAMPLE.read_bytes()) | {"pat_str": r"\b\w+|\W"})
    shutil.copytree(saved("bytes"), out := tmp_path / "out")
    assert "No exact tokenizer.json" in cli("convert", source, out, "--force").err
    assert not (out / "tokenizer.json").exists()
    tok = remote(out)
    assert (tok.is_fast, hasattr(tok, "backend_tokenizer"), tok("a b").word_ids()) == (False, False, [None, 0, 1, 2])
    cli("verify", out)
    assert "no code" in cli("convert", source, tmp_path / "plain", "--no-code", fails=True).err
