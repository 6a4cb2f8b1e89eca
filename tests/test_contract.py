"""What every kind of vocabulary does alike, on the package and on a folder's own code."""

import copy
import gc
import pickle
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AddedToken, PreTrainedTokenizer

import pragya_tok
from pragya_tok.adapt.growing import grown
from tests.conftest import remote, stock
from tests.differential import assert_same_calls
from tests.material import SENTENCES, TEXTS, lists, prose

SHORT, LONG = "the end", "a much longer text, with more words in it than the other"


def test_it_is_a_pretrained_tokenizer_with_the_cores_ids(tok, core):
    assert isinstance(tok, PreTrainedTokenizer)
    assert tok(TEXTS)["input_ids"] == list(map(core.encode, TEXTS)) == list(map(tok.encode, TEXTS))
    assert len(tok) == tok.vocab_size == len(core) == max(tok.get_vocab().values()) + 1
    assert (tok.pad_token_id, tok.bos_token_id, tok.eos_token_id) == (core.pad_id, core.bos_id, core.eos_id)


def test_random_calls_equal_the_stock_class_on_the_same_folder(tok, folder, kind):
    assert_same_calls(tok, stock(folder), 150, compares_spans=kind not in ("word-bpe", "sentencepiece"))


def test_an_empty_text_is_the_framing_and_an_empty_batch_is_empty(tok, core):
    assert tok("")["input_ids"] == core.before + core.after
    assert dict(tok([])) == {"input_ids": [], "attention_mask": []}
    assert tok([], padding=True, return_tensors="np")["input_ids"].size == 0
    assert (lists(core.encode_ragged([])), core.encode_batch([], 5).shape, tok.batch_decode([])) == ([], (0, 5), [])


def test_masks_stay_aligned_under_left_padding(tok, core):
    result = tok(
        [SHORT, LONG], padding=True, padding_side="left", return_special_tokens_mask=True, return_token_type_ids=True
    )
    text = core.encode(SHORT, False, False)
    pads = len(result["input_ids"][1]) - len(core.encode(SHORT))
    assert result["input_ids"][0] == [core.pad_id] * pads + core.encode(SHORT)
    assert result["attention_mask"][0] == [0] * pads + [1] * len(core.encode(SHORT))
    assert result["special_tokens_mask"][0] == [1] * (pads + len(core.before)) + [0] * len(text) + [1] * len(core.after)
    assert result["token_type_ids"][0] == [0] * len(result["input_ids"][0])


def test_sides_are_independent_and_truncation_keeps_the_framing(tok, core):
    text, room = core.encode(LONG, False, False), 6 - len(core.before + core.after)
    result = tok([LONG, ""], truncation=True, max_length=6, truncation_side="left", padding=True, padding_side="right")
    assert result["input_ids"] == [
        core.before + text[-room:] + core.after,
        core.before + core.after + [core.pad_id] * room,
    ]
    assert core.encode(LONG, max_len=6) == core.before + text[:room] + core.after
    if core.before + core.after:
        with pytest.raises(ValueError, match="framing alone"):
            core.encode(LONG, max_len=len(core.before + core.after) - 1)


@pytest.mark.parametrize(
    "kwargs",
    [
        {"add_prefix_space": True},
        {"padding": "both"},
        {"truncation": "middle"},
        {"padding": True, "padding_side": "up"},
        {"return_tensors": "xyz"},
        {"max_length": -1},
    ],
)
def test_an_argument_that_cannot_be_honoured_is_refused(tok, kwargs):
    with pytest.raises((TypeError, ValueError)):
        tok(SHORT, **kwargs)


@pytest.mark.parametrize("text", [None, 5, b"bytes", ["a", None], [[1, 2]], {"text": "a"}])
def test_what_is_not_text_is_refused(tok, text):
    with pytest.raises((TypeError, ValueError)):
        tok(text)


GROWTH = [
    lambda tok: tok.add_tokens(["<brand new>"]),
    lambda tok: tok.add_tokens(AddedToken("<brand new>"), special_tokens=True),
    lambda tok: tok.add_special_tokens({"mask_token": tok.eos_token, "pad_token": "<brand new>"}),
    lambda tok: tok.add_special_tokens({"additional_special_tokens": ["<brand new>"]}),
    lambda tok: setattr(tok, "pad_token", "<brand new>"),
    lambda tok: setattr(tok, "additional_special_tokens", ["<brand new>"]),
    lambda tok: setattr(tok, "added_tokens_decoder", {len(tok): AddedToken("<brand new>")}),
    lambda tok: remote(tok.name_or_path, pad_token="<brand new>"),
    lambda tok: remote(tok.name_or_path, extra_special_tokens={"image_token": "<brand new>"}),
]


def test_the_vocabulary_cannot_grow_and_a_refusal_changes_nothing(tok):
    def state():
        return (
            len(tok),
            tok.get_vocab(),
            tok.special_tokens_map,
            tok.all_special_ids,
            dict(tok([SHORT, LONG], padding=True)),
        )

    before = state()
    for grow in GROWTH:
        with pytest.raises(ValueError, match=r"fixed at .* pragya-tok extend"):
            grow(tok)
        assert state() == before


def test_an_existing_token_can_take_a_role(tok, core, tmp_path):
    token, id = list(core.special_ids.items())[-1]
    assert tok.add_special_tokens({"mask_token": token}) == 0
    tok.pad_token_id, tok.padding_side = id, "left"
    tok.save_pretrained(tmp_path)
    for each in (tok, remote(tmp_path)):
        assert (each.pad_token, each.mask_token, each([SHORT, LONG], padding=True)["input_ids"][0][0]) == (
            token,
            token,
            id,
        )


def test_special_strings_in_text_follow_one_setting(tok, core, kind):
    token, id = tok.bos_token, tok.bos_token_id
    assert tok.split_special_tokens == (kind == "ranks")
    assert (id in tok.encode(f"a{token}b", add_special_tokens=False)) == (kind != "ranks")
    assert id in tok.encode(f"a{token}b", add_special_tokens=False, split_special_tokens=False)
    assert id not in tok.encode(f"a{token}b", add_special_tokens=False, split_special_tokens=True)
    assert id not in core.encode_documents([f"a{token}b"]).ids


def test_the_longest_special_token_wins(core):
    tok = grown(core, ["<x>", "<x>y"]).tokenizer
    assert tok.encode("<x>y<x>", False, False, split_special_tokens=False) == [
        tok.special_ids["<x>y"],
        tok.special_ids["<x>"],
    ]


def test_decoding_takes_any_container_and_passes_over_ids_with_no_token(tok):
    ids = tok.encode(SHORT)
    text = tok.decode(ids)
    padded = [-100, *ids, len(tok) + 7, 2**40]
    for same in (tuple(ids), np.array(ids), torch.tensor(ids), list(torch.tensor(ids)), padded, torch.tensor(padded)):
        assert tok.decode(same) == text
    assert tok.decode(ids[-1]) == tok.decode(ids[-1:]) == tok.decode(torch.tensor(ids[-1]))
    assert tok.batch_decode(torch.tensor([ids, ids]), skip_special_tokens=True) == [SHORT, SHORT]


def test_every_special_token_is_skipped_on_request(tok, core):
    assert tok.decode([*core.special_ids.values(), *tok.encode(SHORT)], skip_special_tokens=True) == SHORT


def test_text_comes_back_exactly(tok, kind):
    texts = ["a b c", "word, word."] if kind == "word-bpe" else TEXTS
    assert tok.batch_decode(tok(texts)["input_ids"], skip_special_tokens=True) == texts
    assert [tok.convert_tokens_to_string(tok.tokenize(text)) for text in texts] == texts


def test_looking_up_what_is_not_there(tok):
    assert tok.convert_ids_to_tokens([len(tok)]) == [None]
    assert tok.convert_tokens_to_ids("<no such token>") == tok.unk_token_id


def test_a_lone_surrogate_is_the_replacement_character(tok, core):
    assert tok("a\ud800b")["input_ids"] == tok(["a\udc00b"])["input_ids"][0] == core.encode("a\ufffdb")
    assert max(end for _, end in tok("\ud83d\ude00a", return_offsets_mapping=True)["offset_mapping"]) == 3


@pytest.mark.parametrize("skips", [False, True])
def test_streamed_chunks_join_to_the_full_decode(tok, skips):
    chance = random.Random(0)
    for ids in [*tok(TEXTS)["input_ids"], *(chance.choices(range(len(tok) + 3), k=40) for _ in range(40))]:
        stream = tok.stream_decoder(skips)
        assert "".join([*map(stream.step, ids), stream.finish()]) == tok.decode(ids, skips)


def test_a_stream_holds_back_only_an_unfinished_character(core, kind):
    if kind != "word-bpe":
        stream = core.stream_decoder()
        chunks = [stream.step(id) for id in core.encode("🦩\ufffd", False, False)]
        assert ([chunk for chunk in chunks if chunk], stream.finish()) == (["🦩", "\ufffd"], "")


def test_offsets_cover_each_character_that_a_token_touches(tok, kind):
    for text in [*SENTENCES, "a 🦩 b"]:
        result = tok(text, return_offsets_mapping=True, add_special_tokens=False)
        spans = result["offset_mapping"]
        assert spans == sorted(spans) == [tuple(result.token_to_chars(at)) for at in range(len(spans))]
        assert all(result.char_to_token(at) is not None for at, char in enumerate(text) if not char.isspace())
    assert spans.count((2, 3)) >= (1 if kind == "word-bpe" else 2)
    assert sorted(set(tok("one two three", add_special_tokens=False).word_ids())) == [0, 1, 2]


def test_word_ids_survive_a_pickle_once_they_have_been_read(tok):
    result = tok([SHORT, LONG], padding=True)
    assert pickle.loads(pickle.dumps(result)) == result
    words = result.word_ids(1)
    assert pickle.loads(pickle.dumps(result)).word_ids(1) == copy.deepcopy(result).word_ids(1) == words


def test_windows_of_a_pair_repeat_the_question_and_cover_the_context(tok):
    context = prose()[0][:600]
    options = {"truncation": "only_second", "max_length": 48, "stride": 8, "return_overflowing_tokens": True}
    result = tok([SHORT], [context], padding=True, return_offsets_mapping=True, **options)
    seen = set()
    for row, spans in enumerate(result["offset_mapping"]):
        sequences = result.sequence_ids(row)
        assert sequences.count(0) == len(tok.tokenize(SHORT))
        seen |= {
            at for (start, end), side in zip(spans, sequences, strict=True) if side == 1 for at in range(start, end)
        }
    assert seen >= {at for at, char in enumerate(context) if not char.isspace()}
    assert set(result["overflow_to_sample_mapping"]) == {0}


def test_arrays_for_training_without_transformers(core):
    short, width = core.encode(SHORT), len(core.encode(LONG))
    assert core.encode_batch([SHORT], 12).tolist() == [short + [core.pad_id] * (12 - len(short))]
    assert core.encode_batch([SHORT, LONG], 999, dynamic=True).shape == (2, width)
    assert core.encode_batch([""], 9, dynamic=True).shape == (1, max(len(core.encode("")), 1))
    sets = core.encode_choice_sets([[SHORT, LONG], [], [LONG]], 999)
    assert (sets.shape, sets[2, 0].tolist()) == ((3, 2, width), core.encode(LONG))
    assert (sets[1] == core.pad_id).all()


def test_a_dialogue_loses_whole_old_turns_first(core, kind):
    turns = [{"speaker": "a", "text": LONG}, {"speaker": "b", "text": "[SELF] yes"}, {"speaker": "a", "text": SHORT}]
    if kind != "tokenizer.json":
        with pytest.raises(ValueError, match=r"\[SELF\]"):
            core.encode_dialogue(turns, "a", 50)
    tok = grown(core, ["[SELF]", "[OTHER]"]).tokenizer
    own, other = tok.special_ids["[SELF]"], tok.special_ids["[OTHER]"]
    long, yes, short = lists(tok.encode_documents([turn["text"] for turn in turns]))
    whole = [*tok.before, own, *long, other, *yes, own, *short, *tok.after]
    assert tok.encode_dialogue(turns, "a", len(whole)) == whole
    assert tok.encode_dialogue(turns, "a", len(whole) - 1) == [*tok.before, other, *yes, own, *short, *tok.after]
    assert tok.encode_dialogue(turns[:1], "b", len(tok.encode("")) + 3) == [*tok.before, other, *long[-2:], *tok.after]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda tok: pickle.loads(pickle.dumps(tok))])
def test_a_copy_is_alike_and_independent(tok, core, clone):
    tok.model_max_length = 77
    for original in (tok, pragya_tok.to_transformers(core, model_max_length=77)):
        twin, pad = clone(original), original.pad_token
        assert (twin(TEXTS[:3]), twin.model_max_length) == (original(TEXTS[:3]), 77)
        twin.pad_token = list(core.special_ids)[2]
        assert original.pad_token == pad
    assert clone(core).encode(LONG) == core.encode(LONG)


def test_results_are_the_same_once_the_kernel_runs(core):
    cold, warm = (pragya_tok.to_transformers(pickle.loads(pickle.dumps(core))) for _ in range(2))
    warm.warm_up()
    assert_same_calls(warm, cold, 100, seed=1)
    ids = [*cold.encode(prose()[0]), -1, -100, len(cold), *core.special_ids.values()]
    for odd in ([], [2**70], [np.int64(ids[3])], [cold.encode("=" * 200)[1]] * 999):
        for skips in (False, True):
            assert warm.decode(ids + odd, skips) == cold.decode(ids + odd, skips)
    with pytest.raises(TypeError):
        warm.decode([*ids, "a"])


def test_lists_from_the_kernel_leak_nothing(saved):
    """The last text is so long that its offsets are past the ints and pairs that are shared."""
    tok, texts = remote(saved("ranks")), [*TEXTS, "Hello " * 50_000]
    assert tok.warm_up()

    def memory_after_calls():
        for _ in range(3):
            tok(texts, return_offsets_mapping=True, verbose=False), tok(texts[0])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = memory_after_calls(), memory_after_calls()
    tracemalloc.stop()
    assert after - before < 20_000


def test_eight_threads_each_get_their_own_result(core):
    tok = pragya_tok.to_transformers(pickle.loads(pickle.dumps(core)))

    def work(number):
        side = ("left", "right")[number % 2]
        return tok(
            prose()[number::24], padding="max_length", truncation=True, max_length=900 + number, padding_side=side
        )

    expected = list(map(work, range(8)))
    tok.warm_up()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [*range(8)] * 2)) == expected * 2
