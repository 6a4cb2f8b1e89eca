"""What is particular to each kind of vocabulary."""

import io
import json
import random

import pytest
import sentencepiece
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import pragya_tok
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kinds.export_parts import split_into_bytes
from tests import oracles
from tests.conftest import hub_model
from tests.material import GPT2, ROBERTA, SMOLLM, T5, TEXTS, every_character, golden, lists, prose, write_json

ADDED = ["<|endoftext|>", "<mask>", "<s>", "<|im_end|>", "<a>", "<a>b", " <r> "]
WITH_ADDED = st.lists(
    st.sampled_from([*ADDED, *" \n\t1٣aé\u0301'\x04\x1c", "  ", "<"]) | st.characters(codec="utf-8")
).map("".join)


def variant(name):
    """GPT-2, changed in one of the ways in which real files differ from it."""
    document = hub_model(GPT2).engine.export()
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": False}
    if name == "prefix space":
        document["pre_tokenizer"]["add_prefix_space"] = True
    elif name == "NFC and a split":
        document |= {"normalizer": {"type": "NFC"}, "pre_tokenizer": split_into_bytes(PATTERNS["qwen"])}
    elif name == "NFKC":
        document["normalizer"] = {"type": "NFKC"}
    elif name == "shuffled merges":
        random.Random(0).shuffle(document["model"]["merges"])
    elif name == "ignore merges":
        document["model"] |= {"ignore_merges": True, "merges": document["model"]["merges"][:3000]}
    else:
        for id, (content, changes) in enumerate(
            [("<a>", {"rstrip": True}), ("<a>b", {"normalized": True}), (" <r> ", {"lstrip": True})], 50257
        ):
            document["added_tokens"].append({"id": id, "content": content, **flags, **changes})
    return document


@pytest.fixture(
    scope="module",
    params=[
        GPT2,
        ROBERTA,
        SMOLLM,
        "prefix space",
        "NFC and a split",
        "NFKC",
        "shuffled merges",
        "ignore merges",
        "added",
    ],
)
def byte_level(request, tmp_path_factory):
    document = hub_model(request.param).engine.export() if "/" in request.param else variant(request.param)
    tok = pragya_tok.load(write_json(tmp_path_factory.mktemp("json") / "tokenizer.json", document))
    assert tok.warm_up()
    return tok, tokenizers.Tokenizer.from_str(json.dumps(document))


def assert_same(byte_level, texts):
    tok, library = byte_level
    expected = library.encode_batch(texts, add_special_tokens=False)
    assert lists(tok.encode_ragged(texts)) == [encoding.ids for encoding in expected]
    located = tok.engine.encode_with_offsets(texts, words=True).rows()
    assert [(row[:, 3].cumsum() - 1).tolist() for row in located] == [encoding.word_ids for encoding in expected]
    assert [list(map(tuple, row[:, 1:3].tolist())) for row in located] == [encoding.offsets for encoding in expected]


@pytest.mark.once
def test_byte_level_json_on_the_kernel_equals_its_library(byte_level):
    assert_same(byte_level, [*TEXTS, *prose()[::3]])
    assert_same(byte_level, [" 1".join(every_character(step=41))])


@settings(max_examples=100)
@given(WITH_ADDED)
def test_byte_level_json_with_added_tokens_in_any_text(byte_level, text):
    assert_same(byte_level, [text])
    assert byte_level[0].encode(text) == byte_level[1].encode(text).ids


@pytest.mark.parametrize("text", ["</s>", "a</s>b <pad> <extra_id_0>", "＜／ｓ＞"])
def test_corpus_text_yields_no_control_token_even_where_the_model_or_normalizer_would(text):
    tok = hub_model(T5)
    assert set(tok.encode_documents([text]).ids.tolist()) & set(tok.special_ids.values()) <= {tok.special_ids["<unk>"]}
    assert tok.encode_documents(["a</s>"], allow_special=["</s>"]).ids[-1] == tok.eos_id


def test_a_decoder_that_reads_context_decodes_and_streams_as_its_library(tmp_path):
    library = tokenizers.CharBPETokenizer()
    library.train_from_iterator(prose()[:9], 300, show_progress=False)
    library.save(str(tmp_path / "tokenizer.json"))
    tok = pragya_tok.load(tmp_path)
    for ids in map(tok.encode, TEXTS):
        stream = tok.stream_decoder()
        streamed = "".join([*map(stream.step, [*ids, -100]), stream.finish()])
        assert streamed == tok.decode(ids) == library.decode(ids, skip_special_tokens=False)


def word_tokenizers(path):
    warm = pragya_tok.load(path)
    assert warm.warm_up()
    return pragya_tok.load(path), warm


def test_word_bpe_equals_the_plain_algorithm(tmp_path):
    file = golden("document/word_bpe.json")
    texts = [*TEXTS, *prose()[:2], "a\x1cb\u2003c", "e</w> </w>"]
    expected = [oracles.word_bpe(text, file["vocab"], file["merges"]) for text in texts]
    for tok in word_tokenizers(write_json(tmp_path / "any name.json", file)):
        assert lists(tok.encode_ragged(texts)) == expected == list(map(tok.encode, texts))


@pytest.mark.parametrize("seed", range(15))
def test_word_bpe_merges_apply_once_each_even_out_of_order_or_repeated(seed, tmp_path):
    chance, symbols, merges = (
        random.Random(seed),
        [*"abé中", "</w>", "</", "w>"],
        [["<", "/"], ["w", ">"], ["</", "w>"]],
    )
    for _ in range(40):
        merges.append([chance.choice(symbols[:12]), chance.choice(symbols)])
        symbols.append("".join(merges[-1]))
    merges += chance.sample(merges, 10)
    if seed % 2:
        chance.shuffle(merges)
    vocab = {token: id for id, token in enumerate(dict.fromkeys(["<unk>", *"</w>", *symbols[:-5]]))}
    texts = [
        "".join(chance.choices([*"abé中 ê丮z", "</w>"], [9] * 5 + [1] * 4, k=chance.randint(0, 30))) for _ in range(150)
    ]
    for tok in word_tokenizers(
        write_json(tmp_path / "v.json", {"special_tokens": ["<unk>"], "vocab": vocab, "merges": merges})
    ):
        assert lists(tok.encode_ragged(texts)) == [oracles.word_bpe(text, vocab, merges) for text in texts]


def test_word_bpe_without_an_unknown_token_refuses_unknown_characters(tmp_path):
    for tok in word_tokenizers(
        write_json(tmp_path / "v.json", {"special_tokens": [], "vocab": {"a": 0, "</w>": 1}, "merges": []})
    ):
        assert tok.encode("a") == [0, 1]
        with pytest.raises(ValueError, match="outside the vocabulary"):
            tok.encode("ab")


SENTENCEPIECE_OPTIONS = {
    "defaults": {},
    "like Llama": {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    },
    "space as a suffix": {"treat_whitespace_as_suffix": True, "byte_fallback": True},
    "no prefix": {"add_dummy_prefix": False, "byte_fallback": True, "user_defined_symbols": ["<turn>"]},
}


@pytest.fixture(scope="module", params=SENTENCEPIECE_OPTIONS)
def piece_model(request, tmp_path_factory):
    model, lines = io.BytesIO(), (line for text in prose()[::4] for line in text.splitlines())
    options = {"vocab_size": 800, "minloglevel": 2, **SENTENCEPIECE_OPTIONS[request.param]}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=model, **options)
    (path := tmp_path_factory.mktemp("model") / "mine.model").write_bytes(model.getvalue())
    return pragya_tok.load(path), sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def test_sentencepiece_equals_its_library_with_no_framing(piece_model):
    tok, library = piece_model
    texts = [*TEXTS, *prose()[:20], "a <turn> b"]
    assert lists(tok.encode_ragged(texts)) == library.encode(texts) == list(map(tok.encode, texts))
    known = [ids for ids in library.encode(texts) if library.unk_id() not in ids]
    assert list(map(tok.decode, known)) == [library.decode(ids) for ids in known]


@pytest.mark.parametrize("text", ["a</s>b", "a </s> b", "a</s> b", "a </s>b", "<s>the end</s>", "a</s> <s>b", "a </s>"])
def test_sentencepiece_keeps_the_spaces_beside_a_special_token(piece_model, text):
    tok, library = piece_model
    dummy_suffix = library.decode(library.encode("a"))[1:] if text.endswith("b") else ""
    assert tok.eos_id in tok.encode(text)
    assert tok.decode(tok.encode(text)) == text + dummy_suffix
    assert tok.engine.encode_with_offsets([text]).ids[:, 0].tolist() == tok.encode(text)


def test_a_user_defined_piece_that_the_template_emits_is_a_control_token(piece_model):
    tok = piece_model[0].with_settings(chat_template="{{ '<turn>' }}")
    assert tok.engine.id_of("<turn>") not in tok.encode_documents(["a <turn> b"]).ids.tolist()


def test_bytes_are_shifted_past_four_special_tokens():
    tok = pragya_tok.load("byte")
    assert (len(tok), tok.special_ids) == (260, {"<pad>": 0, "<bos>": 1, "<eos>": 2, "<sep>": 3})
    assert tok.encode("aé") == [1, 101, 199, 173, 2]
