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
    shards = pragya_tok.Shards(STORED / f"format-1/shards-{format}")
    assert [document.tolist() for document in shards] == EXPECTED["shards"]
    assert shards.mask(0).all()


@pytest.mark.parametrize("split", ["train", "validation"])
def test_stored_shards_of_version_2_open_with_their_masks(split):
    shards, expected = (
        pragya_tok.Shards(STORED / "shards-2", split),
        json.loads((STORED / "shards-2.json").read_bytes()),
    )
    assert [[ids.tolist(), shards.mask(at).tolist()] for at, ids in enumerate(shards)] == expected[split]
    # A run that resumes after an upgrade has to get the batches that it would have got.
    assert next(shards.batches(2, 4, seed=7, start=3)).tolist() == expected[f"{split} batch"]
