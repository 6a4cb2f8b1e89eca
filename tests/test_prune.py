"""`pragya-tok prune`."""

import json
import tracemalloc

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

import pragya_tok
from pragya_tok.adapt import resizing
from pragya_tok.adapt.config_ids import with_ids
from pragya_tok.adapt.weights import Tensor
from tests.conftest import core_of, hub_model, llama_style, remote, stock
from tests.material import BERT, ROBERTA, SMOLLM, T5, TEXTS, edit_json, lists, prose, snapshot, write_lines
from tests.models import tiny_bert, tiny_llama

SOURCES = {
    "ranks": (lambda: core_of("ranks"), 1500),
    "tokenizer.json": (lambda: core_of("tokenizer.json"), 500),
    "word-bpe": (lambda: core_of("word-bpe"), len(core_of("word-bpe")) - 40),
    "sentencepiece": (lambda: core_of("sentencepiece"), 600),
    "Llama's model": (lambda: llama_style("model"), 1500),
    "RoBERTa": (lambda: hub_model(ROBERTA), 1500),
    "BERT": (lambda: hub_model(BERT), 3000),
    "T5": (lambda: hub_model(T5), 1000),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.once] * name[0].isupper()) for name in SOURCES])
def test_whatever_could_be_spelled_still_can_and_every_kept_token_is_reached(name, cli, tmp_path):
    make, size = SOURCES[name]
    (old := make()).save(tmp_path / "old")
    result = pragya_tok.prune(tmp_path / "old", tmp_path / "new", on=prose()[:40], vocab_size=size)
    new, texts = pragya_tok.load(tmp_path / "new"), TEXTS + prose()[::20]
    assert (len(new), list(new.engine.added), new.settings.roles) == (size, list(old.engine.added), old.settings.roles)
    written = json.loads((tmp_path / "new/old_to_new_ids.json").read_text())
    assert {new_id: old.engine.tokens[int(id)] for id, new_id in written.items()} == new.engine.tokens
    for text in texts:
        assert new.decode(new.encode(text)) == old.decode(old.encode(text)), text
    assert stock(tmp_path / "new")(texts).input_ids == list(map(new.encode, texts))
    before, after = old.engine.editable(), new.engine.editable()
    for token in after.vocab.keys() - after.added.keys() if after.model_type == "BPE" else ():
        assert (after.parts(token) == [token]) or before.parts(token) != [token], token
    change = result.difference.texts["held-out text"]
    assert change.tokens_after < 1.6 * change.tokens_before
    cli("verify", tmp_path / "new")


def test_a_text_that_fits_keeps_its_tokens_and_the_rest_of_the_room_goes_to_the_earliest(saved, tmp_path):
    old, texts = core_of("ranks"), prose()[:2]
    result = pragya_tok.prune(saved("ranks"), tmp_path, on=texts, vocab_size=3000)
    renumbered = [[result.new_ids[id] for id in row] for row in lists(old.encode_ragged(texts))]
    assert lists(result.tokenizer.encode_ragged(texts)) == renumbered
    assert result.new_ids[2000] == 2000


def test_the_tokens_that_the_text_needs_most_beat_the_earliest(saved, tmp_path):
    texts = prose()[:60]
    pruned = pragya_tok.prune(saved("ranks"), tmp_path, on=texts[::2], vocab_size=1000).tokenizer
    engine = core_of("ranks").engine
    earliest = engine.restricted({id: place for place, id in enumerate([*range(991), *engine.special_ids.values()])})
    assert len(pruned.encode_ragged(texts[1::2]).ids) < 0.85 * len(earliest.encode(texts[1::2]).ids)


@pytest.mark.once
def test_smollm2_keeps_the_logits_of_the_kept_tokens_and_generates(cli, tmp_path):
    corpus, out = write_lines(tmp_path / "text.jsonl", prose()[:100]), tmp_path / "out"
    assert "removed: 33,152 tokens" in cli("prune", SMOLLM, out, "--on", corpus, "--vocab-size", 16_000).out
    old, new = (
        transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32) for source in (SMOLLM, out)
    )
    kept, tok = torch.tensor(list(map(int, json.loads((out / "old_to_new_ids.json").read_text())))), remote(out)
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    inputs = tok.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    with torch.no_grad():
        torch.testing.assert_close(
            new(**inputs).logits, old(kept[inputs["input_ids"]]).logits[..., kept], atol=1e-4, rtol=1e-4
        )
    answer = new.generate(**inputs, max_new_tokens=12, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert "Paris" in tok.decode(answer)
    cli("verify", out)


@pytest.mark.parametrize(("is_tied", "dtype"), [(True, torch.float32), (False, torch.bfloat16)])
def test_embeddings_head_and_every_id_in_the_configs_are_renumbered(is_tied, dtype, cli, tmp_path):
    core, source, out = core_of("ranks"), tmp_path / "old", tmp_path / "new"
    old = tiny_llama(pragya_tok.to_transformers(core), tie_word_embeddings=is_tied, vocab_size=12_352).to(dtype)
    old.save_pretrained(source, max_shard_size="300KB")
    core.save(source)
    edit_json(source / "generation_config.json", suppress_tokens=[12_000], bad_words_ids=[[11_000, 11_001]])
    before = snapshot(source)
    new_ids = pragya_tok.prune(source, out, on=prose()[:5], vocab_size=600).new_ids
    assert snapshot(source) == before

    new = transformers.AutoModelForCausalLM.from_pretrained(out, dtype=dtype)
    assert (new.config.vocab_size, new.config.bos_token_id) == (600, new_ids[core.bos_id])
    assert new.generation_config.suppress_tokens == [new_ids[12_000]]
    assert new.generation_config.bad_words_ids == [[new_ids[11_000], new_ids[11_001]]]
    for name, weights in old.state_dict().items():
        assert torch.equal(new.state_dict()[name], weights[list(new_ids)] if len(weights) == 12_352 else weights)
    cli("verify", out)


def test_an_output_bias_shrinks_too(saved, tmp_path):
    pragya_tok.load(saved(BERT)).save(source := tmp_path / "old")
    (old := tiny_bert(remote(source), transformers.BertForMaskedLM)).save_pretrained(source)
    kept = torch.tensor(list(pragya_tok.prune(source, tmp_path / "new", on=prose()[:5], vocab_size=3000).new_ids))
    ids = remote(tmp_path / "new")("the river", return_tensors="pt").input_ids
    logits = transformers.BertForMaskedLM.from_pretrained(tmp_path / "new")(ids).logits
    torch.testing.assert_close(logits, old(kept[ids]).logits[..., kept])


def test_ids_are_found_wherever_configs_keep_them():
    config = {
        "eos_token_id": [1, 2],
        "pad_token_id": -1,
        "image_token_index": 3,
        "forced_decoder_ids": [[1, None], [2, 4]],
        "lang_to_id": {"<|ko|>": 5},
        "text_config": {"bos_token_id": 6, "num_hidden_layers": 2},
        "max_new_tokens": 7,
    }
    assert with_ids(config, lambda id: 10 * id) == config | {
        "eos_token_id": [10, 20],
        "image_token_index": 30,
        "forced_decoder_ids": [[1, None], [2, 40]],
        "lang_to_id": {"<|ko|>": 50},
        "text_config": {"bos_token_id": 60, "num_hidden_layers": 2},
    }


def test_weights_are_streamed_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(resizing, "BLOCK_BYTES", 1 << 16)
    table = np.random.default_rng(0).random((20_000, 128), np.float32)
    save_file({"wte.weight": table, "other": table}, tmp_path / "old")
    rows = resizing.Rows(range(0, 20_000, 2), [[1, 3]])
    tracemalloc.start()
    resizing.write_resized(tmp_path / "old", tmp_path / "new", [Tensor("wte.weight", "old", table.shape)], rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 8
    np.testing.assert_allclose(load_file(tmp_path / "new")["wte.weight"], [*table[::2], table[[1, 3]].mean(0)])


@pytest.mark.parametrize(
    ("size", "text", "message"),
    [(100, "a", "265 ids have to stay"), (99_999, "a", "nothing to prune"), (500, "", "no text")],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_written(size, text, message, saved, cli, tmp_path):
    (tmp_path / "text.txt").write_text(text)
    command = ["prune", saved("ranks"), tmp_path / "out", "--on", tmp_path / "text.txt", "--vocab-size", size]
    assert message in cli(*command, fails=True).err
    assert not (tmp_path / "out").exists()


def test_it_never_prunes_in_place(tmp_path):
    core_of("ranks").save(tmp_path)
    with pytest.raises(ValueError, match="in place"):
        pragya_tok.prune(tmp_path, tmp_path, on=["a"], vocab_size=500, force=True)
