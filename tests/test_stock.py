"""Converted Hub models equal their stock tokenizers."""

import inspect
import random

import pytest
import torch
import transformers
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

import pragya_tok
from tests.conftest import as_ranks, hub_model, stock, stock_of_the_file
from tests.differential import assert_same_calls, plain
from tests.material import BERT, GPT2, ROBERTA, SMOLLM, T5, TEXTS, XLMR, prose


def pair_of(name):
    model = name.removesuffix(" as ranks")
    ours = pragya_tok.to_transformers(hub_model(model) if model == name else as_ranks(model))
    # transformers 4 takes pre-split words for GPT-2 and RoBERTa only through the generic class.
    theirs = stock_of_the_file(model) if model == SMOLLM else stock(model)
    generic = PreTrainedTokenizerFast(
        tokenizer_object=theirs.backend_tokenizer,
        model_input_names=theirs.model_input_names,
        model_max_length=theirs.model_max_length,
    )
    generic.pad_token, generic.padding_side = ours.pad_token, ours.padding_side
    return ours, theirs, generic


@pytest.fixture(
    scope="module", params=[GPT2, f"{GPT2} as ranks", BERT, ROBERTA, T5, XLMR, SMOLLM, "dslim/bert-base-NER"]
)
def any_model(request):
    return pair_of(request.param)


@pytest.fixture(scope="module", params=[GPT2, BERT])
def model(request):
    return pair_of(request.param)[:2]


def test_ids_roles_and_framing_are_kept(any_model):
    ours, theirs, _ = any_model
    texts = [*TEXTS, *prose()[-10:], f"a {theirs.unk_token} b{theirs.unk_token}"]
    assert ours(texts, verbose=False) == theirs(texts, verbose=False)
    assert ours(texts, texts[::-1], verbose=False) == theirs(texts, texts[::-1], verbose=False)
    roles = {role: token for role, token in theirs.special_tokens_map.items() if isinstance(token, str)}
    assert roles.items() <= ours.special_tokens_map.items()
    assert (len(ours), ours.model_max_length, ours.get_vocab()) == (
        len(theirs),
        theirs.model_max_length,
        theirs.get_vocab(),
    )
    for skips in (False, True):
        assert ours.batch_decode(ours(TEXTS).input_ids, skips) == theirs.batch_decode(theirs(TEXTS).input_ids, skips)


def test_random_calls(any_model):
    ours, _, generic = any_model
    assert_same_calls(ours, generic, 200)


def test_a_source_that_the_stock_class_loads_keeps_its_padding_side(cli, tmp_path):
    for name in (BERT, T5, GPT2, SMOLLM):
        assert hub_model(name).settings.padding_side == stock(name).padding_side == "right"
    cli("convert", GPT2, tmp_path, "--padding-side", "left")
    assert stock(tmp_path).padding_side == pragya_tok.load().settings.padding_side == "left"


def test_characters_words_and_tokens_find_each_other(model):
    ours, theirs = (tok(TEXTS[:6], TEXTS[6:12]) for tok in model)
    for row in range(6):
        assert ours.sequence_ids(row) == theirs.sequence_ids(row)
        for at in range(12):
            for method in ("token_to_chars", "token_to_word", "token_to_sequence"):
                assert getattr(ours, method)(row, at) == getattr(theirs, method)(row, at)
            for method in ("char_to_token", "char_to_word", "word_to_tokens"):
                for side in (0, 1):
                    assert getattr(ours, method)(row, at, side) == getattr(theirs, method)(row, at, side)


@pytest.mark.parametrize("strategy", ["only_first", "only_second", "longest_first"])
def test_overflowing_pairs(model, strategy):
    first, second = (
        (TEXTS[0], "Why?")
        if strategy == "only_first"
        else (TEXTS[0] if strategy == "longest_first" else "Why?", prose()[0][:200])
    )
    options = {
        "truncation": strategy,
        "max_length": 16,
        "stride": 2,
        "return_overflowing_tokens": True,
        "return_offsets_mapping": True,
    }
    ours, theirs = (tok([first], [second], return_token_type_ids=False, **options) for tok in model)
    assert plain(ours) == plain(theirs)


IDS = [[101, 2000, 2001, 102], [50, 60]]
CALLS = {
    "encode": lambda tok: [
        tok.encode(TEXTS[0], TEXTS[1], False, False, True, 9),
        tok.encode(TEXTS[0], return_tensors="pt").tolist(),
    ],
    "tokenize": lambda tok: [tok.tokenize(TEXTS[5]), tok.tokenize("a", "b", add_special_tokens=True)],
    "__call__": lambda tok: [
        tok(text_target=TEXTS[:2]),
        tok(TEXTS[:2], text_target=TEXTS[2:4], max_length=5, truncation=True),
        tok([("a", "b"), ("c", "d")]),
    ],
    "decode": lambda tok: [tok.decode(IDS[0], clean_up_tokenization_spaces=False), tok.decode(2000), tok.decode([])],
    "batch_decode": lambda tok: [tok.batch_decode(torch.tensor([IDS[0]] * 2), True), tok.batch_decode([[], IDS[1]])],
    "convert_ids_to_tokens": lambda tok: [tok.convert_ids_to_tokens(IDS[0], True), tok.convert_ids_to_tokens(7)],
    "convert_tokens_to_ids": lambda tok: [tok.convert_tokens_to_ids(["the", "a"]), tok.convert_tokens_to_ids("the")],
    "convert_tokens_to_string": lambda tok: tok.convert_tokens_to_string(tok.tokenize(TEXTS[0])),
    "get_special_tokens_mask": lambda tok: tok.get_special_tokens_mask(IDS[0], already_has_special_tokens=True),
    "num_special_tokens_to_add": lambda tok: [tok.num_special_tokens_to_add(), tok.num_special_tokens_to_add(True)],
    "max_len_single_sentence": lambda tok: tok.max_len_single_sentence,
    "max_len_sentences_pair": lambda tok: tok.max_len_sentences_pair,
    "get_added_vocab": lambda tok: tok.get_added_vocab(),
    "added_tokens_decoder": lambda tok: {
        id: (token.content, token.special) for id, token in tok.added_tokens_decoder.items()
    },
    "all_special_ids": lambda tok: sorted(tok.all_special_ids),
    "all_special_tokens": lambda tok: sorted(tok.all_special_tokens),
    "vocab_size": lambda tok: tok.vocab_size,
    "pad_token_type_id": lambda tok: tok.pad_token_type_id,
    "clean_up_tokenization": lambda tok: tok.clean_up_tokenization("a , b"),
    "is_fast": lambda tok: (tok.is_fast, tok.backend_tokenizer.encode(TEXTS[0]).ids),
}
if transformers.__version__.startswith("4."):
    CALLS |= {
        "encode_plus": lambda tok: tok.encode_plus("a", "b", return_token_type_ids=True),
        "batch_encode_plus": lambda tok: tok.batch_encode_plus([("a", "b"), ("c d", "e")]),
        "build_inputs_with_special_tokens": lambda tok: tok.build_inputs_with_special_tokens(*IDS),
        "prepare_for_model": lambda tok: tok.prepare_for_model(*IDS, max_length=8, truncation="only_first")[
            "input_ids"
        ],
        "truncate_sequences": lambda tok: tok.truncate_sequences(
            *IDS, num_tokens_to_remove=1, truncation_strategy="only_first"
        ),
    }


@pytest.mark.parametrize("name", CALLS)
def test_public_methods(model, name):
    ours, theirs = model
    assert CALLS[name](ours) == CALLS[name](theirs)


def test_pad(model):
    ours, theirs = model
    theirs.pad_token, chance = ours.pad_token, random.Random(0)
    for _ in range(30):
        options = {
            "padding_side": chance.choice(["left", "right"]),
            "pad_to_multiple_of": chance.choice([None, 8]),
            "return_tensors": chance.choice([None, "np", "pt"]),
        }
        texts = chance.sample(TEXTS[:15], 3)
        assert plain(ours.pad(list(map(ours, texts)), **options)) == plain(
            theirs.pad(list(map(theirs, texts)), **options)
        )


def test_every_argument_of_the_base_call_is_known():
    tok = pragya_tok.to_transformers(hub_model(GPT2))
    for method in ("__call__", "encode"):
        parameters = inspect.signature(getattr(PreTrainedTokenizerBase, method)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty and each.name != "text"
        }
        assert getattr(tok, method)("a", **defaults) == getattr(tok, method)("a")


def test_add_prefix_space_is_honoured_where_it_exists_and_refused_elsewhere():
    ours, theirs = (
        pragya_tok.to_transformers(hub_model(ROBERTA), add_prefix_space=True),
        stock(ROBERTA, add_prefix_space=True),
    )
    assert ours(["Hello", "you"], is_split_into_words=True) == theirs(["Hello", "you"], is_split_into_words=True)
    with pytest.raises(ValueError, match="add_prefix_space"):
        pragya_tok.to_transformers(pragya_tok.load(), add_prefix_space=True)


@pytest.mark.parametrize("name", [BERT, ROBERTA, SMOLLM])
def test_a_rank_file_with_other_ids_is_refused(name):
    with pytest.raises(ValueError, match="other ids"):
        as_ranks(name)


def test_streams_of_other_decoders_join_to_the_full_decode(any_model):
    ours = any_model[0]
    for ids in ours(TEXTS).input_ids:
        stream = ours.stream_decoder()
        assert "".join([*map(stream.step, ids), stream.finish()]) == ours.decode(
            ids, clean_up_tokenization_spaces=False
        )
