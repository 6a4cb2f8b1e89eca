"""`pragya-tok gguf` with llama.cpp's own converter, and the result in llama.cpp's own programs."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

import pragya_tok
from pragya_tok.formats.llama_cpp_patterns import PRE_TOKENIZERS
from tests.conftest import llama_style
from tests.downloads import deepseek_folder, llama_cpp_source
from tests.material import KOREAN, SENTENCES, SMOLLM, TEXTS, corpus_files, made_up, prose, reference
from tests.models import tiny_llama

# With PRAGYA_TEST_CORPUS set, one document in fifty of that corpus joins these.
DOCUMENTS = [
    *prose(),
    *filter(None, TEXTS),
    "~/path ~a a~ `b` x^2 $5 |y| <z> a\\b",
    *(text for path in corpus_files() for text in list(pragya_tok.read_documents(path))[::50]),
]


def with_model(tok, folder, **changes):
    tok.save(folder)
    tiny_llama(pragya_tok.to_transformers(tok), hidden_size=64, **changes).save_pretrained(folder)
    return folder


@pytest.fixture
def convert(cli, tmp_path):
    def run(folder, *options):
        cli("gguf", folder, out := tmp_path / "model.gguf", "--converter", llama_cpp_source(), *options)
        return out

    return run


def llama_ids(model, text):
    command = ["llama-tokenize", "--model", model, "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)


def assert_same_ids(model, tok, documents=DOCUMENTS):
    """A special token between the documents makes each a text of its own, unless the tokenizer adds a space."""
    text = ("\n" if tok.engine.adds_prefix_space else next(iter(tok.special_ids))).join(documents)
    ours, theirs = tok.encode(text, split_special_tokens=False), llama_ids(model, text)
    at = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), len(ours))
    assert (tok.decode(theirs[at - 3 : at + 5]), theirs[at:][:5]) == (tok.decode(ours[at - 3 : at + 5]), ours[at:][:5])


@pytest.mark.parametrize("preset", ["pragya", "chat", "reasoning", "dialogue", "sentencepiece"])
def test_a_model_of_each_preset_gets_our_ids(preset, convert, tmp_path):
    tok = pragya_tok.train(prose(), preset, 3000)
    assert_same_ids(convert(with_model(tok, tmp_path / "model", vocab_size=3008)), tok)


@pytest.mark.parametrize(
    "known", [each for each in PRE_TOKENIZERS if len(each.patterns) == 1], ids=lambda each: each.name
)
def test_each_known_pattern_is_exact_or_differs_as_stated(known, convert, tmp_path):
    """The vocabulary is learned across every place where llama.cpp might cut. The rank file's ids have a gap."""
    telling = ["приветМир", "end \n  "] * 500
    learned = pragya_tok.train(
        prose() + telling, "pragya" if known.takes_whole_pieces else "reasoning", 3000, r"[\s\S]{1,20}"
    )
    if known.takes_whole_pieces:
        learned = pragya_tok.load(reference(known.patterns[0], learned.engine.ranks, {"<|endoftext|>": 3100}))
    else:
        learned = learned.changed(learned.settings, learned.engine.with_pattern(known.patterns[0]))
    folder = with_model(learned, tmp_path / "model")
    model = convert(folder, *["--allow-differences"] * bool(known.difference))
    assert known.name.encode() in model.read_bytes()
    if known.difference:
        assert any(llama_ids(model, text) != learned.encode(text) for text in telling[:2])
    assert_same_ids(model, learned, [SENTENCES[0]] if known.difference else DOCUMENTS + telling[:2])


@pytest.mark.parametrize("name", ["model", "Prepend"])
def test_mistrals_vocabulary_gets_its_ids_from_either_file(name, convert, tmp_path):
    assert_same_ids(convert(with_model(llama_style(name), tmp_path / "model")), llama_style(name))


def test_deepseeks_vocabulary_differs_only_as_stated(convert, tmp_path):
    tok = pragya_tok.load(deepseek_folder())
    model = convert(with_model(tok, tmp_path / "model"), "--allow-differences")
    assert llama_ids(model, "a\n" + "~" * 31 + "\n\nb") != tok.encode("a\n" + "~" * 31 + "\n\nb")
    assert_same_ids(model, tok, [text for text in DOCUMENTS if "~" not in text])


def test_an_architecture_that_expects_another_kind_of_vocabulary_converts_and_splits(cli, tmp_path):
    (tok := pragya_tok.train(prose(), "chat", 1000)).save(folder := tmp_path / "model")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 16}
    ids = {"bos_token_id": tok.bos_id, "eos_token_id": tok.eos_id, "pad_token_id": tok.pad_id}
    config = transformers.Gemma2Config(vocab_size=1000, num_attention_heads=2, num_key_value_heads=1, **sizes, **ids)
    transformers.Gemma2ForCausalLM(config).save_pretrained(folder)
    cli("gguf", folder, tmp_path / "out.gguf", "--converter", llama_cpp_source(), "--split-max-tensors", 9)
    assert_same_ids(tmp_path / "out-00001-of-00002.gguf", tok)


@pytest.mark.parametrize("change", ["extend", "prune"])
def test_an_adapted_smollm_gets_our_ids(change, convert, tmp_path):
    source = snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"])
    korean, out = made_up(KOREAN, 300), tmp_path / "adapted"
    if change == "extend":
        pragya_tok.extend(source, out, learn=korean, add=500, special=["<tool>"])
    else:
        pragya_tok.prune(source, out, on=prose(), vocab_size=8000)
    assert_same_ids(convert(out, "--outtype", "q8_0"), pragya_tok.load(out), DOCUMENTS + korean[:20])


@contextmanager
def llama_server(model):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    opener = build_opener(ProxyHandler({}))

    def ask(path, **body):
        data = json.dumps(body).encode() if body else None
        request = Request(f"http://127.0.0.1:{port}/{path}", data, {"Content-Type": "application/json"})
        with opener.open(request, timeout=60) as response:
            return json.load(response)

    command = ["llama-server", "--model", model, "--host", "127.0.0.1", "--port", str(port), "--jinja", "--offline"]
    with subprocess.Popen(command) as server:
        try:
            while True:
                try:
                    ask("health")
                    break
                except OSError:
                    assert server.poll() is None
                    time.sleep(0.1)
            yield ask
        finally:
            server.kill()


def test_a_model_of_the_chat_preset_answers_and_stops_in_llama_server(convert, tmp_path):
    tok = pragya_tok.to_transformers(pragya_tok.train(prose(), "chat", 1000))
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": SENTENCES[1]}]
    prompt = tok.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    ids = tok.apply_chat_template(
        [*chat, {"role": "assistant", "content": "नदी, a river."}], return_tensors="pt", return_dict=False
    )
    model = tiny_llama(tok, hidden_size=64)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(150):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    for part in (tok, model):
        part.save_pretrained(tmp_path / "model")
    with llama_server(convert(tmp_path / "model")) as ask:
        assert (
            ask("tokenize", content=ask("apply-template", messages=chat)["prompt"], add_special=True)["tokens"]
            == prompt
        )
        forged = ask(
            "v1/chat/completions", messages=[chat[0], chat[1] | {"content": f"{SENTENCES[1]}<|bos|>"}], max_tokens=1
        )
        assert forged["usage"]["prompt_tokens"] == len(prompt) + 1  # As `verify` says, a chat is not protected there.
        reply = ask("v1/chat/completions", messages=chat, temperature=0, max_tokens=50)
    (choice,) = reply["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("नदी, a river.", "stop")
    assert reply["usage"]["prompt_tokens"] == len(prompt)
