"""What a release wrote opens whole in every later one. These files are never regenerated."""

import json

import pytest
import sentencepiece

import pragya_tok
from tests.conftest import remote, stock, stored_folders
from tests.material import KINDS, STORED

EXPECTED = json.loads((STORED / "format-1.json").read_bytes())


@pytest.mark.parametrize("name", KINDS)
def test_a_stored_folder_opens_with_its_ids_roles_and_template(name, cli):
    folder, expected = stored_folders() / name, EXPECTED[name]
    core = pragya_tok.load(folder)
    # Format 1's own code needs sentencepiece 0.2.2.
    runs_its_code = name != "sentencepiece" or sentencepiece.__version__ != "0.2.1"
    for tok in (pragya_tok.to_transformers(core), (remote if runs_its_code else stock)(folder), stock(folder)):
        assert tok(EXPECTED["text"], "a pair")["input_ids"] == expected["ids"]
        assert [tok.bos_token, tok.eos_token, tok.pad_token, tok.padding_side, tok.chat_template] == expected[
            "settings"
        ]
    cli("verify", folder)


@pytest.mark.parametrize("format", ["megatron", "nanogpt", "llmc"])
def test_stored_shards_open(format):
    assert [document.tolist() for document in pragya_tok.Shards(STORED / f"format-1/shards-{format}")] == EXPECTED[
        "shards"
    ]
