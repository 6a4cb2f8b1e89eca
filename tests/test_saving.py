"""Folders, and the export in them."""

import json
import os
import re
import shutil

import pytest
import tokenizers

import pragya_tok
from pragya_tok.engines.base import NoExportError
from pragya_tok.engines.ranks import SINGLE_BYTES, RankEngine
from pragya_tok.folder.export import exact_export
from pragya_tok.sources.patterns import PATTERNS
from tests.conftest import core_of, remote, stock
from tests.material import (
    EXAMPLE,
    ROOT,
    TEMPLATE,
    TEXTS,
    every_character,
    example_ranks,
    prose,
    reference,
    snapshot,
    write_json,
)


def test_load_gives_back_what_save_wrote_and_saving_again_changes_nothing(core, folder, tmp_path):
    loaded = pragya_tok.load(folder)
    assert (loaded.settings, loaded.engine.tokens) == (core.settings, core.engine.tokens)
    remote(folder).save_pretrained(tmp_path)
    assert snapshot(tmp_path) == snapshot(folder)
    assert str(folder.parent).encode() not in b"".join(snapshot(tmp_path).values())


def test_the_shipped_code_is_the_packages_own_but_for_its_imports(folder):
    def body(path):
        return re.sub(r"from (\.|pragya_tok)\S* import (\w+ as )?", "", path.read_text("utf-8"))

    sources = {
        "_".join(path.relative_to(ROOT / "pragya_tok").with_suffix("").parts): path
        for path in (ROOT / "pragya_tok").rglob("*.py")
    }
    shipped = list(folder.glob("pragya_*.py"))
    assert len(shipped) > 20
    for path in shipped:
        assert body(path) == body(sources[path.stem[len("pragya_") : -9]])


def test_a_folder_ships_only_its_own_kind(saved):
    names = {kind: " ".join(os.listdir(saved(kind))) for kind in ("ranks", "bytes", "sentencepiece")}
    assert "kernel" in names["ranks"]
    assert not re.search("kernel|ranks", names["bytes"] + names["sentencepiece"])
    assert not re.search("hub_|cli_|training|sources|sentence", names["ranks"])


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


@pytest.mark.parametrize("failing", [1, 5, 60, 90])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_tokenizer_whole(failing, error, saved, tmp_path, monkeypatch):
    shutil.copytree(saved("ranks"), tmp_path, dirs_exist_ok=True)
    before, moves, replace = snapshot(tmp_path), iter(range(1, 999)), os.replace

    def flaky(source, target):
        if next(moves) == failing:
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(error):
        core_of("bytes").save(tmp_path)
    assert snapshot(tmp_path) == before


def test_named_templates_and_named_roles_are_saved(tmp_path):
    tok = pragya_tok.PragyaTokenizer.from_pretrained(EXAMPLE, extra_special_tokens={"image_token": "<|output_end|>"})
    tok.chat_template = {"default": TEMPLATE, "tool_use": "{{ tools }}"}
    tok.save_pretrained(tmp_path)
    for loaded in (remote(tmp_path), stock(tmp_path)):
        assert (loaded.chat_template, loaded.image_token_id, loaded.split_special_tokens) == (
            tok.chat_template,
            12287,
            True,
        )
    tok.chat_template = {"../escape": "x"}
    with pytest.raises(ValueError, match="chat template named"):
        tok.save_pretrained(tmp_path)


def test_a_folder_that_the_stock_class_saved_still_loads(folder, core, tmp_path):
    stock(folder).save_pretrained(tmp_path)
    assert list(map(pragya_tok.load(tmp_path).encode, TEXTS)) == list(map(core.encode, TEXTS))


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
    export = RankEngine.export
    monkeypatch.setattr(
        RankEngine,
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
