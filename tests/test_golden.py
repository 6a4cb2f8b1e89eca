"""Files as users have them give the ids that their own tokenizers gave."""

import pytest

import pragya_tok
from tests.conftest import hub_model
from tests.material import EXAMPLE, GOLDEN, golden


@pytest.fixture(params=["library", "kernel"])
def load(request):
    def loaded(path):
        tok = pragya_tok.load(path)
        assert request.param == "library" or tok.warm_up()
        return tok

    return loaded


def test_rank_file_cases_and_calls(load):
    tok = pragya_tok.PragyaTokenizer(load(EXAMPLE))
    for case in golden("pragya/cases.json"):
        assert tok(case["text"])["input_ids"] == case["ids"]
        assert tok.tokenize(case["text"]) == case["tokens"]
        assert tok.decode(case["ids"]) == case["decoded"]
    for call in golden("pragya/calls.json"):
        assert dict(tok(*call.pop("args"), **call.pop("kwargs"))) == call


def test_dialogue_cases(load):
    tok = load(GOLDEN / "dialogue/tokenizer.json")
    for case in golden("dialogue/cases.json"):
        assert tok.encode(case["text"], max_len=case["max_len"]) == case["ids"]


def test_a_stored_truncation_is_only_the_length_limit():
    tok = pragya_tok.load(GOLDEN / "dialogue")
    assert len(tok.encode("word " * 100)) > 100
    assert tok.settings.model_max_length == 24


def test_document_cases(load):
    tok = load(GOLDEN / "document/word_bpe.json")
    for case in golden("document/cases.json"):
        assert tok.encode(case["text"]) == case["ids"]
        assert tok.decode(case["ids"]) == case["decoded"]
        assert tok.decode(case["ids"], skip_special_tokens=True) == case["decoded_without_specials"]


def test_reasoning_cases(load):
    tok = load(GOLDEN / "reasoning/tokenizer.json")
    assert tok.special_ids == golden("reasoning/tokenizer.json.meta.json")["special_ids"]
    for case in golden("reasoning/cases.json"):
        assert tok.encode(case["text"]) == case["ids"]
        assert tok.encode(case["text"], add_bos=True, add_eos=True) == case["ids_with_bos_and_eos"]
        assert tok.decode(case["ids"], skip_special_tokens=True) == case["decoded_without_specials"]


def test_array_cases():
    for case in golden("arrays/cases.json"):
        tok = pragya_tok.load("byte") if case["model"] == "byte" else hub_model(case["model"])
        array = getattr(tok, case["method"])(*case["args"])
        assert (array.dtype, array.tolist()) == ("int64", case["array"])
