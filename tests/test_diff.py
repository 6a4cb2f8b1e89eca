"""`pragya-tok diff`."""

import json

import pytest

import pragya_tok
from pragya_tok.adapt.growing import grown
from pragya_tok.cli.main import main
from tests.conftest import core_of
from tests.material import TEXTS, prose, write_lines


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["diff", *map(str, arguments)])
    return ended.value.code


@pytest.mark.parametrize("kind", ["ranks", "tokenizer.json", "sentencepiece", "bytes"])
def test_a_tokenizer_does_not_differ_from_its_export(core, folder, cli, tmp_path):
    core.save(tmp_path, code=False)
    assert not pragya_tok.diff(core, tmp_path, on=TEXTS)
    assert cli("diff", folder, tmp_path).out == "No difference.\n"


def test_the_status_is_that_of_diff(saved, tmp_path):
    assert [status(saved("ranks"), other) for other in (saved("ranks"), "byte", tmp_path)] == [0, 1, 2]


def test_tokens_that_were_added_and_what_they_do_to_text(cli, tmp_path):
    old = grown(core_of("bytes"), ["<w>"]).tokenizer
    old.save(tmp_path / "old"), grown(old, ["<x>"], ["he"]).tokenizer.save(tmp_path / "new")
    texts = write_lines(tmp_path / "texts.jsonl", ["go there", "no", "yes", "\x1b[2Jhe"])
    assert cli("diff", tmp_path / "old", tmp_path / "new", "--on", texts, fails=True).out.splitlines() == [
        "added: 2 tokens: '<x>', 'he' (ids 261 to 262)",
        "on the text given: ids change in 50.0% of 4 documents; 19 tokens become 17 (-10.53%)",
        "  A:  ·t·h·e·r·e",
        "  B:  ·t·he·r·e",
        "  A: 2·J·h·e",
        "  B: 2·J·he",
    ]


def test_tokens_that_were_removed_or_moved(saved, tmp_path):
    pragya_tok.prune(saved("ranks"), tmp_path, on=prose()[:1], vocab_size=2000)
    difference = pragya_tok.diff(saved("ranks"), tmp_path, on=prose()[:1])
    assert (len(difference.removed), difference.added, difference.settings) == (10_288, {}, {})
    assert difference.moved["<|bos|>"] == (12_279, 1991)
    (change,) = difference.texts.values()
    assert (change.with_other_ids, change.with_other_tokens, change.examples) == (1, 0, [])


def edited(tok, change):
    change(document := json.loads(tok.export()))
    return tok.with_export(json.dumps(document).encode())


CHANGES = {
    "pattern": lambda tok: tok.changed(tok.settings, tok.engine.with_pattern(r"\S+|\s+")),
    "normalizer": lambda tok: edited(tok, lambda document: document.update(normalizer={"type": "NFC"})),
    "merges": lambda tok: edited(tok, lambda document: document["model"]["merges"].reverse()),
    "added token [PAD]": lambda tok: edited(tok, lambda document: document["added_tokens"][0].update(lstrip=True)),
    "pad token": lambda tok: tok.with_settings(pad="[UNK]"),
    "padding_side": lambda tok: tok.with_settings(padding_side="left"),
    "chat template": lambda tok: tok.with_settings(chat_template="{{ messages[0].content }}"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_other_difference_is_named_alone(name, saved, cli, tmp_path):
    CHANGES[name](core_of("tokenizer.json")).save(tmp_path)
    lines = cli("diff", saved("tokenizer.json"), tmp_path, fails=True).out.splitlines()
    assert (lines[0], len(lines), lines[1][5:] != lines[2][5:]) == (f"{name}:", 3, True)
