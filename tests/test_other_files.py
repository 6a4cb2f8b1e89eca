"""Other people's files keep their ids."""

import base64
import json
import os
import re
import shutil

import pytest
import sentencepiece
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download

import pragya_tok
from pragya_tok.formats.patterns import PATTERNS
from tests.conftest import hub_model, remote, run_python, stock
from tests.downloads import deepseek_folder, mistral_file
from tests.material import KINDS, ROOT, TEXTS, edit_json, example_ranks, prose, reference, write_json

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"
CODE = (ROOT / "pragya_tok/runtime/engine.py").read_text("utf-8").split("\n\n")
CONFIG = "tokenizer_config.json"


def copied(repo, folder, *names):
    for name in names:
        shutil.copyfile(hf_hub_download(repo, name), folder / name)
    return folder


def plain_ids(tok, texts):
    return [tok.encode(text, add_bos=False, add_eos=False) for text in texts]


@pytest.fixture
def llama_folder(tmp_path):
    shutil.copyfile(mistral_file("model.v1"), tmp_path / "tokenizer.model")
    write_json(tmp_path / CONFIG, {"tokenizer_class": "LlamaTokenizer", "eos_token": "<|im_end|>"})
    return tmp_path


def test_a_model_file_under_llamas_class_has_the_models_ids_and_the_tokens_beside_it(llama_folder):
    write_json(llama_folder / "added_tokens.json", {"<|im_end|>": 32000, "<tool>": 32002})
    model = sentencepiece.SentencePieceProcessor(str(llama_folder / "tokenizer.model"))
    for source in (llama_folder, llama_folder / "tokenizer.model"):
        tok = pragya_tok.load(source)
        assert plain_ids(tok, CODE + TEXTS) == model.encode(CODE + TEXTS)
        assert tok.encode("a<tool><|im_end|>") == [1, *model.encode("a"), 32002, 32000]
        assert (tok.eos_id, tok.decode([32002, 32000], True), tok.settings.padding_side) == (32000, "<tool>", "left")


def test_a_wrong_conversion_beside_its_model_is_named(llama_folder, caplog):
    library = tokenizers.Tokenizer.from_str(pragya_tok.load(mistral_file("model.v1")).export())
    library.save(str(llama_folder / "tokenizer.json"))
    write_json(llama_folder / CONFIG, {})
    pragya_tok.load(llama_folder)
    assert not caplog.text
    library.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(split=True)
    library.save(str(llama_folder / "tokenizer.json"))
    pragya_tok.load(llama_folder)
    assert "differs from the tokenizer.model beside it" in caplog.text


@pytest.mark.parametrize(
    ("repo", "model", "is_sound"),
    [
        (T5, "spiece.model", True),
        (T5, "spiece.model", False),
        pytest.param("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model", False, marks=pytest.mark.once),
    ],
)
def test_a_class_that_renumbers_a_model_keeps_its_numbers(repo, model, is_sound, tmp_path, monkeypatch):
    if not is_sound:  # Then the model itself has to do the work.
        monkeypatch.setattr("pragya_tok.formats.conversions.model_difference", lambda *_: "it differs")
    tok = pragya_tok.load(copied(repo, tmp_path, model, "config.json"))
    original, numbers = sentencepiece.SentencePieceProcessor(str(tmp_path / model)), stock(repo).get_vocab()
    # The two libraries round differently, and so break ties differently in a run such as `-----`.
    texts = [" ".join(re.sub(r"(.)\1\1+", r"\1", text).split()) for text in prose()[:50]]
    assert tok.engine.kind == ("tokenizer.json" if is_sound else "sentencepiece")
    expected = [[numbers[original.id_to_piece(id)] for id in ids] for ids in original.encode(texts)]
    assert (plain_ids(tok, texts), tok.encode("")) == (expected, stock(repo).encode(""))


def test_a_tiktoken_model_keeps_the_config_and_pattern_beside_it(tmp_path):
    ranks = example_ranks()
    lines = [f"{base64.b64encode(token).decode()} {id}\n" for token, id in ranks.items()]
    (tmp_path / "tiktoken.model").write_text("".join(lines))
    names = {len(ranks) + place: name for place, name in enumerate(["[BOS]", "[EOS]", "<think>"])}
    listed = {id: {"content": name, "special": name != "<think>"} for id, name in names.items()}
    template = "{{ bos_token }}{{ messages[0].content }}<think>"
    config = {"added_tokens_decoder": listed, "bos_token": "[BOS]", "eos_token": "[EOS]", "chat_template": template}
    write_json(tmp_path / CONFIG, config | {"tokenizer_class": "TikTokenTokenizer"})
    with pytest.raises(ValueError, match="--pattern"):
        pragya_tok.load(tmp_path)
    code = "raise SystemExit\nclass Mine:\n    pat_str = '|'.join([r'\\p{Han}+', r' ?[\\w&&[^\\p{Han}]]+', '(?s:.)'])"
    (tmp_path / "tokenization_mine.py").write_text(code)
    expected = reference(r"\p{Han}+| ?[\w&&[^\p{Han}]]+|(?s:.)", specials={name: id for id, name in names.items()})

    pragya_tok.load(tmp_path).save(tmp_path / "out")
    tok = remote(tmp_path / "out")
    texts = [*TEXTS, "a[EOS]<think>"]
    assert tok(texts)["input_ids"] == [expected.encode(text, allowed_special="all") for text in texts]
    ids = tok.apply_chat_template([{"role": "user", "content": "a"}], return_dict=False)
    assert (ids, tok.eos_token, tok.decode(ids, True)) == ([min(names), 97, max(names)], "[EOS]", "a<think>")


def test_the_older_files_beside_a_tokenizer_json_count_as_in_stock(tmp_path):
    copied(GPT2, tmp_path, "tokenizer.json", "config.json")
    write_json(tmp_path / "added_tokens.json", {"<new>": 50257, "[PAD]": 50258})
    write_json(tmp_path / "special_tokens_map.json", {"pad_token": "[PAD]", "sep_token": {"content": "<sep>"}})
    ours, theirs = pragya_tok.PragyaTokenizer.from_pretrained(tmp_path), stock(tmp_path)
    ids = theirs.encode("a<new>[PAD]<sep>")
    assert (ours.encode("a<new>[PAD]<sep>"), ours.pad_token_id, len(ours)) == (ids, 50258, len(theirs))
    assert ours.decode(ids, True) == theirs.decode(ids, True) == "a<new>"
    write_json(tmp_path / "added_tokens.json", {"<new>": 60000})
    with pytest.raises(ValueError, match="60000"):
        pragya_tok.load(tmp_path)


def test_a_config_and_a_file_that_disagree_on_the_bos_never_do_so_silently(tmp_path, caplog):
    shutil.copytree(deepseek_folder(), tmp_path, dirs_exist_ok=True)
    edit_json(tmp_path / CONFIG, add_bos_token=True, tokenizer_class="LlamaTokenizerFast")
    tok = pragya_tok.PragyaTokenizer.from_pretrained(tmp_path)
    assert tok("a", "a")["input_ids"] == [tok.bos_token_id, *tok.encode("a", add_special_tokens=False)] * 2
    assert "Following the config" in caplog.text
    edit_json(tmp_path / CONFIG, tokenizer_class="PreTrainedTokenizerFast")
    assert len(pragya_tok.load(tmp_path).encode("a")) == 1
    assert "Following tokenizer.json" in caplog.text


@pytest.mark.parametrize(
    ("repo", "names", "option"),
    [
        (GPT2, ["vocab.json", "merges.txt"], "--pattern"),
        (BERT, ["vocab.txt"], "do_lower_case is True"),
        ("google-bert/bert-base-cased", ["vocab.txt"], "do_lower_case is False"),
    ],
)
def test_the_files_before_tokenizer_json_load_alone_and_name_what_is_assumed(repo, names, option, tmp_path, caplog):
    expected = list(map(hub_model(repo).encode, TEXTS))
    copied(repo, tmp_path, *names)
    assert list(map(pragya_tok.load(tmp_path).encode, TEXTS)) == expected
    assert option in caplog.text
    (path := tmp_path / names[-1]).write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert list(map(pragya_tok.load(path).encode, TEXTS)) == expected
    copied(repo, tmp_path, *names, "config.json", CONFIG)
    assert list(map(pragya_tok.load(tmp_path).encode, TEXTS)) == expected


def test_vocab_json_takes_a_pattern_and_another_kind_of_bpe_names_the_way_out(tmp_path):
    tok = pragya_tok.load(copied(GPT2, tmp_path, "vocab.json", "merges.txt"), pattern="qwen")
    assert len(tok.encode("2020")) == 4
    (tmp_path / "merges.txt").write_text("a b</w>\n")
    with pytest.raises(ValueError, match="tokenizer_class"):
        pragya_tok.load(tmp_path)


def test_an_id_may_have_two_names_as_in_o200k_harmony(tmp_path):
    encoding = reference(specials={"<|end|>": 20000, "<|reserved|>": 20000, "<|last|>": 20001})
    pragya_tok.load(encoding).with_settings(chat_template="{{ messages[0].content }}<|end|>").save(tmp_path)
    tok, text = remote(tmp_path), "a<|end|><|reserved|><|last|>"
    assert tok.encode(text) == encoding.encode(text, allowed_special="all")
    assert (tok.decode([20000]), stock(tmp_path).encode("a<|end|><|last|>")) == ("<|end|>", [97, 20000, 20001])


def test_an_empty_token_and_a_missing_byte_load_as_in_tiktoken(tmp_path):
    lines = [f"{base64.b64encode(bytes([byte])).decode()} {byte}" for byte in range(256)]
    (path := tmp_path / "whisper.tiktoken").write_text("\n".join([*lines, "= 256"]))
    tok = pragya_tok.load(path, pattern="gpt2")
    tok.save(tmp_path / "out")
    assert (tok.warm_up(), tok.encode("a"), tok.decode([97, 256]), len(tok)) == (True, [97], "a", 257)
    tok = pragya_tok.load(
        tiktoken.Encoding("a", pat_str=PATTERNS["gpt2"], mergeable_ranks={b"a": 0}, special_tokens={})
    )
    assert (tok.warm_up(), tok.encode("aa")) == (False, [0, 0])
    with pytest.raises(ValueError, match="lacks some single bytes"):
        tok.encode("b")


def test_mistral_v3_with_its_user_defined_pieces_has_an_exact_export(tmp_path, cli):
    cli("convert", path := mistral_file("model.v3"), tmp_path)
    piece = "[REFERENCE_DOC_1]"
    texts = [*CODE, *TEXTS, piece, f"a{piece}b {piece} c{piece * 2}<0x41>", "[REFERENCE_DOC_19]<0x41> [REFERENCE_DOC_"]
    assert stock(tmp_path)(texts)["input_ids"] == sentencepiece.SentencePieceProcessor(str(path)).encode(texts)
    cli("verify", tmp_path)


ON_TOKENIZERS_1 = """
import json, sys, pragya_tok
texts, results = json.load(sys.stdin), []
for folder in sys.argv[1:]:
    tok = pragya_tok.load(folder)
    ids, stream = list(map(tok.encode, texts)), tok.stream_decoder()
    streamed = "".join(map(stream.step, ids[0])) + stream.finish()
    results.append([ids, list(map(tok.decode, ids)), streamed, tok.encode_documents(texts).ids.tolist()])
print(json.dumps(results))
"""


@pytest.mark.once
def test_the_engines_give_the_same_results_on_tokenizers_1(saved):
    python = os.environ.get("PRAGYA_TEST_TOKENIZERS_1") or pytest.skip("run scripts/test, which makes that environment")
    arguments = ["-c", ON_TOKENIZERS_1, *map(saved, [*KINDS, GPT2, BERT, T5])]
    options = {"input": json.dumps([*TEXTS, "a </s> [SEP] <|endoftext|>"]), "cwd": ROOT}
    assert run_python(*arguments, python=python, **options).stdout == run_python(*arguments, **options).stdout
