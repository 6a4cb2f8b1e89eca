"""What a release wrote opens whole in every later one. These files are never regenerated."""

import json
import shutil
import tarfile

import pytest

import pragya_tok
from tests.conftest import remote, stock
from tests.material import KINDS, ROOT

STORED = ROOT / "tests/stored"
EXPECTED = json.loads((STORED / "format-1.json").read_bytes())


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Their code is kept packed, so that a search of the project does not find it beside the live source."""
    root = shutil.copytree(STORED / "format-1", tmp_path_factory.mktemp("stored") / "format-1")
    with tarfile.open(STORED / "format-1-code.tar.xz") as archive:
        for member in archive:
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return root


@pytest.mark.parametrize("name", KINDS)
def test_a_stored_folder_opens_with_its_ids_roles_and_template(name, folders, cli):
    folder, expected = folders / name, EXPECTED[name]
    core = pragya_tok.load(folder)
    for tok in (pragya_tok.to_transformers(core), remote(folder), stock(folder)):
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
