"""What other stacks get from a folder. tests/consumers runs those programs themselves."""

import json
import random
import re
import shutil
from contextlib import suppress

import minijinja
import pytest
import regex
from gguf import GGUFReader
from jinja2 import TemplateError
from transformers import PreTrainedTokenizerFast

import pragya_tok
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kernel.cutting.comparing import text_cut_differently
from pragya_tok.kinds.ranks import RUST
from pragya_tok.runtime.folder.contents import portable
from pragya_tok.serving.gguf_files import fault_in
from pragya_tok.serving.llama_cpp import KEY, NoMatchError, for_llama_cpp
from tests.conftest import core_of, hub_model, llama_style, remote, standalone, stock
from tests.downloads import chat_templates, llama_cpp_source
from tests.material import BERT, GPT2, ROBERTA, SMOLLM, TEMPLATE, prose, reference
from tests.models import tiny_llama

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "?"}]
# Llama 3's pattern, in other words.
RESPELLED = (
    r"'(?:[sSdDmMtT]|[lL]{2}|[vVrR][eE])|[^\p{N}\p{L}\n\r]?+\p{L}++|\p{N}\p{N}?\p{N}?"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s"
)


def with_pattern(pattern):
    return pragya_tok.load(reference(pattern, specials={"<|endoftext|>": 12_300}))


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    """Its ids have a gap, and its model has spare rows."""
    names = ["bos", "user_start", "user_end", "assistant_start", "assistant_end"]
    tok = pragya_tok.load(
        reference(PATTERNS["qwen35"], specials={f"<|{n}|>": 12_290 + at for at, n in enumerate(names)})
    )
    tok = tok.with_settings(chat_template=TEMPLATE, eos="<|bos|>", framing="bos")
    tok.save(folder := tmp_path_factory.mktemp("chat"))
    tiny_llama(pragya_tok.to_transformers(tok), vocab_size=12_304, eos_token_id=[12_290, 12_294]).save_pretrained(
        folder
    )
    return folder


@pytest.mark.once
def test_two_patterns_differ_exactly_when_some_text_shows_it():
    chance = random.Random(0)
    parts = ["a", "b", "a+", "[ab]", "[ab]+", "ab?", "a{1,2}", "a(?!b)", "b+(?!a)", "ba*", "aa"]
    texts = [format(number, "b")[1:].replace("0", "a").replace("1", "b") for number in range(2, 128)]
    verdicts = set()
    for _ in range(150):
        pair = ["|".join(chance.choices(parts, k=2)) for _ in range(2)]

        def differ(text, pair=pair):
            return len({(found := regex.match(pattern, text)) and found.end() for pattern in pair}) > 1

        shown = text_cut_differently(*(compile_pattern(pattern, RUST) for pattern in pair))
        assert not any(map(differ, texts)) if shown is None else differ(shown), pair
        verdicts.add(shown is None)
    assert verdicts == {True, False}


@pytest.mark.once
@pytest.mark.parametrize(
    ("make", "name", "difference"),
    [
        (lambda: core_of("tokenizer.json"), "qwen35", None),
        (lambda: core_of("sentencepiece"), "default", None),
        (lambda: with_pattern(RESPELLED), "llama-bpe", None),
        (lambda: hub_model(GPT2), "gpt-2", None),
        (lambda: hub_model(SMOLLM), "smollm", None),
        (lambda: with_pattern(PATTERNS["o200k"]), "gpt-4o", "capital letter"),
        (lambda: hub_model(ROBERTA), "gpt-2", "beside '<mask>'"),
        (lambda: llama_style("Metaspace"), "default", "starts with one"),
        (lambda: llama_style("model").with_settings(chat_template="{{ bos_token }}"), "default", "after each added"),
        (lambda: core_of("tokenizer.json").with_settings(chat_template="{{ 'a' }}"), "qwen35", "adds the framing"),
    ],
)
def test_a_vocabulary_is_matched_by_what_it_does(make, name, difference):
    found = for_llama_cpp(make())
    assert found.keys[f"{KEY}pre"] == name
    assert [difference in each for each in found.differences] == [True] * bool(difference)


@pytest.mark.once
def test_a_token_that_no_merges_make_is_a_difference_where_llama_cpp_would_merge():
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"abc": 256}
    by_name = {name: for_llama_cpp(pragya_tok.load(reference(PATTERNS[name], ranks))) for name in ("llama3", "qwen")}
    assert (by_name["llama3"].differences, "'abc'" in by_name["qwen"].differences[0]) == ([], True)


@pytest.mark.once
@pytest.mark.parametrize("make", [lambda: core_of("ranks"), lambda: core_of("word-bpe"), lambda: hub_model(BERT)])
def test_a_vocabulary_with_no_match_is_refused(make):
    with pytest.raises(NoMatchError):
        for_llama_cpp(make())


@pytest.mark.parametrize(
    ("options", "says"), [({}, False), ({"pattern": RESPELLED}, False), ({"pattern": "pragya"}, True)]
)
def test_train_says_before_it_reads_that_llama_cpp_cannot_run_a_pattern(options, says, caplog):
    def texts():
        assert ("llama.cpp" in caplog.text) == says
        yield from prose()[:9]

    tok = pragya_tok.train(texts(), vocab_size=300, **options)
    pattern = options.get("pattern", "qwen35")
    assert tok.engine.pattern == PATTERNS.get(pattern, pattern)


@pytest.mark.once
def test_the_real_converter_writes_our_tokenizer_and_a_wrong_file_would_be_noticed(chat_model, cli, tmp_path):
    command = "gguf", chat_model, (out := tmp_path / "m.gguf"), "--converter", llama_cpp_source(), "--outtype", "f16"
    assert "Next: llama-server" in cli(*command).out
    assert list(tmp_path.iterdir()) == [out]
    found = {key.removeprefix(KEY): field.contents() for key, field in GGUFReader(out).fields.items() if KEY in key}
    assert (len(found["tokens"]), found["tokens"][12_289:12_291]) == (12_304, ["[PAD12289]", "<|bos|>"])
    assert [found[key] for key in ("pre", "add_bos_token", "eot_token_id")] == ["qwen35", True, 12_294]
    other = pragya_tok.load(chat_model).with_settings(framing="none")
    assert "add_bos_token" in fault_in([out], for_llama_cpp(other).keys)
    assert "--force" in cli(*command, fails=True).err


@pytest.mark.once
def test_gguf_refuses_before_it_converts(chat_model, saved, cli, tmp_path):
    def refusal(tok):
        tok.save(folder := tmp_path / "model")
        tiny_llama(pragya_tok.to_transformers(tok)).save_pretrained(folder)
        return cli("gguf", folder, tmp_path / "m.gguf", "--converter", tmp_path, fails=True).err

    assert "--pattern qwen35" in refusal(core_of("ranks"))
    assert "--allow-differences" in refusal(with_pattern(PATTERNS["cl100k"]))
    assert "never stop" in refusal(pragya_tok.load(chat_model))
    assert not list(tmp_path.glob("*.gguf"))


def test_the_config_has_what_ollama_and_tgi_read(chat_model):
    config = json.loads((chat_model / "tokenizer_config.json").read_bytes())
    assert [config[key] for key in ("add_bos_token", "add_eos_token", "add_prefix_space")] == [True, False, False]
    environment = minijinja.Environment(templates={"chat": config["chat_template"]})
    tools = [{"name": "f"}]
    rendered = environment.render_template("chat", messages=CHAT, tools=tools, add_generation_prompt=True)
    for tok in (remote(chat_model), stock(chat_model)):
        assert tok.chat_template == TEMPLATE
        expected = tok.apply_chat_template(CHAT, tools=tools, add_generation_prompt=True, tokenize=False)
        assert rendered.replace(" ", "") == expected.replace(" ", "")  # Its tojson writes no spaces.


@pytest.mark.once
@pytest.mark.thorough
def test_a_real_templates_portable_copy_renders_the_same_text(chat_model):
    tok = PreTrainedTokenizerFast.from_pretrained(chat_model)
    marked = [text for text in chat_templates().values() if re.search(r"%-?\s*endgeneration", text)]
    assert len(marked) > 10
    same = []
    for text in marked:
        assert not re.search(r"{%-?\s*(end)?generation\s*-?%}", portable(text))
        with suppress(TemplateError):  # A few refuse so plain a chat.
            expected = tok.apply_chat_template(CHAT, chat_template=text, tokenize=False)
            same.append(tok.apply_chat_template(CHAT, chat_template=portable(text), tokenize=False) == expected)
    assert same == [True] * max(len(marked) - 5, len(same))


@pytest.mark.parametrize("load", [remote, standalone])
def test_a_vocabulary_with_no_export_does_not_pass_for_a_fast_tokenizer(load, tmp_path):
    with_pattern(r"(\w)\1+|\s?\S+|\s+").save(tmp_path)
    assert not isinstance(load(tmp_path), PreTrainedTokenizerFast)


@pytest.mark.once
def test_verify_says_where_a_folder_runs(chat_model, saved, cli, tmp_path):
    def lines(folder):
        return dict(
            line.strip().split(": ", 1) for line in cli("verify", folder).out.partition("runs:\n")[2].splitlines()
        )

    found = lines(chat_model)
    assert list(found) == ["transformers, without our code", "vLLM", "SGLang", "llama.cpp", "Ollama", "Next"]
    assert found["vLLM"] == "same ids; chat protected. Pass --trust-remote-code."
    assert found["llama.cpp"].startswith("same ids; chat NOT protected. Convert it with pragya-tok gguf.")
    assert "not the folder" in found["Ollama"]  # It would close the gap in the ids.
    assert lines(saved("tokenizer.json"))["Ollama"] == "same ids. Import the folder, or the GGUF file."
    found = lines(saved("ranks"))
    assert (found["SGLang"], found["llama.cpp"][:9]) == ("same ids.", "OTHER IDS")

    shutil.copytree(saved(SMOLLM), tmp_path / "stock", ignore=shutil.ignore_patterns("*.py", "pragya*", "*config.json"))
    (tmp_path / "stock/tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    assert lines(tmp_path / "stock")["vLLM"].startswith("OTHER IDS")  # That class drops the splitting of digits.
