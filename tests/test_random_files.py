"""Whatever `tokenizers` accepts gives its ids, offsets and errors, before the kernel starts and after."""

import random

import pytest
import tokenizers

from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.offsets import END, START
from pragya_tok.runtime.validation import library_errors
from tests.material import lists
from tests.random_files import FAMILIES, random_library, random_text


def outcome(function, *arguments):
    try:
        with library_errors("it fails"):
            return function(*arguments)
    except ValueError:
        return "an error"


def assert_like_the_library(library, texts):
    """Returns whether the kernel ran."""
    engine = TokenizerJson(library.to_str().encode())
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


def check_random_file(family, seed):
    chance = random.Random(seed)
    library = random_library(chance, family)
    try:
        return assert_like_the_library(library, [random_text(chance) for _ in range(100)])
    except AssertionError as error:
        stages = library.normalizer, library.pre_tokenizer, library.get_added_tokens_decoder()
        raise AssertionError(f"seed {seed}: {stages!s:.1500}") from error


@pytest.mark.parametrize("family", FAMILIES)
def test_random_files(family):
    on_kernel = sum(check_random_file(family, seed) for seed in range(60))
    assert on_kernel > 10 or family != "byte-level"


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
    assert assert_like_the_library(library, [text])
