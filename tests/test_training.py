"""Training, and reusing what was trained."""

import gzip
import random
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import regex
import tokenizers

import pragya_tok
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kinds.ranks import RUST
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.training import counting
from pragya_tok.training.from_files import smaller_vocabularies
from pragya_tok.training.learner import learn_merges
from tests import oracles
from tests.conftest import hub_model, remote, run_python, stock
from tests.loopback_hub import RefusalError
from tests.material import BERT, KOREAN, SENTENCES, TEXTS, golden, made_up, prose, snapshot, write_lines

TURNS = [f"<|{name}_{end}|>" for name in ("user", "assistant", "python", "output") for end in ("start", "end")]
REASONING = list(golden("reasoning/tokenizer.json.meta.json")["special_ids"])
STARTING = "import sys, pragya_tok; print(len(pragya_tok.load_or_train('tok', files={!r}, {})))"
# By preset: its special tokens, whether they come first, its framing, and its padding side.
PRESETS = {
    "pragya": (["<|bos|>"], False, ["<|bos|>"], "left"),
    "chat": (["<|bos|>", *TURNS, "<|pad|>", *(f"<|reserved_{n}|>" for n in range(16))], False, ["<|bos|>"], "left"),
    "reasoning": (REASONING, True, [], "left"),
    "dialogue": (["[PAD]", "[UNK]", "[CLS]", "[SEP]"], True, ["[CLS]", "[SEP]"], "right"),
    "document": (["<pad>", "<unk>", "<bos>", "<eos>", "<doc>", "<query>", "<ans>", "<sep>"], True, [], "left"),
    "sentencepiece": (["<unk>", "<s>", "</s>", "<pad>"], True, ["<s>"], "left"),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", prose())


@pytest.mark.parametrize("seed", range(20))
def test_the_learner_equals_the_plain_one(seed):
    chance, alphabet = random.Random(seed), [2, 3, 9, 3000][seed % 4]
    letters = chance.sample(range(alphabet), min(alphabet, 6))
    words = [(chance.choices(letters, k=chance.randint(1, 14)), chance.choice([1, 1, 2, 90, 2**33])) for _ in range(60)]
    symbols, bounds = Ragged.from_lists([word for word, _ in words])
    learned = learn_merges(symbols, bounds, np.array([count for _, count in words]), alphabet, 400, 1 + seed % 2)
    assert learned[:, :2].tolist() == oracles.learn(words, alphabet, 400, 1 + seed % 2)


def counted(texts, budget=1 << 24):
    counter = counting.Counter(compile_pattern(PATTERNS["gpt2"], RUST), budget)
    pieces = counter.count_all([(texts[at : at + 50], 1) for at in range(0, len(texts), 50)], list)
    return dict(zip(map(bytes, Ragged(pieces.piece_bytes, pieces.bounds).rows()), pieces.counts.tolist(), strict=True))


def test_pieces_are_counted_exactly_as_the_tables_grow():
    texts = [*prose(), *(" ".join(f"{n * 7919:020}" for n in range(at, at + 5000)) for at in range(0, 450_000, 5000))]
    assert counted(texts) == Counter(
        piece.encode() for text in texts for piece in regex.findall(PATTERNS["gpt2"], text)
    )


def test_past_the_cap_the_rarest_pieces_go(caplog):
    kept = counted([f" common {number}" for number in range(20_000)], budget=10_000)
    assert kept[b" common"] == 20_000
    assert sum(len(piece) + counting.PIECE_COST for piece in kept) <= 10_000
    assert "rarest" in caplog.text


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_gives_a_folder_that_loads_both_ways(preset, corpus, cli, tmp_path):
    specials, come_first, framing, side = PRESETS[preset]
    cli("train", corpus, "--out", tmp_path, "--preset", preset, "--vocab-size", 1100)
    tok, first = remote(tmp_path), 0 if come_first else 1100 - len(specials)
    assert (len(tok), tok.padding_side, tok.convert_ids_to_tokens(tok.encode(""))) == (1100, side, framing)
    assert tok.get_added_vocab() == {token: id for id, token in enumerate(specials, first)}
    assert stock(tmp_path)(TEXTS) == tok(TEXTS)
    texts = [*TEXTS, "\0\x7f unseen: ᚠ𒀀"]
    assert preset == "document" or tok.batch_decode(tok(texts).input_ids, skip_special_tokens=True) == texts
    assert (tmp_path / "tokenizer.json.meta.json").exists() == (preset == "reasoning")
    assert (bool(tok.chat_template), tok.split_special_tokens) == (preset == "chat", preset == "pragya")
    assert preset != "chat" or (tok.eos_token, tok.pad_token) == ("<|assistant_end|>", "<|pad|>")
    cli("verify", tmp_path)


@pytest.mark.once
def test_the_result_is_the_same_in_every_process_and_for_any_thread_count(corpus):
    code = f"""
import hashlib, pragya_tok
for preset in ("pragya", "dialogue", "document", "sentencepiece"):
    tok = pragya_tok.train(pragya_tok.read_documents({str(corpus)!r}), preset, 2000)
    print(hashlib.sha1(tok.engine.data).hexdigest())
"""
    assert len({run_python("-c", code, env={"PRAGYA_TOK_THREADS": count}).stdout for count in "14"}) == 1


def test_held_out_compression_is_that_of_tokenizers():
    held_out, texts = prose()[::5], [text for place, text in enumerate(prose()) if place % 5]
    ours = pragya_tok.train(texts, vocab_size=2001, pattern="gpt2")
    theirs = tokenizers.ByteLevelBPETokenizer()
    theirs.train_from_iterator(texts, 2000, min_frequency=0, show_progress=False)
    assert len(ours.encode_ragged(held_out).ids) == pytest.approx(
        sum(map(len, theirs.encode_batch(held_out))), rel=0.005
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_special_strings_in_the_corpus_are_never_learned(preset):
    with pytest.warns(UserWarning, match="fills only"):
        tok = pragya_tok.train(["one MARKERMARKER two MARKER </w>"] * 50, preset, 900, special_tokens=["MARKER"])
    assert [token for token in tok.engine.vocab if "MA" in token] == ["MARKER"]


def test_the_document_preset_merges_only_pairs_seen_twice():
    with pytest.warns(UserWarning, match="fills only 15 "):
        tok = pragya_tok.train(["ab ab xy"], "document")
    assert "ab</w>" in tok.engine.vocab
    assert "xy" not in tok.engine.vocab


def test_the_default_pattern_keeps_marks_with_their_letters():
    tok = pragya_tok.train([" हिन्दी น้ำขึ้น"] * 9, vocab_size=280)
    assert [len(tok.engine.pieces(word)) for word in (" हिन्दी", " น้ำขึ้น")] == [1, 1]


def test_any_pattern_can_split_and_a_very_long_piece_is_no_problem():
    tok = pragya_tok.train([*SENTENCES, "a" * 100_000, "é" * 2001], vocab_size=400, pattern=r"\b\w+|\W")
    assert tok.decode(tok.encode(SENTENCES[0]), True) == SENTENCES[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vocab_size": 256}, "at least 257"),
        ({"preset": "document", "vocab_size": 20}, "too small"),
        ({"preset": "sentencepiece", "vocab_size": 265}, "too small"),
        ({"preset": "nope"}, "not a preset"),
        ({"pattern": r"\w+"}, "text would be lost"),
        ({"pattern": r"\b\w+"}, "text would be lost"),
        ({"pattern": "(x"}, "regex"),
        ({"preset": "document", "pattern": "gpt2"}, "no pattern"),
        ({"special_tokens": ["a"]}, "cannot be a special token"),
        ({"texts": ["", ""]}, "no text"),
    ],
)
def test_what_cannot_be_trained_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        pragya_tok.train(**{"texts": SENTENCES, **arguments})


def test_the_command_reads_a_pipe_and_reports_the_true_size(corpus, cli, tmp_path):
    cli("train", corpus, "--out", tmp_path / "file", "--vocab-size", 500)
    cli("train", "-", "--out", tmp_path / "pipe", "--vocab-size", 500, stdin=gzip.compress(corpus.read_bytes()))
    assert snapshot(tmp_path / "file") == snapshot(tmp_path / "pipe")
    assert "fills only 258 of the 12,288" in cli("train", "-", "--out", tmp_path / "tiny", stdin=b"ab").err


def test_an_interrupt_leaves_nothing(corpus, cli, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupted)
    cli("train", corpus, "--out", tmp_path / "new/out", "--vocab-size", 300, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_saved_tokenizer_is_reused_and_must_have_the_requested_tokens(corpus, tmp_path):
    trained = pragya_tok.load_or_train(tmp_path / "tok", files=[corpus], vocab_size=600)
    assert pragya_tok.load_or_train(tmp_path / "tok", hub_model=BERT).engine.tokens == trained.engine.tokens
    with pytest.raises(ValueError, match=r"no \[SELF\]"):
        pragya_tok.load_or_train(tmp_path / "tok", files=[corpus], speaker_tokens=True)


def test_a_hub_model_gets_the_speaker_tokens_after_its_own(tmp_path):
    tok = pragya_tok.load_or_train(tmp_path / "tok", hub_model=BERT, speaker_tokens=True)
    assert (len(tok), tok.special_ids["[OTHER]"], tok.encode(TEXTS[0])) == (
        30524,
        30523,
        hub_model(BERT).encode(TEXTS[0]),
    )


@pytest.mark.once
def test_a_hub_fault_never_switches_vocabularies_unless_allowed(corpus, hub, tmp_path):
    def broken(*_):
        raise RefusalError(400)

    hub.before = broken
    code = STARTING.format(str(corpus), "hub_model='a/b', vocab_size=600, %s")
    assert "train_if_unavailable" in run_python("-c", code % "", env=hub.env, cwd=tmp_path, fails=True).stderr
    assert not (tmp_path / "tok").exists()
    assert run_python("-c", code % "train_if_unavailable=True", env=hub.env, cwd=tmp_path).stdout == "600\n"


@pytest.mark.once
def test_processes_that_start_at_once_end_with_one_tokenizer(corpus, tmp_path):
    code = STARTING.format(str(corpus), "vocab_size=int(sys.argv[1])")
    ranks = [
        subprocess.Popen([sys.executable, "-c", code, size], cwd=tmp_path, stdout=subprocess.PIPE)
        for size in ("500", "600", "700")
    ]
    assert {int(rank.communicate()[0]) for rank in ranks} == {len(pragya_tok.load(tmp_path / "tok"))}


def test_a_weight_counts_as_that_many_copies():
    english, korean = prose()[:30], made_up(KOREAN, 10)
    weighted = pragya_tok.train(english, vocab_size=600, weighted=[(korean, 2.5)])
    assert weighted.engine.data == pragya_tok.train(english * 2 + korean * 5, vocab_size=600).engine.data
    assert weighted.engine.data != pragya_tok.train(english + korean, vocab_size=600).engine.data


def test_the_command_weights_files_and_measures_each_on_text_that_it_held_out(cli, tmp_path):
    english, korean = (
        write_lines(tmp_path / "en.jsonl", prose() * 3),
        write_lines(tmp_path / "ko.jsonl", made_up(KOREAN, 9)),
    )

    def report(*options):
        out = cli("train", english, korean, "--out", tmp_path / "out", "--force", "--vocab-size", 600, *options).out
        return [re.split(r"\s{2,}", line)[1:] for line in out.splitlines() if ".jsonl" in line]

    plain, weighted = report(), report("--weight", f"{tmp_path}/k*=300", "--plot", tmp_path / "sizes.svg")
    assert [row[:2] for row in weighted] == [["held-out text", "1"], ["training text", "300"]]
    assert (float(weighted[1][2]) > 1.5 * float(plain[1][2]), (tmp_path / "sizes.svg").exists()) == (True, True)
    assert "--weight FILE=3" in cli("train", english, *[korean] * 3, "--out", tmp_path / "other", fails=True).err
    for wrong in ("5", f"{korean}=many", f"{korean}=0"):
        assert "weight" in cli("train", english, "--weight", wrong, "--out", tmp_path / "other", fails=True).err


@pytest.mark.parametrize("preset", ["chat", "reasoning", "document", "sentencepiece"])
def test_a_vocabularys_start_is_what_a_smaller_training_gives(preset):
    *_, smaller, _ = smaller_vocabularies(pragya_tok.train(texts := prose()[:40], preset, 900))
    trained = pragya_tok.train(texts, preset, smaller.size).engine
    assert smaller.size < 900
    assert smaller.encode(prose()[40:60]).lengths.tolist() == trained.encode(prose()[40:60]).lengths.tolist()
