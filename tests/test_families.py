"""Published vocabularies of every family run on the kernel, with their library's ids, offsets and words."""

import json
import random
from functools import cache

import numpy as np
import pytest
import tokenizers

import pragya_tok
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from tests.conftest import hub_model
from tests.downloads import deepseek_folder, mistral_file
from tests.material import BERT, T5, TEXTS, XLMR, corpus_files, every_character, lists, prose

FAMILIES = {
    "DeepSeek": lambda: TokenizerJson((deepseek_folder() / "tokenizer.json").read_bytes()),
    "Mistral's model": lambda: pragya_tok.load(mistral_file("model.v1")).engine,
    "Mistral's tokenizer.json": lambda: TokenizerJson(pragya_tok.load(mistral_file("model.v1")).export().encode()),
    "BERT": lambda: hub_model(BERT).engine,
    "T5": lambda: hub_model(T5).engine,
    "XLM-R": lambda: hub_model(XLMR).engine,
}


@cache
def both_paths(name):
    engine = FAMILIES[name]()
    warm, cold = type(engine)(engine.data), type(engine)(engine.data)
    cold.switch.reason = "it is the reference"
    assert warm.warm_up(), warm.switch.reason
    return warm, cold


def assert_alike(warm, cold, texts, ids_on_kernel=0.95, offsets_on_kernel=0.9):
    """A text that is left to the library proves nothing, so the kernel has to take at least these shares."""
    for columns, share in ((1, ids_on_kernel), (4, offsets_on_kernel)):
        rare = warm.switch.encoder.encode(tuple(texts), frozenset(), columns=columns)[1]
        assert len(rare) <= (1 - share) * len(texts)
    expected = cold.encode_with_offsets(texts, words=True)
    tables = warm.encode_with_offsets(texts, words=True)
    for text, ids, table, right in zip(texts, warm.encode(texts).rows(), tables.rows(), expected.rows(), strict=True):
        assert np.array_equal(ids, right[:, 0]), ascii(text)
        assert np.array_equal(table, right), ascii(text)


@pytest.mark.once
@pytest.mark.parametrize("name", FAMILIES)
def test_real_text(name):
    assert_alike(*both_paths(name), [*TEXTS, *prose()[::4]], 0.9)


@pytest.mark.once
@pytest.mark.parametrize("name", FAMILIES)
def test_characters_from_all_of_unicode_in_any_company(name):
    """With PRAGYA_TEST_CORPUS set it takes every character, and otherwise one in 13 of the first three planes."""
    chance, characters = random.Random(0), every_character() if corpus_files() else every_character(13)[:15_000]
    company = ["", "", " ", "a", "é", "1", "  ", "\n", "e\u0301", "中", "한", ".", "▁"]
    texts = [
        "".join(chance.choice(company) + char for char in characters[at : at + 4]) + chance.choice(company)
        for at in range(0, len(characters), 4)
    ]
    share = 0.05 if corpus_files() else 0.4  # Behind a normalizer, unassigned characters are left to the library.
    assert_alike(*both_paths(name), texts, share, share)


@pytest.mark.once
@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("path", corpus_files(), ids=lambda path: path.stem)
def test_a_whole_corpus(name, path):
    with path.open(encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
    for at in range(0, len(texts), 1000):
        assert_alike(*both_paths(name), texts[at : at + 1000])


@pytest.mark.once
@pytest.mark.parametrize("name", ["BERT", "T5"])
def test_a_long_text_is_cut_where_the_ids_do_not_change(name):
    """That is what keeps memory flat, in one call and from a file."""
    (warm, cold), text = both_paths(name), " ".join(prose()[:60])
    encoded, rare = warm.switch.encoder.encode((text,), frozenset())
    assert (rare, encoded.ids.tolist()) == ([], cold.encode_one(text))
    cut = warm.safe_cut(text, 50_000)
    assert warm.encode_one(text[:cut]) + warm.encode_one(text[cut:]) == encoded.ids.tolist()


def test_thousands_of_added_tokens_are_found_in_compiled_code():
    library, chance = tokenizers.Tokenizer.from_str(pragya_tok.load().export()), random.Random(0)
    words = sorted({word for text in prose() for word in text.split() if len(word) > 4})
    library.add_tokens(chance.sample(words, 1500) + [f"<extra_{number}>" for number in range(1500)])
    engine, texts = (
        TokenizerJson(library.to_str().encode()),
        [f"{text}<extra_{n}>" for n, text in enumerate(prose()[:50])],
    )
    assert engine.warm_up()
    encoded, rare = engine.switch.encoder.encode(tuple(texts), frozenset())
    assert (rare, lists(encoded)) == ([], [row.ids for row in library.encode_batch(texts, add_special_tokens=False)])


def test_verify_says_why_a_file_stays_on_the_library(cli, tmp_path):
    library = tokenizers.Tokenizer.from_str(pragya_tok.load().export())
    library.pre_tokenizer = tokenizers.pre_tokenizers.UnicodeScripts()
    library.save(str(tmp_path / "tokenizer.json"))
    pragya_tok.load(tmp_path / "tokenizer.json").save(tmp_path / "out")
    (line,) = [line for line in cli("verify", tmp_path / "out").out.splitlines() if "kernel" in line.split(":")[0]]
    assert "its library does the encoding" in line
    assert "UnicodeScripts" in line
