"""The docs' examples run as written, each page in an empty folder, with a loopback Hub."""

import doctest
import inspect
import os
import re
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import pragya_tok
from tests.conftest import run_python
from tests.loopback_hub import LoopbackHub
from tests.material import BERT, GPT2, ROOT, SMOLLM

pytestmark = pytest.mark.once

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
WITH_EXAMPLES = [page for page in PAGES if page != TUTORIAL and re.search("```(python|bash)", page.read_text("utf-8"))]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with LoopbackHub(tmp_path_factory.mktemp("hf-home")) as server:
        names = ("config.json", "tokenizer.json", "tokenizer_config.json")
        for repo in (GPT2, SMOLLM, BERT):
            server.create(repo, {name: Path(hf_hub_download(repo, name)).read_bytes() for name in names})
        yield server


def run_page(page, folder, hub):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = run_python(ROOT / "tests/run_page.py", page, cwd=folder, env=hub.env | {"PATH": path})
    return int(done.stdout.splitlines()[-1].split()[0])


def test_the_tutorial_ends_with_a_private_repo_that_verifies(hub, tmp_path):
    run_page(TUTORIAL, tmp_path, hub)
    assert hub.repos["me/my-model"].private
    assert "ok     model rows" in run_python("-m", "pragya_tok", "verify", "me/my-model", env=hub.env).stdout


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, hub, tmp_path):
    assert run_page(page, tmp_path, hub) > 0


def test_each_public_call_describes_its_arguments_and_has_an_example(tmp_path, monkeypatch):
    table = (ROOT / "docs/python.md").read_text("utf-8")
    methods = [getattr(pragya_tok.Tokenizer, name) for name in set(re.findall(r"(?m)^\| `tok\.(\w+)", table))]
    others = [getattr(pragya_tok, name) for name in pragya_tok.__all__ if name not in ("__version__", "Tokenizer")]
    others += [member for name, member in vars(pragya_tok.Shards).items() if name[0] != "_"]
    assert len(methods) > 10
    for call in methods + others:
        text, arguments = inspect.getdoc(call), inspect.signature(call).parameters if callable(call) else ()
        assert (">>>" in text, [name for name in arguments if name not in f"self {text}"]) == (True, []), call
    monkeypatch.chdir(tmp_path)
    names, runner = {"pragya_tok": pragya_tok, "tok": pragya_tok.load("byte")}, doctest.DocTestRunner()
    for method in methods:
        assert not runner.run(
            doctest.DocTestParser().get_doctest(inspect.getdoc(method), names, str(method), "", 0)
        ).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
