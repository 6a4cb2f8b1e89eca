"""Whatever `tokenizers` accepts gives its ids, offsets and errors, before the kernel starts and after."""

import random

import pytest
import tokenizers

from pragya_tok.kinds.sentence_piece.kind import SentencePiece
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.added_tokens import Edges
from pragya_tok.runtime.offsets import END, START
from pragya_tok.runtime.validation import library_errors
from tests.material import lists
from tests.random_files import FAMILIES, random_library, random_model, random_text


def outcome(function, *arguments):
    try:
        with library_errors("it fails"):
            return function(*arguments)
    except ValueError:
        return "an error"


def assert_like_the_library(engine, library, texts):
    """Returns whether the kernel ran."""
    expected = {text: outcome(library.encode, text, None, False, False) for text in texts}
    good = [text for text in texts if expected[text] != "an error"]
    for is_warm in (False, True):
        on_kernel = is_warm and engine.warm_up()
        for text in texts:
            assert outcome(engine.encode_one, text) == getattr(expected[text], "ids", "an error"), (text, is_warm)
        assert lists(engine.encode(good)) == [expected[text].ids for text in good]
        for text, table in zip(good, engine.encode_with_offsets(good, words=True).rows(), strict=True):
            assert list(map(tuple, table[:, START : END + 1].tolist())) == expected[text].offsets, (text, is_warm)
            assert (table[:, -1].cumsum() - 1).tolist() == expected[text].word_ids, (text, is_warm)
    return on_kernel


def assert_like_its_own_library(warm, texts, chance):
    """For what `tokenizers` has no word for: tokens that are read as text, segments of a chat, and a limit."""
    cold = type(warm)(warm.data)
    cold.switch.reason = "it is the reference"
    as_text = frozenset(token for token in warm.added if chance.random() < 0.5)
    texts = [text for text in texts if outcome(cold.encode_one, text, as_text) != "an error"]
    expected = lists(cold.encode(texts, as_text))
    assert lists(warm.encode(texts, as_text)) == expected == [warm.encode_one(text, as_text) for text in texts]
    assert [row[:3] for row in lists(warm.encode(texts, as_text, 3))] == [row[:3] for row in expected]
    assert lists(warm.encode_with_offsets(texts, as_text, True)) == lists(
        cold.encode_with_offsets(texts, as_text, True)
    )
    edges = {row: Edges(True, chance.random() < 0.5, chance.random() < 0.5) for row in range(len(texts))}
    every = frozenset(warm.added)
    assert outcome(lambda: lists(warm._encode(texts, edges, every, None))) == outcome(
        lambda: lists(cold._encode(texts, edges, every, None))
    )


def long_texts(engine, texts, chance):
    """Long enough to be cut into windows and shares, and made of texts that the kernel takes."""
    kernel = engine.switch.encoder
    rare = kernel.encode(tuple(f"a {text} a" for text in texts), frozenset(), columns=4)[1]
    usual = [f"a {text} a" for row, text in enumerate(texts) if row not in rare] or ["a"]
    return ["".join(chance.choices(usual, k=1500))]


def check_random_file(family, seed):
    chance = random.Random(seed)
    library = random_library(chance, family)
    engine, texts = TokenizerJson(library.to_str().encode()), [random_text(chance) for _ in range(100)]
    try:
        if on_kernel := assert_like_the_library(engine, library, texts):
            assert_like_the_library(engine, library, long_texts(engine, texts, chance))
            assert_like_its_own_library(engine, texts, chance)
        return on_kernel
    except AssertionError as error:
        stages = library.normalizer, library.pre_tokenizer, library.get_added_tokens_decoder()
        raise AssertionError(f"seed {seed}: {stages!s:.1500}") from error


@pytest.mark.parametrize("family", FAMILIES)
def test_random_files(family):
    on_kernel = sum(check_random_file(family, seed) for seed in range(12))
    assert on_kernel > 3


def check_random_model(seed):
    chance = random.Random(seed)
    engine, texts = SentencePiece(random_model(chance)), [random_text(chance) for _ in range(150)]
    assert engine.warm_up(), engine.switch.reason
    assert_like_its_own_library(engine, [*texts, *long_texts(engine, texts, chance)], chance)


@pytest.mark.parametrize("seed", range(16))
def test_random_sentencepiece_models(seed):
    check_random_model(seed)


@pytest.mark.parametrize(
    ("normalizer", "token", "text"),
    [
        (tokenizers.normalizers.NFKC(), tokenizers.AddedToken("（注）", normalized=True), "a(注)b"),
        (None, tokenizers.AddedToken("\n", lstrip=True, rstrip=True), "a\n\nb"),
    ],
)
def test_added_tokens_that_the_library_finds_in_its_own_way(normalizer, token, text):
    library = tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")
    library.normalizer = normalizer
    library.add_tokens([token])
    assert assert_like_the_library(TokenizerJson(library.to_str().encode()), library, [text])
