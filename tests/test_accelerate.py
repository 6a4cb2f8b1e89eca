"""`pragya_tok.accelerate` changes nothing but the speed."""

import copy
import pickle
import random

import numpy as np
import pytest
import tokenizers
import transformers

import pragya_tok
from pragya_tok.acceleration import mirror
from pragya_tok.acceleration.mirror import Mirror
from tests.conftest import stock
from tests.differential import assert_same_calls
from tests.material import TEXTS, prose, snapshot
from tests.models import tiny_llama

GPT2, WHISPER, T5 = "openai-community/gpt2", "openai/whisper-tiny", "google-t5/t5-small"
MODELS = [GPT2, "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased", T5]
LONG = " ".join(prose())[:20_000]


@pytest.fixture
def answered(monkeypatch):
    """How many calls of each kind the kernel has answered."""
    counts = {"encode": 0, "decode": 0}

    def counting(name, method):
        def count(*arguments):
            result = method(*arguments)
            counts[name] += result is not None
            return result

        return count

    for name in counts:
        monkeypatch.setattr(Mirror, name, counting(name, getattr(Mirror, name)))
    return counts


def pair_of(name):
    fast, plain = pragya_tok.accelerate(stock(name), warm_up=True), stock(name)
    if plain.pad_token is None:
        fast.pad_token = plain.pad_token = plain.eos_token
    return fast, plain


@pytest.mark.parametrize("name", MODELS)
def test_the_class_results_and_saved_files_are_the_stock_ones(name, answered, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "CHECK_COST", 0)  # Or T5's hundred added tokens would leave short calls to stock.
    fast, plain = pair_of(name)
    assert type(fast) is type(plain)
    assert_same_calls(fast, plain, 150, errors=Exception)
    chance = random.Random(0)
    rows = [*plain(TEXTS)["input_ids"], *(chance.choices(range(len(plain) + 9), k=40) for _ in range(50))]
    for skips in (False, True):
        for cleans in (None, True):
            options = {"skip_special_tokens": skips, "clean_up_tokenization_spaces": cleans}
            assert fast.batch_decode(rows, **options) == plain.batch_decode(rows, **options)
    assert min(answered.values()) > 30
    for each, folder in ((fast, "fast"), (plain, "plain")):
        each([LONG], truncation=True, max_length=9)
        each.save_pretrained(tmp_path / folder)
    assert snapshot(tmp_path / "fast") == snapshot(tmp_path / "plain")


CHANGES = {
    "a new token": lambda tok: tok.add_tokens(["e wa"]),
    "an old token": lambda tok: tok.add_tokens(["he"]),
    "an old token, in the backend": lambda tok: tok.backend_tokenizer.add_special_tokens(["in"]),
    "a normalizer": lambda tok: setattr(tok.backend_tokenizer, "normalizer", tokenizers.normalizers.Lowercase()),
    "a stage in place": lambda tok: setattr(tok.backend_tokenizer.pre_tokenizer, "add_prefix_space", True),
    "the framing": lambda tok: setattr(
        tok.backend_tokenizer, "post_processor", tokenizers.processors.BertProcessing(("a", 64), ("b", 65))
    ),
}


@pytest.mark.once
@pytest.mark.parametrize("change", CHANGES)
def test_the_ids_follow_the_object(change, answered):
    fast, plain = pair_of(GPT2)
    before, expected = fast(LONG), plain(LONG)
    CHANGES[change](fast), CHANGES[change](plain)
    assert fast(LONG) == plain(LONG) != before
    assert before.word_ids() == expected.word_ids()
    pragya_tok.accelerate(fast, warm_up=True)
    answered["encode"] = 0
    assert (fast(LONG), answered["encode"]) == (plain(LONG), 1)
    assert fast.decode(ids := plain.encode(LONG), True) == plain.decode(ids, True)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda tok: pickle.loads(pickle.dumps(tok))])
def test_a_copy_is_accelerated_and_has_settings_of_its_own(duplicate, answered):
    fast, _ = pair_of(GPT2)
    twin = duplicate(fast)
    twin.padding_side = "left"
    pragya_tok.accelerate(twin, warm_up=True)
    masks = [each(["a", "a b"], padding=True)["attention_mask"][0] for each in (fast, twin)]
    assert (masks, type(twin), answered["encode"]) == ([[1, 0], [0, 1]], type(fast), 2)
    assert pickle.loads(pickle.dumps(twin("a b"))).word_ids() == [0, 1]


def test_what_is_not_a_fast_tokenizer_is_refused_and_ours_is_left_alone():
    with pytest.raises(TypeError, match="fast tokenizer"):
        pragya_tok.accelerate(transformers.ByT5Tokenizer())
    ours = pragya_tok.to_transformers(pragya_tok.load())
    assert pragya_tok.accelerate(ours) is ours


def test_whispers_speech_pipeline_and_prefix_tokens(answered, monkeypatch):
    monkeypatch.setattr("pragya_tok.acceleration.mirror.CHECK_COST", 0)  # Short calls would go to the stock code.
    fast, plain = pair_of(WHISPER)
    times = np.arange(16_000, dtype=np.float32) / 16_000
    pipe = transformers.pipeline("automatic-speech-recognition", WHISPER)

    def results(tok):
        pipe.tokenizer = tok
        heard = pipe(np.sin(2000 * times * (1 + times)), return_timestamps=True, generate_kwargs={"max_new_tokens": 12})
        tok.set_prefix_tokens(language="hindi", task="translate")
        ids = tok("<|0.00|> Mr. Smith's 20 cats<|1.00|>").input_ids
        return heard, ids, tok.decode(ids, decode_with_timestamps=True), tok.decode(ids, True, normalize=True)

    assert results(fast) == results(plain)
    assert min(answered.values()) > 0


def test_t5s_sentinels(answered):
    fast, plain = pair_of(T5)
    text = "The <extra_id_0> walks in <extra_id_1> park. " * 20
    assert fast(text, text_target=text) == plain(text, text_target=text)
    assert fast.encode(text).count(32099) == 20
    assert fast.decode(ids := plain.encode(text)) == plain.decode(ids)
    assert answered == {"encode": 3, "decode": 1}


def test_a_trainer_run_has_the_same_loss(answered, tmp_path):
    def loss(tok):
        rows = [tok(text, truncation=True, max_length=32) for text in prose()[:16]]
        arguments = transformers.TrainingArguments(tmp_path, max_steps=2, report_to=[], disable_tqdm=True)
        collator = transformers.DataCollatorForLanguageModeling(tok, mlm=False)
        trainer = transformers.Trainer(tiny_llama(tok), arguments, collator, rows, processing_class=tok)
        return trainer.train().training_loss

    fast, plain = pair_of(GPT2)
    assert (loss(fast), answered["encode"]) == (loss(plain), 16)
