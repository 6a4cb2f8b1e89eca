"""What a release wrote opens whole in every later one. These files are never regenerated."""

import json

import pytest
import sentencepiece

import pragya_tok
from tests.conftest import remote, standalone, stock, stored_folders
from tests.material import KINDS, STORED

# The format 2 folders hold the same tokenizers.
EXPECTED = json.loads((STORED / "format-1.json").read_bytes())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("format", [1, 2])
def test_a_stored_folder_opens_with_its_ids_roles_and_template(format, name, cli):
    folder, expected = stored_folders(format) / name, EXPECTED[name]
    core = pragya_tok.load(folder)
    loaded = [pragya_tok.to_transformers(core), stock(folder), *([standalone(folder)] if format == 2 else [])]
    if (format, name, sentencepiece.__version__) != (1, "sentencepiece", "0.2.1"):  # That code needs 0.2.2.
        loaded.append(remote(folder))
    for tok in loaded:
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
