"""The kernel gives tiktoken's ids."""

import gc
import json
import random
import string
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pragya_tok
from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kinds.ranks import RUST, SINGLE_BYTES
from pragya_tok.runtime.ragged import Ragged
from tests.conftest import run_python
from tests.material import TEXTS, corpus_files, every_character, example_file, lists, prose, reference

ALL_PATTERNS = {**PATTERNS, "example": example_file()["pat_str"], "gaps": r"\p{Lu}\p{Ll}*?(?=\s)|\d{2,}|[aeiou]+"}
TRICKY = st.lists(
    st.sampled_from([*" \n\r\t'sSſlLdKaA1٣²/.é\u0301क\u094d中\xa0\x85\x1c😀\0", "  ", "'ll"]) | st.characters()
).map("".join)


def on_kernel(pattern=None, ranks=None):
    expected = reference(pattern, ranks)
    tok = pragya_tok.load(expected)
    assert tok.warm_up()
    return tok, expected.encode_ordinary


@pytest.fixture(scope="module", params=ALL_PATTERNS)
def pair(request):
    return on_kernel(ALL_PATTERNS[request.param])


def test_real_text(pair):
    tok, expected = pair
    texts = [*TEXTS, *prose()]
    for _ in ("cold", "warm"):
        assert lists(tok.encode_ragged(texts)) == list(map(expected, texts))


@settings(max_examples=150)
@given(st.lists(TRICKY, max_size=4))
def test_any_text(pair, texts):
    tok, expected = pair
    assert lists(tok.encode_ragged(texts)) == list(map(expected, texts)) == list(map(tok.encode, texts))


@pytest.mark.once
@pytest.mark.parametrize("name", ["example", "o200k"])
def test_every_character_beside_a_letter_a_digit_and_a_space(name):
    ranks = SINGLE_BYTES | {bytes([a, b]): 256 + 256 * a + b for a in range(256) for b in range(256)}
    tok, expected = on_kernel(ALL_PATTERNS[name], ranks)
    text = "".join(f"a{char}1{char} '{char}" for char in every_character())
    assert tok.encode_ragged([text]).ids.tolist() == expected(text)


@pytest.mark.once
@pytest.mark.parametrize("path", corpus_files(), ids=lambda path: path.stem)
def test_a_whole_corpus(pair, path):
    tok, expected = pair
    with path.open(encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
    for row, text in zip(tok.encode_ragged(texts).rows(), texts, strict=True):
        assert row.tolist() == expected(text)


@pytest.mark.parametrize("seed", range(12))
def test_ranks_in_any_order_with_tokens_that_no_merge_reaches(seed):
    chance = random.Random(seed)
    tokens = list(
        dict.fromkeys(
            "".join(chance.choices("ab c"[: 2 + seed % 3], k=chance.randint(2, 7))).encode() for _ in range(90)
        )
    )
    ids = chance.sample(range(100_000), 256 + len(tokens))
    tok, expected = on_kernel(r"[^\n]+|\n", dict(zip([*SINGLE_BYTES, *tokens], ids, strict=True)))
    texts = [
        "".join(chance.choices("ab c"[: 2 + seed % 3], k=length))
        for length in [*range(300), 257, 1000, 5000]
        for _ in range(3)
    ]
    assert lists(tok.encode_ragged(texts)) == list(map(expected, texts))


@pytest.mark.once
def test_more_distinct_pieces_than_the_cache_holds(monkeypatch):
    monkeypatch.setenv("PRAGYA_TOK_THREADS", "1")
    tok, expected = on_kernel()
    chance = random.Random(0)
    words = [
        " " + "".join(chance.choices(string.ascii_lowercase, k=chance.choice([14, 15, 16, 40]))) for _ in range(850_000)
    ]
    text = "".join(words + words[:20_000])
    first = tok.engine.switch.encoder._request(tok.tokens_as_text()).cache
    assert tok.encode_ragged([text]).ids.tolist() == expected(text)
    assert (first.is_full, tok.encode(text[:999])) == (True, expected(text[:999]))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_long_texts_among_short_ones_on_any_number_of_threads(pair, threads, monkeypatch):
    monkeypatch.setenv("PRAGYA_TOK_THREADS", threads)
    tok, expected = pair
    texts = ["", "".join(prose()), "short", "", "\ud83d\ude00 x\ud800" * 60_000, *TEXTS, ""]
    assert lists(tok.encode_ragged(texts)) == list(map(expected, texts))


@pytest.mark.once
@pytest.mark.parametrize("text", [" " * 10**6 + "x", "^" * 10**6, "a" * 10**6], ids=["spaces", "carets", "letters"])
def test_a_million_of_one_character_is_the_same_on_either_path(text):
    cold, (warm, _) = pragya_tok.load(), on_kernel()
    cold.engine.switch.reason = "it is the reference"
    ids = cold.encode(text, add_bos=False)
    assert ids == warm.encode(text)
    assert cold.decode(ids) == text


def test_a_text_for_the_library_does_not_take_its_neighbours_along():
    tok, expected = on_kernel()
    texts = [text + "\ud800" * (row % 7 == 3) for row, text in enumerate(TEXTS * 40)]
    rare = tok.engine.switch.encoder.encode(tuple(texts), frozenset())[1]
    assert (rare, lists(tok.encode_ragged(texts))) == (list(range(3, len(texts), 7)), list(map(expected, texts)))


def test_threads_that_share_a_tokenizer_and_fill_its_cache_together_get_the_same_ids():
    (tok, expected), chance = on_kernel(), random.Random(0)
    words = [" " + "".join(chance.choices("abcé中", k=chance.randint(1, 24))) for _ in range(20_000)]
    batches = [["".join(chance.choices(words, k=400)) for _ in range(20)] for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for texts, encoded in zip(batches, pool.map(tok.encode_ragged, batches), strict=True):
            assert lists(encoded) == list(map(expected, texts))


def test_lists_of_ids_are_ordinary_lists_whose_ints_outlive_them():
    maker = on_kernel()[0].engine.list_maker()
    values = [0, 1, 300, 2**18 - 1, 2**18, -100, 2**31 - 1, 7]
    for _ in range(3):
        rows = maker.lists(Ragged.from_lists([values, [], values[:1]]))
        rows[1].append(5), rows[2].extend(range(99)), rows[0].pop()
        assert rows == [values[:-1], [5], [0, *range(99)]]
    assert gc.isenabled()
    assert maker.repeats(-100, np.array([0, 2, 2])) == [[-100, -100], []]
    pairs = [(0, 0), (0, 15), (0, 16), (1, 0), (1, 1), (16_383, 16_398), (16_384, 16_385), (2**18, -100), (0, 0)]
    for _ in range(3):
        assert maker.lists(Ragged(np.array(pairs), np.array([0, len(pairs)]))) == [pairs]


def test_text_past_the_cut_does_not_change_the_ids_before_it():
    tok, expected = on_kernel()
    for limit in (1, 7, 600):
        assert tok.encode("".join(prose()), max_len=limit) == expected("".join(prose()[:3]))[:limit]


@pytest.mark.parametrize("pattern", [r"(?<=a)b|[\s\S]", r"\b\w+|\W", r"(a)\1|.|\n", r"(?:ab)++|[\s\S]"])
def test_a_pattern_outside_the_syntax_runs_on_tiktoken(pattern):
    expected = reference(pattern)
    tok = pragya_tok.load(expected)
    assert not tok.warm_up()
    assert lists(tok.encode_ragged(TEXTS)) == list(map(expected.encode_ordinary, TEXTS))


def test_a_pattern_with_too_many_states_is_not_compiled():
    with pytest.raises(UnsupportedError, match="states"):
        compile_pattern(r"[ab]*a[ab]{14}", RUST)


def test_a_pattern_that_backtracks_gives_the_same_ids_cold_and_warm():
    encoding, text = reference(r"\s*[\r\n]|\S+|\s"), " " * 13_000
    tok, expected = pragya_tok.load(encoding), encoding.encode_ordinary(text)
    for is_warm in (False, True):
        assert not is_warm or tok.warm_up()
        assert tok.encode(text, add_bos=False) == tok.encode_ragged([text]).ids.tolist() == expected


@pytest.mark.once
def test_a_small_job_imports_nothing_heavy():
    code = (
        "import sys, pragya_tok; assert 'numpy' not in sys.modules; pragya_tok.load().encode('hi'); print(*sys.modules)"
    )
    assert not {"numba", "llvmlite", "torch", "transformers", "huggingface_hub", "pyarrow"} & set(
        run_python("-c", code).stdout.split()
    )
