"""The package as strangers install it, and the layers that it is built in."""

import ast
import re
import shutil
import subprocess

import pytest

from tests.conftest import run_python
from tests.material import ROOT

LAYERS = [
    {"version", "resources", "progress"},
    {"runtime"},
    {"kernel"},
    {"kinds"},
    {"formats", "folder", "corpus"},
    {"api"},
    {"training", "shards", "comparison", "serving"},
    {"adapt"},
    {"hub", "reuse"},
    {"pretrained", "acceleration"},
    {"__init__", "format_2"},
    {"cli"},
    {"__main__"},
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


def imported_layers(source):
    """The package's top-level names that the source imports, by a statement or through `importlib`."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and re.search(r"\b(import_module|__import__)$", ast.unparse(node.func)):
            # A name that is worked out at run time could be any, so it counts as the whole package.
            names = [getattr(node.args[0], "value", None) if isinstance(node.args[0], ast.Constant) else "pragya_tok"]
        for package, layer, *_ in (f"{name}.__init__".split(".") for name in names):
            if package == "pragya_tok":
                yield layer if any(layer in level for level in LAYERS) else "__init__"


def test_imports_point_one_way():
    level = {name: place for place, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "pragya_tok").rglob("*.py"):
        own = path.relative_to(ROOT / "pragya_tok").parts[0].removesuffix(".py")
        for other in set(imported_layers(path.read_text("utf-8"))) - {own}:
            assert level[other] < level[own], f"{path} imports {other}"


@pytest.mark.parametrize(
    ("source", "layer"),
    [
        ("def f():\n    import pragya_tok.hub.push", "hub"),
        ("from pragya_tok import hub", "hub"),
        ("from pragya_tok import load", "__init__"),
        ("importlib.import_module('pragya_tok.hub.push')", "hub"),
        ("import_module(f'{PACKAGE}.hub')", "__init__"),
    ],
)
def test_the_layer_check_sees_every_form_of_import(source, layer):
    assert list(imported_layers(source)) == [layer]


def test_the_tested_oldest_releases_are_the_lower_bounds():
    required = (ROOT / "pyproject.toml").read_text("utf-8").split("dependencies = [")[1].split("]")[0]
    oldest = re.findall(
        r"^([\w.-]+)==([\d.]+?)(?:\.\*)?$", (ROOT / "scripts/oldest.txt").read_text("utf-8"), re.MULTILINE
    )
    assert oldest == re.findall(r'"([\w.-]+)>=([\d.]+)', required)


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
