"""`extend --learn` goes on from a model's own merges."""

import json

import pytest
import sentencepiece
import tokenizers

import pragya_tok
from pragya_tok.adapt.learning import learned_entries
from pragya_tok.adapt.patterns import _keeping_marks
from pragya_tok.formats.patterns import PATTERNS
from tests import oracles
from tests.conftest import core_of, hub_model, llama_style, stock
from tests.material import BERT, HINDI, KOREAN, SMOLLM, TEXTS, lists, made_up, prose, snapshot, write_lines

SOURCES = {
    **{
        kind: lambda kind=kind: core_of(kind)
        for kind in ("ranks", "tokenizer.json", "word-bpe", "sentencepiece", "bytes")
    },
    **{f"Llama, {name}": lambda name=name: llama_style(name) for name in ("model", "Metaspace")},
    "SmolLM2": lambda: hub_model(SMOLLM),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.once] * name[0].isupper()) for name in SOURCES])
def test_old_ids_stay_no_text_gets_longer_and_every_new_token_is_produced(name, cli, tmp_path):
    old, texts = SOURCES[name](), made_up(KOREAN, 60) + prose()[-40:-30] + prose()[:4]
    old.save(tmp_path / "old")
    result = pragya_tok.extend(tmp_path / "old", tmp_path / "new", learn=texts, add=150, on=made_up(KOREAN, 9, seed=1))
    new, others = pragya_tok.load(tmp_path / "new"), TEXTS + prose()[::20]
    assert (len(new), new.engine.added) == (len(old) + 150, old.engine.added)
    assert old.engine.tokens.items() <= new.engine.tokens.items()
    assert (new.encode_ragged(others).lengths <= old.encode_ragged(others).lengths).all()
    change = result.difference.texts["the text given"]
    assert change.tokens_after < 0.8 * change.tokens_before
    for text in [KOREAN, *(text for text in others if old.decode(old.encode(text), True) == text)]:
        assert new.decode(new.encode(text), True) == text
    engine = new.engine.editable()
    for token in result.difference.added:
        assert engine.parts(token) == [token] or (name == "word-bpe" and not token.endswith("</w>")), token

    expected = lists(new.encode_ragged(texts + others))
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert [row.ids for row in library.encode_batch(texts + others, add_special_tokens=False)] == expected
    if engine.kind == "sentencepiece":
        assert (
            sentencepiece.SentencePieceProcessor(str(tmp_path / "new/tokenizer.model")).encode(texts + others)
            == expected
        )
    assert (new.warm_up(), lists(new.encode_ragged(texts + others))) == (True, expected)
    cli("verify", tmp_path / "new")


def test_the_merges_are_those_of_plain_bpe_on_the_old_tokens():
    engine, texts = core_of("ranks").engine, made_up(KOREAN, 30) + prose()[:2]
    words = [engine.parts(word) for text in texts for word in engine.spelled(text)]
    tokens = sorted({part for word in words for part in word}, key=engine.vocab.get)
    numbered = [([tokens.index(part) for part in word], 1) for word in words]
    expected = []
    for left, right in oracles.learn(numbered, len(tokens), 40, 1):
        expected.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right])
    assert [entry.parts for entry in learned_entries(engine, texts, 40)] == expected


def test_training_in_two_stages_gives_the_vocabulary_of_one():
    texts = prose()[:30]
    first, whole = (pragya_tok.train(texts, vocab_size=size).engine for size in (401, 501))
    later = [entry.token for entry in learned_entries(first, texts, 100)]
    assert later == [whole.tokens[id] for id in range(400, 500)]


def test_the_command_reads_files_holds_text_out_and_ends_with_a_summary(saved, cli, tmp_path):
    corpus = write_lines(tmp_path / "korean.jsonl", made_up(KOREAN, 100))
    lines = cli("extend", saved("ranks"), tmp_path / "out", "--learn", corpus, "--add", 200).out.splitlines()
    assert len(lines) == 4
    assert lines[1].startswith("  added: 200 tokens, such as ")
    assert lines[2].startswith("  on held-out text: ids change in 100% of 3 documents; ")
    assert "ids change in none" in lines[3]
    cli("extend", saved("ranks"), tmp_path / "again", "--learn", corpus, "--add", 200)
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")


@pytest.mark.once
def test_a_pattern_that_cuts_hindi_apart_is_named_with_its_cost_and_can_be_changed(saved, cli, tmp_path):
    corpus = write_lines(tmp_path / "hindi.jsonl", made_up(HINDI, 100))
    command = ["extend", saved(SMOLLM), tmp_path / "out", "--force"]
    refusal = cli(*command, "--token", " है", " हमने", fails=True).err
    assert ("' है', ' हमने'" in refusal, "--pattern keep-marks" in refusal, "--special" in refusal) == (True, True, False)
    assert "will always take at least" in cli(*command, "--learn", corpus, "--add", 300).err
    cut = pragya_tok.load(tmp_path / "out")
    done = cli(*command, "--learn", corpus, "--add", 300, "--token", " है", "--pattern", "keep-marks")
    assert ("changed: pattern" in done.out, "manual: ids change in none" in done.out, done.err) == (True, True, "")
    whole = pragya_tok.load(tmp_path / "out")
    assert len(whole.encode(HINDI)) < 0.6 * len(cut.encode(HINDI))
    assert stock(tmp_path / "out").encode(f"{HINDI} 1234") == whole.encode(f"{HINDI} 1234")
    assert whole.encode(" 1234") == cut.encode(" 1234")
    assert "manual: ids change in none" not in cli(*command, "--pattern", "llama3").out


def test_keep_marks_changes_only_what_counts_as_a_letter():
    assert _keeping_marks(r" ?\p{L}+| ?[^\s\p{L}\p{N}]+|\\p{L}") == r" ?[\p{L}\p{M}]+| ?[^\s\p{L}\p{M}\p{N}]+|\\p{L}"
    assert _keeping_marks(PATTERNS["pragya"]) == PATTERNS["pragya"]


def test_a_token_that_the_text_cannot_fill_the_count_with_is_noted(cli, tmp_path):
    (tmp_path / "tiny.txt").write_text("abc abc")
    assert (
        "only 3 of the 50" in cli("extend", "byte", tmp_path / "out", "--learn", tmp_path / "tiny.txt", "--add", 50).err
    )


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("ranks", ["--learn", "text.txt"], "--add"),
        ("ranks", ["--learn", "text.txt", "--add", "0"], "--add"),
        ("ranks", ["--learn", "absent.txt", "--add", "5"], "No such file"),
        ("ranks", ["--learn", "empty.txt", "--add", "5"], "nothing to learn"),
        ("ranks", ["--pattern", "[a-z]+"], "text would be lost"),
        ("sentencepiece", ["--pattern", "gpt2"], "only byte-level BPE"),
        (BERT, ["--learn", "text.txt", "--add", "5"], "Only BPE"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_written(
    source, arguments, message, saved, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text(KOREAN, "utf-8"), (tmp_path / "empty.txt").touch()
    assert message in cli("extend", saved(source), "out", *arguments, fails=True).err
    assert not (tmp_path / "out").exists()


def test_the_function_replaces_nothing_unasked_and_never_learns_in_place(tmp_path):
    pragya_tok.extend("byte", tmp_path, tokens="hey")
    before = snapshot(tmp_path)
    with pytest.raises(FileExistsError):
        pragya_tok.extend("byte", tmp_path, tokens=["ho"])
    with pytest.raises(ValueError, match="in place"):
        pragya_tok.extend(tmp_path, tmp_path, learn=["ho ho"], add=1, force=True)
    with pytest.raises(TypeError, match="read_documents"):
        pragya_tok.extend("byte", tmp_path / "new", learn="corpus.txt", add=1)
    assert snapshot(tmp_path) == before


def test_added_tokens_that_follow_the_models_keep_their_ids_and_their_text(tmp_path):
    document = json.loads(core_of("tokenizer.json").export())
    library = tokenizers.Tokenizer.from_str(json.dumps(document))
    library.add_tokens(["<think>", "naïve"]), library.add_special_tokens(["<|end|>"])
    library.save(str(tmp_path / "tokenizer.json"))
    old, text = pragya_tok.load(tmp_path / "tokenizer.json"), "<think>a naïve one<|end|>"
    new = pragya_tok.extend(tmp_path / "tokenizer.json", tmp_path / "new", learn=made_up(KOREAN, 9), add=20).tokenizer
    assert stock(tmp_path / "new").encode(text) == new.encode(text) == old.encode(text)
    assert new.decode(new.encode(text)) == old.decode(old.encode(text))
