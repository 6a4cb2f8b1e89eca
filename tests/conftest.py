import atexit
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import pragya_tok
from pragya_tok.cli.main import main
from pragya_tok.formats.to_ranks import to_ranks
from tests.downloads import mistral_file
from tests.loopback_hub import LoopbackHub
from tests.material import GOLDEN, KINDS, ROOT, STORED, prose

# Before transformers is imported: remote code that the tests load must not pile up in the user's cache.
os.environ["HF_MODULES_CACHE"] = tempfile.mkdtemp(prefix="pragya-modules-")
atexit.register(shutil.rmtree, os.environ["HF_MODULES_CACHE"], ignore_errors=True)
# Each environment compiles the kernel with its own Numba, and leaves the user's cache alone.
os.environ["PRAGYA_TOK_CACHE"] = str(ROOT / ".pytest_cache" / Path(sys.prefix).name)
os.environ.update(TOKENIZERS_PARALLELISM="false", PRAGYA_TOK_THREADS="2")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


LOADING = "import sys, transformers as t; tok = t.AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True); "


def pytest_collection_modifyitems(items):
    """XLM-R takes seconds to load, and T5 is the same kind of vocabulary."""
    for item in items:
        if "xlm-r" in item.name.lower():
            item.add_marker("thorough")


def remote(folder, **kwargs):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, trust_remote_code=True, **kwargs)


def standalone(folder, **kwargs):
    """The folder's own code, as it runs where the package is not installed."""
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    (bundle,) = Path(folder).glob("pragya_tokenizer_*.py")
    return get_class_from_dynamic_module(f"{bundle.stem}.PragyaTokenizer", folder).from_pretrained(folder, **kwargs)


@cache
def _download(name):
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def stock(source, **kwargs):
    """The Hub is asked about a model only once. Every load is then alike, down to the config that it saves."""
    from transformers import AutoTokenizer

    if not os.path.exists(source):
        _download(source)
        kwargs["local_files_only"] = True
    return AutoTokenizer.from_pretrained(source, trust_remote_code=False, **kwargs)


def stock_of_the_file(name):
    """transformers 5's GPT2Tokenizer drops SmolLM2's digit splitting; the generic class keeps to `tokenizer.json`."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(name, model_input_names=["input_ids", "attention_mask"])


@cache
def hub_model(name):
    return pragya_tok.load(name)


def as_ranks(name):
    return hub_model(name).changed(hub_model(name).settings, to_ranks(hub_model(name).engine))


@cache
def llama_style(name):
    """Mistral's first vocabulary as its "model", or as a `tokenizer.json` that uses "Prepend" or "Metaspace"."""
    tok = pragya_tok.load(mistral_file("model.v1")).with_settings(framing="bos")
    if name == "model":
        return tok
    document = json.loads(tok.export())
    if name == "Metaspace":
        step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
        document |= {"normalizer": None, "pre_tokenizer": step}
    return tok.with_export(json.dumps(document).encode())


@cache
def core_of(kind):
    makers = {
        "ranks": pragya_tok.load,
        "tokenizer.json": lambda: pragya_tok.train(prose(), "dialogue", 900, speaker_tokens=True),
        "word-bpe": lambda: pragya_tok.load(GOLDEN / "document"),
        "sentencepiece": lambda: pragya_tok.train(prose(), "sentencepiece", 1200),
        "bytes": lambda: pragya_tok.load("byte"),
    }
    return makers[kind]()


@cache
def stored_folders(format):
    """A format's folders. Their code is kept packed, so that a search of the project does not find it."""
    root = shutil.copytree(STORED / f"format-{format}", Path(os.environ["HF_MODULES_CACHE"], f"stored-{format}"))
    with tarfile.open(STORED / f"format-{format}-code.tar.xz") as archive:
        for member in archive:
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return root


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a kind or of a Hub model. Tests that change one take a copy."""

    @cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp("saved") / "tokenizer"
        (core_of(name) if name in KINDS else hub_model(name)).save(folder)
        return folder

    return folder_of


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def core(kind):
    return core_of(kind)


@pytest.fixture
def folder(kind, saved):
    return saved(kind)


@pytest.fixture(params=[remote, standalone], ids=["package", "standalone"])
def tok(folder, request):
    """A tokenizer of each kind, as users load it with the package and without."""
    return request.param(folder)


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run a command in this process. It must succeed, unless `fails` is set."""

    def run(*arguments, stdin=b"", fails=False):
        capfd.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert bool(ended.value.code) == fails, out + err
        assert "Traceback" not in err
        assert "PRAGYA_TOK_DEBUG" not in err
        return SimpleNamespace(out=out, err=err)

    return run


def run_python(*arguments, python=sys.executable, fails=False, env=None, **options):
    command = [python, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | (env or {}), timeout=600, **options
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done


def bare_pythons():
    """Interpreters with transformers 4 and 5, but no pragya_tok and no Numba. scripts/test makes them."""
    paths = os.environ.get("PRAGYA_TEST_BARE_PYTHONS")
    return paths.split(os.pathsep) if paths else pytest.skip("run scripts/test, which makes the bare environments")


@pytest.fixture
def hub(tmp_path):
    with LoopbackHub(tmp_path / "hf-home") as server:
        yield server
