"""The docs' examples run as written. The tutorial is a new user's whole journey, with a loopback Hub."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from tests.conftest import run_python
from tests.loopback_hub import LoopbackHub
from tests.material import GPT2, ROOT

pytestmark = pytest.mark.once

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
WITH_EXAMPLES = [page for page in PAGES if page != TUTORIAL and re.search("```(python|bash)", page.read_text("utf-8"))]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with LoopbackHub(tmp_path_factory.mktemp("hf-home")) as server:
        names = ("config.json", "tokenizer.json", "tokenizer_config.json")
        server.create(GPT2, {name: Path(hf_hub_download(GPT2, name)).read_bytes() for name in names})
        yield server


def run_page(page, folder, hub):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = run_python(ROOT / "tests/run_page.py", page, cwd=folder, env=hub.env | {"PATH": path})
    return int(done.stdout.splitlines()[-1].split()[0])


@pytest.fixture(scope="module")
def after_the_tutorial(hub, tmp_path_factory):
    run_page(TUTORIAL, folder := tmp_path_factory.mktemp("tutorial"), hub)
    return folder


def test_the_tutorial_ends_with_a_private_repo_that_verifies(after_the_tutorial, hub):
    assert hub.repos["me/my-model"].private
    assert "ok     model rows" in run_python("-m", "pragya_tok", "verify", "me/my-model", env=hub.env).stdout


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, after_the_tutorial, hub, tmp_path):
    assert run_page(page, shutil.copytree(after_the_tutorial, tmp_path / "work"), hub) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
