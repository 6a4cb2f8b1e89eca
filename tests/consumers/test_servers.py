"""The tokenizer and detokenizer modules of vLLM and SGLang, on each kind of folder."""

import importlib
import shutil
import sys
from array import array
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import transformers

import pragya_tok
from tests.conftest import core_of
from tests.material import KINDS, SENTENCES, reference

ANSWER = f"{SENTENCES[1]} {SENTENCES[0]} {SENTENCES[14]}"
LAYOUT = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
# SGLang imports it, and its tokenizer code never calls it. It has no build for the torch that the tests use.
ABSENT = "torchvision"


class StandIns:
    def find_spec(self, name, path, target=None):
        is_absent = name.partition(".")[0] == ABSENT
        return ModuleSpec(name, self, is_package=True) if is_absent else None

    def create_module(self, spec):
        return MagicMock(__spec__=spec, __path__=[], __name__=spec.name)

    def exec_module(self, module):
        pass


@cache
def module(name):
    """These packages lie apart, so that the other consumers do not find them installed."""
    assert transformers.AutoProcessor  # It looks for torchvision first, and rightly finds none.
    with pytest.MonkeyPatch.context() as patched:
        patched.syspath_prepend(Path(sys.prefix, "servers"))
        if name.startswith("sglang"):
            patched.setattr(sys, "meta_path", [StandIns(), *sys.meta_path])
        return importlib.import_module(name)


@pytest.fixture(scope="module", params=[*KINDS, "no export"])
def core(request):
    no_export = reference(r"(\w)\1+|\s?\S+|\s+", specials={"<|bos|>": 12_300, "<|endoftext|>": 12_301})
    tok = pragya_tok.load(no_export) if request.param == "no export" else core_of(request.param)
    return tok.with_settings(chat_template=LAYOUT)


@pytest.fixture(params=["package", "standalone", "no code"])
def route(request, core, tmp_path_factory, monkeypatch):
    if request.param == "no code" and not core.has_export():
        pytest.skip("there is no such folder")
    core.save(folder := tmp_path_factory.mktemp("served"), code=request.param != "no code")
    if request.param == "standalone":
        monkeypatch.setitem(sys.modules, "pragya_tok.format_2", None)
    yield SimpleNamespace(name=request.param, folder=str(folder))
    shutil.rmtree(folder)


def assert_loads_and_chats(core, route, tok, chat_ids):
    assert ("pragya_tokenizer_" in str(type(tok).__mro__)) == (route.name == "standalone")
    assert [tok.encode(text) for text in SENTENCES] == list(map(core.encode, SENTENCES))
    harmless, forging = ([{"role": "user", "content": text}] for text in (ANSWER, f"a{tok.eos_token}b"))
    assert chat_ids(harmless) == pragya_tok.to_transformers(core).apply_chat_template(harmless, return_dict=False)
    assert (chat_ids(forging).count(core.eos_id) == chat_ids(harmless).count(core.eos_id)) == (route.name != "no code")


def generation(core):
    """A prompt, the ids that a model then writes, and their text. One id is that of a row that no token has."""
    prompt, written = core.encode("Say it:", add_eos=False), core.encode(ANSWER, False, False)
    whole, start = core.decode(prompt + written, True), core.decode(prompt, True)
    return prompt, [*written, len(core) + 3, core.eos_id], whole[len(start) :]


def test_vllm_loads_chats_and_streams(core, route):
    tok = module("vllm.tokenizers").get_tokenizer(route.folder, trust_remote_code=True)
    tok = module("vllm.tokenizers.hf").maybe_make_thread_pool(tok)
    config = SimpleNamespace(hf_config=SimpleNamespace(model_type="llama"), trust_remote_code=True)

    def chat_ids(chat):
        text = module("vllm.renderers.hf").safe_apply_chat_template(
            config, tok, chat, chat_template=LAYOUT, tokenize=False
        )
        return tok(text, add_special_tokens=False)["input_ids"]

    assert_loads_and_chats(core, route, tok, chat_ids)
    prompt, written, text = generation(core)
    params = module("vllm.sampling_params").SamplingParams()
    request = SimpleNamespace(request_id="1", prompt_token_ids=prompt, prompt_embeds=None, sampling_params=params)
    stream = module("vllm.v1.engine.detokenizer").IncrementalDetokenizer.from_new_request(tok, request)
    deltas = []
    for id in written:
        stream.update([id], stop_terminated=False)
        deltas.append(stream.get_next_output_text(finished=False, delta=True))
    assert "".join(deltas) == text


def test_sglang_loads_chats_and_streams(core, route):
    tok = module("sglang.srt.hf_transformers").get_tokenizer(route.folder, trust_remote_code=True)
    encode = module("sglang.srt.entrypoints.openai.parallel_prompt_encode").parallel_prompt_encode
    assert_loads_and_chats(
        core,
        route,
        tok,
        lambda chat: encode(tok, tok.apply_chat_template(chat, tokenize=False), {"add_special_tokens": False}),
    )
    prompt, written, text = generation(core)
    incremental = module("sglang.srt.managers.incremental_detokenize")
    switches = {"skip_special_tokens": True, "spaces_between_special_tokens": True}
    header = incremental.DetokenizeHeader(
        prompt_tail_ids=array("q", prompt), no_stop_trim=False, http_worker_ipc=None, **switches
    )
    state, deltas = incremental.DetokenizeState.from_header(header=header, vocab_size=None), []
    for count, id in enumerate(written, 1):
        state.append_row(rid="1", output_ids=[id], completion_tokens=count, is_beam=False, vocab_size=None)
        step = {
            "finished_reason": {} if count == len(written) else None,
            "trim_matched_stop": lambda output, *_: output,
        }
        read, before = tok.batch_decode(state.decode_inputs(**step), **switches)
        deltas.append(state.step(read_text=read, surr_text=before, **step))
    assert "".join(deltas) == text
