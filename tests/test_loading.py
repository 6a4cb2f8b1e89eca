"""Finding a vocabulary, and refusing a damaged one by name."""

import base64
import json
import pickle
import shutil

import pytest
from huggingface_hub import hf_hub_download

import pragya_tok
from pragya_tok import PragyaTokenizer
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kinds.ranks import SINGLE_BYTES
from tests.conftest import core_of, remote, stock
from tests.material import (
    EXAMPLE,
    GOLDEN,
    T5,
    TEXTS,
    edit_json,
    example_file,
    example_ranks,
    golden,
    lists,
    reference,
    write_json,
)

RANKS = example_file()["mergeable_ranks"]
WORDS = golden("document/word_bpe.json")
JSON = golden("dialogue/tokenizer.json")


def ranks_with(**changes):
    return json.dumps(example_file() | changes).encode()


DAMAGED = {
    "two tokens have the id": ranks_with(mergeable_ranks=RANKS | {"fffe": 5}),
    "hex": ranks_with(mergeable_ranks=RANKS | {"xyz": 20000}),
    "not an id": ranks_with(mergeable_ranks=RANKS | {"fffe": -1}),
    "1.5 is not an id": ranks_with(mergeable_ranks=RANKS | {"fffe": 1.5}),
    "above the limit": ranks_with(special_tokens={"<x>": 2**40}),
    "longer than the limit": ranks_with(mergeable_ranks=RANKS | {"61" * 20_000: 20000}),
    "regex": ranks_with(pat_str="(unclosed"),
    "must be a string": ranks_with(pat_str=None),
    "cut off": EXAMPLE.read_bytes()[:5000],
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "not a vocabulary": b'{"hello": "world"}',
    "is not a vocabulary": b"",
    "pickle": pickle.dumps({"a": 1}),
    "pair": json.dumps(WORDS | {"merges": [["a"]]}).encode(),
    "special token": json.dumps(WORDS | {"special_tokens": ["<absent>"]}).encode(),
    "tokenizers cannot read": json.dumps(JSON | {"model": JSON["model"] | {"merges": [["no", "such"]]}}).encode(),
    "may be cut off": json.dumps(JSON).encode()[:3000],
    "SentencePiece": b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02\n\x7f",
    "--pattern": b"IQ== 0\nIg== 1\n",
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_is_named_with_the_cause(cause, tmp_path):
    (path := tmp_path / "mine.json").write_bytes(DAMAGED[cause])
    with pytest.raises(ValueError, match=rf"mine\.json.*{cause}"):
        pragya_tok.load(path)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(600 << 20)
    with pytest.raises(ValueError, match="limit of 512 MB"):
        pragya_tok.load(path)


def test_a_kind_is_known_by_its_content_with_or_without_a_bom(core, tmp_path):
    if core.engine.file_name:
        bom = b"\xef\xbb\xbf" * core.engine.file_name.endswith(".json")
        (path := tmp_path / "vocabulary.bin").write_bytes(bom + core.engine.data)
        assert lists(pragya_tok.load(path).encode_ragged(TEXTS)) == lists(core.encode_ragged(TEXTS))


def test_a_bare_rank_file_has_the_documented_defaults(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    for tok in (
        PragyaTokenizer(tokenizer_file=str(tmp_path / EXAMPLE.name)),
        PragyaTokenizer.from_pretrained(tmp_path / EXAMPLE.name),
        PragyaTokenizer.from_pretrained(tmp_path),
    ):
        assert {tok.bos_token, tok.eos_token, tok.pad_token, tok.unk_token} == {"<|bos|>"}
        assert (tok.padding_side, tok.model_max_length, list(tok("a"))) == (
            "left",
            1024,
            ["input_ids", "attention_mask"],
        )
        assert tok("a", "b")["input_ids"] == [12279, 97, 98]


def test_loading_arguments_are_honoured_or_refused():
    tok = PragyaTokenizer.from_pretrained(
        EXAMPLE, eos_token="<|assistant_end|>", add_eos_token=True, add_bos_token=False, model_max_length=9
    )
    assert (tok.encode("a"), tok.model_max_length) == ([97, 12283], 9)
    with pytest.raises(ValueError, match="add_prefix_space"):
        PragyaTokenizer.from_pretrained(EXAMPLE, add_prefix_space=True)


def test_from_pretrained_gives_the_class_for_the_kind(folder, core):
    assert PragyaTokenizer.from_pretrained(folder).encode(TEXTS[0]) == core.encode(TEXTS[0])


def test_precedence_within_a_folder(tmp_path):
    (tmp_path / "x.model").write_bytes(core_of("sentencepiece").engine.data)
    assert pragya_tok.load(tmp_path).engine.kind == "sentencepiece"
    for source, kind in (
        (GOLDEN / "dialogue/tokenizer.json", "tokenizer.json"),
        (GOLDEN / "document/word_bpe.json", "word-bpe"),
        (EXAMPLE, "ranks"),
    ):
        shutil.copy(source, tmp_path / source.name.replace("word_bpe", "mine"))
        assert pragya_tok.load(tmp_path).engine.kind == kind
    pragya_tok.load("byte").save(tmp_path)
    assert pragya_tok.load(tmp_path).engine.kind == "bytes"


@pytest.mark.parametrize("path", ["./no-such", "a/b/c", "/no/such/place", "missing.json"])
def test_a_mistyped_path_is_not_a_hub_error(path):
    for load in (pragya_tok.load, PragyaTokenizer.from_pretrained):
        with pytest.raises(FileNotFoundError, match=r"^No such (folder|file): \S+$"):
            load(path)


@pytest.mark.parametrize("name", ["../pragya.tokenizer.json", str(EXAMPLE), "..\\x", "C:x", ".."])
def test_a_config_cannot_name_a_file_outside_its_folder(name, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "inner").mkdir()
    write_json(tmp_path / "inner/tokenizer_config.json", {"pragya": {"format": 1, "kind": "ranks", "vocabulary": name}})
    with pytest.raises(ValueError, match="not the name of a file in that folder"):
        pragya_tok.load(tmp_path / "inner")


def test_a_config_cannot_add_tokens(folder, core, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    edit_json(
        copy / "tokenizer_config.json", added_tokens_decoder={str(len(core)): {"content": "<new>", "special": True}}
    )
    with pytest.raises(ValueError, match="fixed at"):
        pragya_tok.load(copy)


def test_a_folder_of_a_later_format_asks_for_an_upgrade(tmp_path):
    write_json(tmp_path / "tokenizer_config.json", {"pragya": {"format": 3}})
    with pytest.raises(ValueError, match="Upgrade"):
        pragya_tok.load(tmp_path)


def test_a_meta_file_that_disagrees_is_refused(tmp_path):
    shutil.copytree(GOLDEN / "reasoning", tmp_path, dirs_exist_ok=True)
    edit_json(tmp_path / "tokenizer.json.meta.json", special_ids={"<think>": 9})
    with pytest.raises(ValueError, match=r"meta\.json.*<think>"):
        pragya_tok.load(tmp_path)


def test_ids_with_gaps_survive_saving_and_export(tmp_path):
    ranks = {token: id for token, id in example_ranks().items() if id < 1000}
    pragya_tok.load(reference(ranks=ranks, specials={"<|bos|>": 1005, "<x>": 1010})).save(tmp_path)
    tok = remote(tmp_path)
    assert (len(tok), tok.decode([1002, 97])) == (1011, "a")
    for each in (tok, stock(tmp_path)):
        assert each("a<x>", split_special_tokens=False)["input_ids"] == [1005, 97, 1010]
    assert tok.convert_ids_to_tokens(1002) is None


@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_a_tiktoken_file_takes_a_pattern_and_special_tokens(ending, tmp_path, cli):
    lines = [f"{base64.b64encode(token).decode()} {id}{ending}" for token, id in example_ranks().items()]
    (path := tmp_path / "tokenizer.model").write_bytes("".join(lines).encode("utf-8-sig"))
    cli(
        "convert",
        path,
        tmp_path / "out",
        "--pattern",
        "llama3",
        "--special",
        "<|begin_of_text|>=13000",
        "--special",
        "a=b=13001",
    )
    tok, expected = pragya_tok.load(tmp_path / "out"), reference(PATTERNS["llama3"])
    assert tok.special_ids == {"<|begin_of_text|>": 13000, "a=b": 13001}
    for text in (*TEXTS, "<|begin_of_text|>"):
        assert tok.encode(text) == [13000, *expected.encode_ordinary(text)]
    assert "not a known pattern" in cli("convert", path, tmp_path / "other", "--pattern", "lama3", fails=True).err


def test_tekken_ranks_follow_its_special_tokens(tmp_path):
    vocab = [{"rank": id, "token_bytes": base64.b64encode(token).decode()} for token, id in example_ranks().items()]
    config = {"pattern": PATTERNS["qwen"], "default_vocab_size": 5030, "default_num_special_tokens": 30}
    tok = pragya_tok.load(write_json(tmp_path / "tekken.json", {"config": config, "vocab": vocab}).parent)
    expected = reference(PATTERNS["qwen"], {token: id for token, id in example_ranks().items() if id < 5000})
    assert tok.encode(TEXTS[1] + "[INST]") == [1, *(id + 30 for id in expected.encode_ordinary(TEXTS[1])), 3]
    assert (len(tok), tok.eos_id, tok.pad_id, tok.special_ids["<SPECIAL_29>"]) == (5030, 2, 11, 29)


def test_with_no_role_a_call_that_needs_it_says_how_to_set_it():
    tok = pragya_tok.load(reference(ranks=SINGLE_BYTES))
    assert (tok.pad_id, tok.bos_id, tok.eos_id) == (None, None, None)
    for call in (lambda: tok.encode_batch(["a"], 4), lambda: pragya_tok.to_transformers(tok)("a", padding=True)):
        with pytest.raises(ValueError, match=r"no pad token.*--pad"):
            call()


def test_a_bare_sentencepiece_model_of_a_stock_class_keeps_that_classs_ids(tmp_path):
    for name in ("spiece.model", "tokenizer_config.json", "config.json"):
        shutil.copy(hf_hub_download(T5, name), tmp_path)
    text = "Fill <extra_id_0> in."
    assert pragya_tok.load(tmp_path).encode(text) == stock(T5).encode(text)
