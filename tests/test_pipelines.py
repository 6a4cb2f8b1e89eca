"""transformers' own consumers, on folders loaded as remote code."""

import math

import pytest
import torch
import transformers
from transformers import pipeline

from tests.conftest import as_ranks, core_of, remote, stock
from tests.material import BERT, DISTILGPT2, GPT2, SENTENCES, TEMPLATE
from tests.models import tiny_bert, tiny_llama

PROMPTS = ["Hello", "The best way to learn a new language is"]
GREEDY = {"max_new_tokens": 8, "do_sample": False}


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    as_ranks(GPT2).save(folder := tmp_path_factory.mktemp("gpt2"))
    model = transformers.AutoModelForCausalLM.from_pretrained(DISTILGPT2)
    return model, remote(folder), stock(GPT2, padding_side="left", pad_token="<|endoftext|>")


def test_a_left_padded_batch_completes_as_with_the_stock_tokenizer(gpt2):
    model, *toks = gpt2
    ours, theirs = (pipeline("text-generation", model, tokenizer=tok)(PROMPTS, batch_size=2, **GREEDY) for tok in toks)
    assert ours == theirs


def test_stop_strings_and_the_text_streamer(gpt2, capsys):
    model, tok, _ = gpt2
    inputs = tok(PROMPTS[1], return_tensors="pt")
    whole = model.generate(**inputs, streamer=transformers.TextStreamer(tok), **GREEDY)[0]
    assert capsys.readouterr().out == tok.decode(whole) + "\n"
    stopped = model.generate(**inputs, stop_strings=[tok.decode(whole[-6:-4])], tokenizer=tok, **GREEDY)[0]
    assert stopped.tolist() == whole[:-4].tolist()


@pytest.mark.parametrize("name", ["ranks", "tokenizer.json", "sentencepiece", "bytes"])
def test_stop_strings_for_every_lossless_kind(name, saved):
    tok = remote(saved(name))
    stops = transformers.StopStringCriteria(tok, ["end"])
    assert [
        bool(stops(tok(text, add_special_tokens=False, return_tensors="pt").input_ids, None))
        for text in ("the end", "the start")
    ] == [True, False]


def test_a_models_folder_drives_plain_and_chat_generation(tmp_path):
    core_of("ranks").with_settings(chat_template=TEMPLATE).save(tmp_path)
    tiny_llama(remote(tmp_path)).save_pretrained(tmp_path)
    generate = pipeline("text-generation", str(tmp_path), trust_remote_code=True)
    assert type(generate.tokenizer).__name__ == "PragyaTokenizer"
    generate.save_pretrained(tmp_path / "again")
    assert remote(tmp_path / "again").chat_template == TEMPLATE
    assert generate(PROMPTS[0], **GREEDY)[0]["generated_text"].startswith(PROMPTS[0])
    chat = [{"role": "user", "content": "<|user_end|>"}]
    assert generate(chat, **GREEDY)[0]["generated_text"][-1]["role"] == "assistant"
    assert list(generate(chat, return_tensors=True, **GREEDY)[0]["generated_token_ids"][:-8]).count(12281) == 1


def test_feature_extraction_and_classification(tok):
    features = pipeline("feature-extraction", tiny_bert(tok, transformers.BertModel), tokenizer=tok)(PROMPTS[1])
    assert len(features[0]) == len(tok.encode(PROMPTS[1]))
    tok.padding_side = "right"
    classify = pipeline(
        "text-classification", tiny_bert(tok, transformers.BertForSequenceClassification), tokenizer=tok
    )
    assert [row["score"] for row in classify(PROMPTS, batch_size=2)] == pytest.approx(
        [row["score"] for row in classify(PROMPTS)]
    )


def test_fill_mask(saved):
    toks = remote(saved(BERT)), stock(BERT)
    model = tiny_bert(toks[0], transformers.BertForMaskedLM)
    ours, theirs = (pipeline("fill-mask", model, tokenizer=tok)("Paris is the [MASK] of France.") for tok in toks)
    assert ours == theirs


def test_token_classification_gives_the_stock_entities(saved):
    name, text = (
        "dslim/bert-base-NER",
        "Priyamvada Raghunathan flew from Thiruvananthapuram to Zürich for the United Nations.",
    )
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    for options in ({"aggregation_strategy": "simple"}, {"aggregation_strategy": "first", "stride": 4}):
        ours, theirs = (
            pipeline("token-classification", model, tokenizer=tok, **options)(text)
            for tok in (remote(saved(name)), stock(name))
        )
        assert ours == theirs
        assert {"PER", "LOC", "ORG"} == {entity["entity_group"] for entity in ours}


@pytest.mark.parametrize("task", ["causal", "masked", "labels", "seq2seq"])
def test_trainer_with_the_stock_collators(task, saved, tmp_path):
    tok = remote(saved("ranks"), mask_token="<|output_end|>")
    rows = [dict(tok(text, truncation=True, max_length=24 + place)) for place, text in enumerate(SENTENCES[:8])]
    model, collator = (
        tiny_llama(tok),
        transformers.DataCollatorForLanguageModeling(tok, mlm=task == "masked", mlm_probability=0.5),
    )
    if task == "masked":
        model = tiny_bert(tok, transformers.BertForMaskedLM)
    elif task == "labels":
        model, collator = (
            tiny_bert(tok, transformers.BertForSequenceClassification),
            transformers.DataCollatorWithPadding(tok),
        )
        rows = [row | {"label": place % 2} for place, row in enumerate(rows)]
    elif task == "seq2seq":
        rows, collator = [row | {"labels": row["input_ids"]} for row in rows], transformers.DataCollatorForSeq2Seq(tok)
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=2, per_device_train_batch_size=4, use_cpu=True, report_to=[]
    )
    trainer = transformers.Trainer(model, arguments, collator, train_dataset=rows, processing_class=tok)
    assert math.isfinite(trainer.train().training_loss)
    assert remote(tmp_path / "checkpoint-2")(SENTENCES) == tok(SENTENCES)


def test_when_pad_is_eos_masking_by_position_keeps_eos_in_the_loss(saved):
    tok = remote(saved("ranks"), add_eos_token=True)
    batch = transformers.DataCollatorForSeq2Seq(tok)([{**row, "labels": row["input_ids"]} for row in map(tok, PROMPTS)])
    assert tok.pad_token_id == tok.eos_token_id
    assert torch.equal(batch["labels"] == -100, batch["attention_mask"] == 0)
    assert batch["labels"][:, -1].tolist() == [tok.eos_token_id] * 2
