"""The package as strangers install it, and the layers that it is built in."""

import re
import shutil
import subprocess

import pytest

from tests.conftest import run_python
from tests.material import ROOT

LAYERS = [
    {"version", "ragged", "threads", "unicode", "resources", "progress"},
    {"kernel"},
    {"engines"},
    {"folder"},
    {"core"},
    {"sources", "corpus", "hf"},
    {"training", "shards", "comparison"},
    {"hub"},
    {"cli"},
    {"__init__", "__main__"},
]
MAIN_JOB = """
import pathlib, pragya_tok, transformers
from pragya_tok.cli.main import cli
package = pathlib.Path(pragya_tok.__file__).parent
assert package.is_relative_to(pathlib.Path.cwd()) and (package / "py.typed").exists()
template = str(package / "hub_files/chat_templates/pragya.jinja")
cli(["convert", "out", "--chat-template", template], standalone_mode=False)
print(transformers.AutoTokenizer.from_pretrained("out", trust_remote_code=True).encode("Hello"))
"""


def test_imports_point_one_way():
    level = {name: place for place, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "pragya_tok").rglob("*.py"):
        own = path.relative_to(ROOT / "pragya_tok").parts[0].removesuffix(".py")
        for other in set(re.findall(r"from pragya_tok\.(\w+)", path.read_text("utf-8"))) - {own}:
            assert level[other] < level[own] or level[own] == level[other] == 0, f"{path} imports {other}"


def test_the_tested_oldest_releases_are_the_lower_bounds():
    required = (ROOT / "pyproject.toml").read_text("utf-8").split("dependencies = [")[1].split("]")[0]
    oldest = re.findall(r"^(\w+)==([\d.]+?)(?:\.\*)?$", (ROOT / "scripts/oldest.txt").read_text("utf-8"), re.MULTILINE)
    assert oldest == re.findall(r'"(\w+)>=([\d.]+)', required)


@pytest.mark.once
@pytest.mark.parametrize("route", ["sdist", "git"])
def test_an_installed_package_runs_the_main_job_outside_the_checkout(route, tmp_path):
    source = tmp_path / "source"
    for name in ("pragya_tok", "hub_files"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "sdist":
        run_python("-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", source)
        requirement = next((tmp_path / "dist").glob("*.whl"))
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
            subprocess.run(["git", *command], cwd=source, check=True)
        requirement = f"git+{source.as_uri()}"
    run_python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", requirement)
    shutil.rmtree(source)
    assert list((tmp_path / "site").glob("pragya_tok-*/licenses/LICENSE"))
    assert run_python("-c", MAIN_JOB, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}).stdout.endswith(
        "[12279, 8729]\n"
    )
