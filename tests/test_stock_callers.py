"""The calls that transformers and other libraries make on a stock fast tokenizer."""

import copy
import gc
import json
import logging
import pickle
import weakref
from types import MethodType

import pytest
import tokenizers
import torch
import transformers

import pragya_tok
from pragya_tok import PragyaTokenizer
from pragya_tok.runtime.hf import unknown_arguments
from tests.conftest import remote, standalone, stock
from tests.downloads import mistral_file
from tests.material import TEMPLATE
from tests.models import tiny_llama

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"


def test_every_public_attribute_of_the_stock_class_is_there(saved):
    ours, theirs = remote(saved(GPT2)), stock(saved(GPT2))
    assert [name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name) and not hasattr(ours, name)] == []
    assert (ours.add_prefix_space, getattr(theirs, "backend", "tokenizers")) == (False, ours.backend)


def test_sglang_and_vllm_decode_and_probe(tok, folder):
    theirs, ids = stock(folder), tok.encode("the end . is", add_special_tokens=False)
    for options in ({"spaces_between_special_tokens": True}, {"clean_up_tokenization_spaces": True}):
        assert tok.batch_decode([ids], True, **options) == theirs.batch_decode([ids], True, **options)
    assert tok.convert_tokens_to_ids(["<|image_pad|>"]) == theirs.convert_tokens_to_ids(["<|image_pad|>"])
    assert tok.convert_ids_to_tokens([len(tok) + 5]) == theirs.convert_ids_to_tokens([len(tok) + 5])


def test_an_argument_that_nobody_knows_is_named_once(folder, caplog):
    unknown_arguments._warn_once.cache_clear()
    known = {"legacy": False, "fix_mistral_regex": True, "use_fast": True, "from_slow": False, "sp_model_kwargs": {}}
    tok = remote(folder, min_pixels=4, max_len=50, **known)
    assert tok("the", paddding=True) == tok("the", paddding=False) == remote(folder)("the")
    assert tok.decode([], group_tokens=True) == ""
    assert [record.args[0] for record in caplog.records] == ["min_pixels", "paddding", "group_tokens"]
    assert (tok.init_kwargs["min_pixels"], tok.model_max_length) == (4, 50)


def test_fix_mistral_regex_mends_mistrals_files_only(tmp_path):
    library = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(id): id for id in range(100_001)}, "0"))
    library.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"\p{N}{1,3}"), "isolated")
    for added, expected in (("<other>", [123]), ("[INST]", [1, 2, 3])):
        library.add_special_tokens([added])
        library.save(str(tmp_path / "tokenizer.json"))
        assert PragyaTokenizer.from_pretrained(tmp_path, fix_mistral_regex=True).encode("123") == expected


@pytest.mark.parametrize("source", [T5, "mistral"])
def test_add_prefix_space_is_honoured_where_the_vocabulary_has_a_prefix(source):
    source = mistral_file("model.v1") if source == "mistral" else source
    on, off = (PragyaTokenizer.from_pretrained(source, add_prefix_space=wanted) for wanted in (True, False))
    assert (on.tokenize("the"), off.tokenize("the"), off.add_prefix_space) == (["▁the"], ["the"], False)


def test_the_stock_ways_to_save(tok, tmp_path):
    tok.chat_template = TEMPLATE
    tok._set_processor_class("LlavaProcessor")
    tok.save_pretrained(
        tmp_path, save_format="hf", save_jinja_files=False, legacy_format=False, safe_serialization=True
    )
    config = json.loads((tmp_path / "tokenizer_config.json").read_text("utf-8"))
    assert (config["processor_class"], list(tmp_path.glob("*.jinja"))) == ("LlavaProcessor", [])
    assert config["chat_template"] == remote(tmp_path).chat_template == stock(tmp_path).chat_template == TEMPLATE
    written = tok.save_pretrained(tmp_path / "other", filename_prefix="mine")
    assert str(tmp_path / "other/mine-tokenizer.json") in written
    assert sorted(written) == sorted(map(str, (tmp_path / "other").iterdir()))


def test_the_framing_follows_a_role_however_it_is_given(saved):
    tok, given = remote(saved("bytes")), remote(saved("bytes"), eos_token="<sep>")
    tok.eos_token = "<sep>"
    assert tok.encode("a") == given.encode("a") == pragya_tok.load("byte").with_settings(eos="<sep>").encode("a")
    assert tok.encode("a")[-1] == tok.backend_tokenizer.encode("a").ids[-1] == 3
    roberta = PragyaTokenizer.from_pretrained("FacebookAI/roberta-base", eos_token="<mask>")
    assert roberta.decode(roberta.encode("a", "b")) == "<s>a<mask><mask>b<mask>"


def test_each_tokenizer_warns_once_of_a_text_that_is_too_long(saved, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    for _ in range(2):
        tok = remote(saved("bytes"), model_max_length=3)
        tok("long text"), tok(["long text"])
    assert len({id(record) for record in caplog.records if "longer than" in record.message}) == 2


def test_a_cycle_through_a_returned_list_is_collected():
    class Holder:
        pass

    tok, holder = pragya_tok.to_transformers(pragya_tok.load()), Holder()
    assert tok.warm_up()
    holder.row = tok(["one text", "another"])["input_ids"][0]
    holder.row.append(holder)
    alive = weakref.ref(holder)
    del holder
    gc.collect()
    assert alive() is None


def test_llama_factory_and_axolotl_set_a_tokenizer_up(folder):
    def set_up(load):
        tok = load(folder, use_fast=True, split_special_tokens=False, padding_side="right", cache_dir=None, token=None)
        if "PreTrainedTokenizerBase" not in str(tok._pad.__func__):
            tok._pad = MethodType(transformers.PreTrainedTokenizerBase._pad, tok)
        tok.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
        tok.init_kwargs["padding_side"] = "left"
        added = tok.add_special_tokens({"pad_token": transformers.AddedToken(tok.eos_token, normalized=False)})
        batch = tok.pad([{"input_ids": tok.encode(text)} for text in ("the", "the end")], pad_to_multiple_of=8)
        return added, dict(batch)

    assert set_up(remote)[1] == set_up(stock)[1]
    assert set_up(remote)[0] == 0


@pytest.mark.parametrize(("load", "name"), [(remote, GPT2), (standalone, GPT2), (remote, "ranks")])
def test_sentence_transformers_lower_cases_through_the_backend(load, name, saved, tmp_path):
    tok, untouched = load(saved(name)), load(saved(name))
    tok.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    copy.copy(tok).save_pretrained(tmp_path)
    for each in (tok, load(tmp_path), pickle.loads(pickle.dumps(tok))):
        assert each("THE END") == untouched("the end") != untouched("THE END")
    tok.backend_tokenizer.add_tokens(["<new>"])
    with pytest.raises(ValueError, match="fixed"):
        tok("<new>")


def test_train_new_from_iterator_gives_a_stock_tokenizer(saved):
    new = remote(saved(GPT2)).train_new_from_iterator(["aaaa bbbb"] * 5, 300)
    assert (new.tokenize("aaaa bbbb"), new.eos_token) == (["aaaa", "Ġbbbb"], "<|endoftext|>")


def test_assisted_generation_across_two_vocabularies(saved):
    def generate(load):
        tok, helper = load(saved(GPT2)), load(saved("HuggingFaceTB/SmolLM2-135M-Instruct"))
        options = {"assistant_model": tiny_llama(helper), "tokenizer": tok, "assistant_tokenizer": helper}
        return tiny_llama(tok).generate(**tok("a . b , c", return_tensors="pt"), max_new_tokens=8, **options)

    assert torch.equal(generate(remote), generate(stock))


def test_a_result_has_all_that_the_constructor_of_batch_encoding_would_give_it(saved):
    assert vars(remote(saved("ranks"))("a")).keys() == vars(transformers.BatchEncoding()).keys()
