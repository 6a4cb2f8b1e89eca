"""Compare a tokenizer with a stock fast one on seeded random calls."""

import random
import warnings

import numpy as np
import pytest

from tests.material import TEXTS


def random_call(chance, texts):
    count, is_pair, is_split = chance.choice([None, 1, 4]), chance.random() < 0.4, chance.random() < 0.2

    def side():
        samples = [chance.choice(texts)[: chance.choice([5, 30, 200])] for _ in range(count or 1)]
        samples = [text.split() or ["x"] for text in samples] if is_split else samples
        return samples if count else samples[0]

    kwargs = {"is_split_into_words": True} if is_split else {}
    for name, values in {
        "add_special_tokens": [False, True],
        "padding": [True, "longest", "max_length", False],
        "truncation": [True, "longest_first", "only_first", "only_second", False],
        "padding_side": ["left", "right"],
        "pad_to_multiple_of": [4, 8],
        "return_token_type_ids": [True, False],
        "return_attention_mask": [True, False],
        "return_special_tokens_mask": [True],
        "return_offsets_mapping": [True],
        "return_length": [True],
    }.items():
        if chance.random() < 0.4:
            kwargs[name] = chance.choice(values)
    if kwargs.get("truncation") or kwargs.get("padding") == "max_length":
        kwargs["max_length"] = chance.choice([16, 24, 33, 64])
    if kwargs.get("truncation") and not is_pair and chance.random() < 0.4:
        kwargs |= {"return_overflowing_tokens": True, "stride": chance.choice([0, 3])}
    if kwargs.get("padding") in (True, "longest") and chance.random() < 0.5:
        kwargs["return_tensors"] = chance.choice(["np", "pt"])
    return [side() for _ in range(1 + is_pair)], kwargs


def plain(result):
    return {key: (type(value), value.tolist() if hasattr(value, "tolist") else value) for key, value in result.items()}


def details(result, unknown):
    rows = []
    for row, encoding in enumerate(result.encodings):
        real = np.flatnonzero(encoding.attention_mask).tolist()
        # For an unknown token of a Unigram model, the stock `tokens` holds the text and ours the token.
        tokens = [token for id, token in zip(encoding.ids, encoding.tokens, strict=True) if id != unknown]
        rows.append([tokens, result.word_ids(row), encoding.offsets, [encoding.type_ids[at] for at in real]])
    return rows


def assert_same_calls(ours, stock, count, seed=0, texts=TEXTS, compares_spans=True, errors=ValueError):
    chance = random.Random(seed)
    for _ in range(count):
        args, kwargs = random_call(chance, texts)
        if not compares_spans:
            kwargs.pop("return_offsets_mapping", None)
        ours.truncation_side = stock.truncation_side = chance.choice(["left", "right"])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                expected = stock(*args, **kwargs)
            except Exception:
                with pytest.raises(errors):
                    ours(*args, **kwargs)
                continue
            result = ours(*args, **kwargs)
        assert plain(result) == plain(expected), (args, kwargs, ours.truncation_side)
        if compares_spans:
            assert details(result, ours.unk_token_id) == details(expected, ours.unk_token_id), (args, kwargs)
