"""`pragya-tok extend`."""

import pytest
import torch
import transformers

import pragya_tok
from tests.conftest import core_of, remote, stock
from tests.material import BERT, DISTILGPT2, TEXTS, prose, snapshot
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
def test_a_token_that_the_pattern_splits_is_refused(name, saved, cli, tmp_path):
    assert "could never produce" in cli("extend", saved(name), tmp_path / "out", "--token", "two words", fails=True).err
    assert not (tmp_path / "out").exists()


@pytest.mark.once
def test_distilgpt2_keeps_its_logits_and_generates(cli, tmp_path):
    cli("extend", DISTILGPT2, tmp_path, "--special", "<tool>", "--token", " Pragya")
    old, new = (transformers.AutoModelForCausalLM.from_pretrained(source) for source in (DISTILGPT2, tmp_path))
    tok = remote(tmp_path)
    ids = tok("The river rose overnight", return_tensors="pt").input_ids
    torch.testing.assert_close(new(ids).logits[..., :50257], old(ids).logits)
    assert torch.equal(*(model.generate(ids, max_new_tokens=6, do_sample=False) for model in (old, new)))
    ids = tok("<tool> Pragya", return_tensors="pt").input_ids
    assert ids.tolist() == [[50257, 50258]]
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
    assert new.config.vocab_size == max(rows, 12_290)
    for name, weights in old.state_dict().items():
        grown = new.state_dict()[name]
        assert torch.equal(grown[:12_288], weights[:12_288])
        if len(weights) == rows:
            means = [weights[:12_288].float().mean(0), weights[core.encode(" Zorblax", False)].float().mean(0)]
            torch.testing.assert_close(grown[12_288:12_290], torch.stack(means).to(dtype))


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
