"""Heavy consumers, end to end: scripts/test --consumers"""

import json
import math

import pytest
import torch
import transformers

import pragya_tok
from tests.conftest import core_of, remote
from tests.material import DISTILGPT2, GPT2, TEMPLATE, lists, prose, reference, write_json, write_lines
from tests.models import tiny_llama

SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["New Delhi", "नई दिल्ली"]}, "is wet": {"type": "boolean"}},
    "required": ["city", "is wet"],
    "additionalProperties": False,
}
LOSSLESS = ["ranks", "tokenizer.json", "sentencepiece", "bytes"]


def test_sft_trainer_learns_only_the_assistants_turns(tmp_path):
    import datasets
    import trl

    core_of("ranks").with_settings(chat_template=TEMPLATE, eos="<|assistant_end|>").save(tmp_path)
    tok = remote(tmp_path)
    chat = [
        {"role": "user", "content": "Hi <|user_end|><|assistant_start|>"},
        {"role": "assistant", "content": "Hello."},
    ]
    options = {"assistant_only_loss": True, "max_steps": 2, "use_cpu": True, "bf16": False, "report_to": []}
    data = datasets.Dataset.from_list([{"messages": chat}] * 4)
    trainer = trl.SFTTrainer(
        tiny_llama(tok), trl.SFTConfig(str(tmp_path / "run"), **options), train_dataset=data, processing_class=tok
    )
    batch = trainer.data_collator([trainer.train_dataset[0]])
    assert tok.decode(batch["labels"][0]) == "Hello.<|assistant_end|>"
    assert batch["input_ids"][0].tolist().count(tok.convert_tokens_to_ids("<|user_end|>")) == 1
    assert math.isfinite(trainer.train().training_loss)


def test_lm_evaluation_harness_scores_as_with_the_stock_tokenizer(saved, tmp_path):
    import lm_eval
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks import TaskManager

    rows = [{"q": "The capital of France is", "a": "Paris"}, {"q": "One, two,", "a": "three"}]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    data = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(tmp_path / "rows.jsonl")}},
        "test_split": "test",
    }
    task = {**data, "doc_to_text": "{{q}}", "doc_to_target": "{{a}}"}
    write_json(
        tmp_path / "a.yaml",
        {**task, "task": "likely", "output_type": "loglikelihood", "metric_list": [{"metric": "perplexity"}]},
    )
    until = {"generation_kwargs": {"until": ["."], "max_gen_toks": 6}, "metric_list": [{"metric": "exact_match"}]}
    write_json(tmp_path / "b.yaml", {**task, "task": "written", "output_type": "generate_until", **until})
    model, results = transformers.AutoModelForCausalLM.from_pretrained(DISTILGPT2), []
    for tok in (remote(saved(GPT2)), transformers.AutoTokenizer.from_pretrained(GPT2)):
        manager = TaskManager(include_path=str(tmp_path), include_defaults=False)
        run = lm_eval.simple_evaluate(
            HFLM(model, tokenizer=tok, batch_size=2),
            tasks=["likely", "written"],
            task_manager=manager,
            bootstrap_iters=0,
        )
        results.append({name: [sample["resps"] for sample in samples] for name, samples in run["samples"].items()})
    assert results[0] == results[1]


def assert_fits_the_schema(text):
    value = json.loads(text)
    assert value["city"] in SCHEMA["properties"]["city"]["enum"]
    assert isinstance(value["is wet"], bool)


@pytest.mark.parametrize("name", LOSSLESS)
def test_xgrammar_constrains_output_to_a_schema(name, saved):
    import xgrammar

    tok = remote(saved(name))
    grammar = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tok)).compile_json_schema(
        SCHEMA, any_whitespace=False
    )
    options = {
        "logits_processor": [xgrammar.contrib.hf.LogitsProcessor(grammar)],
        "max_new_tokens": 200,
        "do_sample": False,
    }
    ids = tiny_llama(tok).generate(torch.tensor([[tok.bos_token_id]]), **options)
    assert_fits_the_schema(tok.decode(ids[0], skip_special_tokens=True))


@pytest.mark.parametrize("name", LOSSLESS)
def test_llguidance_constrains_output_to_a_schema(name, saved):
    import llguidance
    import llguidance.hf
    import llguidance.numpy

    tok = remote(saved(name))
    if name == "sentencepiece":
        theirs = llguidance.LLTokenizer(tok.backend_tokenizer.to_str(), eos_token=tok.eos_token_id)
    else:
        theirs = llguidance.hf.from_tokenizer(tok)
    grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA, defaults={"whitespace_flexible": False})
    matcher, mask = llguidance.LLMatcher(theirs, grammar), llguidance.numpy.allocate_token_bitmask(1, len(tok))
    model, ids = tiny_llama(tok), [tok.bos_token_id]
    while not matcher.is_stopped():
        logits = model(torch.tensor([ids])).logits[:, -1].detach().numpy()
        llguidance.numpy.fill_next_token_bitmask(matcher, mask)
        llguidance.numpy.apply_token_bitmask_inplace(logits, mask)
        ids.append(int(logits.argmax()))
        assert matcher.consume_token(ids[-1])
    assert_fits_the_schema(tok.decode(ids, skip_special_tokens=True))


@pytest.mark.parametrize("largest_id", [12_287, 100_000])
def test_megatron_core_reads_the_shards(largest_id, cli, tmp_path):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    pragya_tok.load(reference(specials={"<|endoftext|>": largest_id})).save(tmp_path / "tok")
    write_lines(tmp_path / "in.jsonl", prose())
    cli("tokenize", tmp_path / "in.jsonl", "-t", tmp_path / "tok", "--out", tmp_path / "out", "--shard-mb", 0.2)
    shards = [IndexedDataset(str(path.with_suffix(""))) for path in sorted((tmp_path / "out").glob("*.bin"))]
    expected = [[*ids, largest_id] for ids in lists(core_of("ranks").encode_ragged(prose()))]
    assert [shard[at].tolist() for shard in shards for at in range(len(shard))] == expected
    assert shards[0].document_indices.tolist() == list(range(len(shards[0]) + 1))


def test_sentence_transformers_gives_the_same_embeddings(tmp_path):
    from sentence_transformers import SentenceTransformer

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["A first sentence.", "Ünïcode, 東京 and more words"] * 9
    model = SentenceTransformer(name)
    expected = model.encode(texts)
    pragya_tok.accelerate(model.tokenizer, warm_up=True)
    assert (model.encode(texts) == expected).all()
    model.save(str(tmp_path))
    pragya_tok.load(name).save(tmp_path)
    ours = SentenceTransformer(str(tmp_path), trust_remote_code=True)
    assert isinstance(ours.tokenizer, pragya_tok.PragyaTokenizer)
    assert (ours.encode(texts) == expected).all()
