"""`pragya-tok extend`."""

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

import pragya_tok
from pragya_tok.adapt.growing import grown
from tests.conftest import core_of, hub_model, llama_style, remote, stock
from tests.material import BERT, DISTILGPT2, SMOLLM, T5, TEXTS, lists, prose, snapshot
from tests.models import tiny_bert, tiny_llama


def test_every_kind_keeps_its_ids_and_gives_the_new_ones(folder, core, kind, cli, tmp_path):
    cli("extend", folder, tmp_path, "--special", "<tool>", "</tool>", "--token", " Zorblax")
    tok = pragya_tok.load(tmp_path)
    assert core.engine.tokens.items() <= tok.engine.tokens.items()
    assert list(map(tok.encode, TEXTS)) == list(map(core.encode, TEXTS))
    assert tok.encode("<tool></tool>", False, False, split_special_tokens=False) == [len(core), len(core) + 1]
    assert tok.encode("a Zorblax", False, False)[-1] == len(tok) - 1
    assert stock(tmp_path)(["a Zorblax"]) == remote(tmp_path)(["a Zorblax"])
    cli("verify", tmp_path)


def test_special_tokens_use_reserved_slots_first(cli, tmp_path):
    (old := pragya_tok.train(prose(), "chat", 400)).save(tmp_path / "old")
    cli("extend", tmp_path / "old", tmp_path / "new", "--special", *(f"<s{number}>" for number in range(17)))
    new = pragya_tok.load(tmp_path / "new")
    assert (len(new), new.special_ids["<s0>"], new.special_ids["<s16>"]) == (
        401,
        old.special_ids["<|reserved_0|>"],
        400,
    )


@pytest.mark.parametrize("name", ["ranks", "tokenizer.json", "word-bpe"])
def test_tokens_that_the_pattern_splits_are_listed_together_and_the_others_are_added(name, saved, cli, tmp_path):
    command = ["extend", saved(name), tmp_path / "out", "--token", "two words", "three more words"]
    assert "splits them: 'two words', 'three more words'" in cli(*command, fails=True).err
    assert not (tmp_path / "out").exists()
    done = cli(*command, " Zorblax")
    assert "'two words', 'three more words'" in done.err
    assert "--special" not in done.err
    assert len(pragya_tok.load(tmp_path / "out").encode(" Zorblax", False, False)) == 1


def test_a_word_that_was_one_token_stays_one(tmp_path):
    old, words = hub_model(SMOLLM), [" initial", " adapter", " initially", " Canada"]
    new, ids, _ = grown(old, tokens=[" ini", " ada"])
    assert lists(new.encode_ragged(words)) == lists(old.encode_ragged(words))
    assert new.encode("buku ini ada")[-2:] == [ids[" ini"], ids[" ada"]]
    assert new.engine.added == old.engine.added


@pytest.mark.parametrize("name", ["model", "Prepend", "Metaspace"])
def test_a_llama_style_vocabulary_uses_a_new_word_inside_a_sentence_and_decodes_it(name, tmp_path):
    old, text = llama_style(name), "我们把饕餮大米搬上了山坡, said Zorblax."
    new, ids, refused = grown(old, tokens=[" Zorblax", "饕餮大米", " ini"])
    new.save(tmp_path)
    encoded = new.encode(text)
    assert (not refused, set(ids.values()) - {ids[" ini"]} <= set(encoded)) == (True, True)
    assert new.decode(encoded, True) == stock(tmp_path).decode(encoded, skip_special_tokens=True) == text
    assert stock(tmp_path).encode(text) == encoded
    assert new.encode("an initial") == old.encode("an initial")


@pytest.mark.parametrize("name", [BERT, T5, "T5's model"])
def test_word_piece_and_unigram_get_real_pieces(name):
    old = pragya_tok.load(hf_hub_download(T5, "spiece.model")) if name.endswith("model") else hub_model(name)
    ending = "##zzle" if name == BERT else "zorq"
    new, ids, refused = grown(old, tokens=[" zorblax", " zorbla", ending])
    assert (refused, new.engine.added, len(new)) == ({}, old.engine.added, len(old) + 3 - (ending in old.engine.vocab))
    assert new.encode("a zorblax, a zorbla", False, False).count(ids[" zorblax"]) == 1
    assert new.decode(new.encode("the zorblax rose"), True) == "the zorblax rose"
    assert lists(new.encode_ragged(TEXTS + prose()[:20])) == lists(old.encode_ragged(TEXTS + prose()[:20]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", b" Zorblax\n\xc3\xa9lan\n"),
        ("list.txt", b"\xef\xbb\xbf Zorblax \r\n\r\n\xc3\xa9lan"),
        ("list.JSON", b'[" Zorblax", "\\u00e9lan"]'),
    ],
)
def test_a_list_of_tokens_is_read_however_it_was_saved(name, content, cli, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert "steps towards" in cli("extend", "byte", tmp_path / "out", "--tokens-from", tmp_path / name).out
    assert pragya_tok.load(tmp_path / "out").encode_ragged([" Zorblax", "élan"]).lengths.tolist() == [1, 1]


@pytest.mark.once
def test_distilgpt2_keeps_its_logits_and_generates(cli, tmp_path):
    cli("extend", DISTILGPT2, tmp_path, "--special", "<tool>", "--token", " Pragya")
    old, new = (transformers.AutoModelForCausalLM.from_pretrained(source) for source in (DISTILGPT2, tmp_path))
    tok = remote(tmp_path)
    ids = tok("The river rose overnight", return_tensors="pt").input_ids
    torch.testing.assert_close(new(ids).logits[..., :50257], old(ids).logits)
    assert torch.equal(*(model.generate(ids, max_new_tokens=6, do_sample=False) for model in (old, new)))
    ids = tok("<tool> Pragya", return_tensors="pt").input_ids
    assert ids.tolist() == [[50257, len(tok) - 1]]
    assert new.generate(ids, max_new_tokens=3, min_new_tokens=3).shape == (1, 5)
    cli("verify", tmp_path)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize(("is_tied", "rows"), [(True, 12_288), (False, 12_288), (False, 12_289), (False, 12_352)])
def test_embeddings_and_head_grow_from_the_old_rows(dtype, is_tied, rows, cli, tmp_path):
    core = core_of("ranks")
    old = tiny_llama(pragya_tok.to_transformers(core), tie_word_embeddings=is_tied, vocab_size=rows).to(dtype)
    old.save_pretrained(tmp_path / "old", max_shard_size="300KB")
    core.save(tmp_path / "old")
    before = snapshot(tmp_path / "old")
    cli("extend", tmp_path / "old", tmp_path / "new", "--special", "<tool>", "--token", " Zorblax")
    assert snapshot(tmp_path / "old") == before

    new = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "new", dtype=dtype)
    size = len(pragya_tok.load(tmp_path / "new"))
    assert new.config.vocab_size == max(rows, size)
    for name, weights in old.state_dict().items():
        larger = new.state_dict()[name]
        assert torch.equal(larger[:12_288], weights[:12_288])
        if len(weights) == rows:
            means = [weights[:12_288].float().mean(0), weights[core.encode(" Zorblax", False)].float().mean(0)]
            torch.testing.assert_close(larger[[12_288, size - 1]], torch.stack(means).to(dtype))
            assert torch.equal(larger[size:], weights[size:])


def test_an_output_bias_grows_too(saved, cli, tmp_path):
    pragya_tok.load(saved(BERT)).save(tmp_path)
    old = tiny_bert(remote(tmp_path), transformers.BertForMaskedLM)
    old.save_pretrained(tmp_path)
    assert "--force" in cli("extend", tmp_path, tmp_path, "--special", "[NEW]", fails=True).err
    cli("extend", tmp_path, tmp_path, "--special", "[NEW]", "--force")
    ids = torch.tensor([[101, 2000, 102]])
    logits = transformers.BertForMaskedLM.from_pretrained(tmp_path)(ids).logits
    assert logits.shape[-1] == 30523
    torch.testing.assert_close(logits[..., :-1], old(ids).logits)


def test_weights_that_cannot_be_grown_are_refused(cli, tmp_path):
    core_of("bytes").save(tmp_path / "old")
    (tmp_path / "old/pytorch_model.bin").write_bytes(b"")
    assert "only safetensors" in cli("extend", tmp_path / "old", tmp_path / "new", "--special", "<x>", fails=True).err
    assert not (tmp_path / "new").exists()
