"""Put together the code that a folder ships, from the package's own modules.

Starting from the transformers class and one kind's engine, this follows the names that each top-level statement uses,
and copies the statements that it reaches, comments included, into one file. The rest is left out.
"""

import ast
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string import Template

from pragya_tok.kinds.base import Kind
from pragya_tok.resources import HUB_FILES
from pragya_tok.runtime.folder.contents import Files
from pragya_tok.runtime.folder.entry import code_files
from pragya_tok.runtime.folder.names import BUNDLE_PREFIX
from pragya_tok.version import VERSION

BUNDLE_NAME = re.compile(rf"{BUNDLE_PREFIX}_([0-9a-f]{{8}})\.py")
_SHARED = ("pragya_tok.runtime.", "pragya_tok.version")
_WIDTH = 120


@cache
def bundled_code(kind: type[Kind]) -> Files:
    """The entry file and the bundle, by their names in a folder."""
    engine = kind.engine_class()
    bases = {"StandaloneTokenizer": "pragya_tok.runtime.hf.standalone"}
    if kind.has_fast_interface:
        bases["FastInterface"] = "pragya_tok.runtime.hf.tokenizer"
    # A kind is one module, or a package whose engine is in a module of its own.
    bundle = _Bundle(engine.__module__.removesuffix(".engine"))
    for name, module in [*bases.items(), (engine.__name__, engine.__module__)]:
        bundle.include(_module(module), name)
    parts = {"imports": bundle.imports(), "code": bundle.code(), "engine": engine.__name__}
    interface = ", FastInterface" if kind.has_fast_interface else ""
    template = Template((HUB_FILES / "bundle.py.template").read_text("utf-8"))
    return code_files(template.substitute(parts, interface=interface, kind=kind.kind, version=VERSION).encode())


class _Module:
    """A module's top-level statements, by the names that they bind."""

    def __init__(self, name: str) -> None:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        source = Path(spec.origin).read_text("utf-8")
        self.name, self.lines, self.tree = name, source.split("\n"), ast.parse(source)
        self.bindings = {bound: statement for statement in self.tree.body for bound in _bound_names(statement)}

    def sections(self) -> Iterator[tuple[ast.stmt, str]]:
        """Each statement with its text, which starts with the blank lines and comments above it."""
        start = 0
        for statement in self.tree.body:
            yield statement, "\n".join(self.lines[start : statement.end_lineno])
            start = statement.end_lineno or start


_module = cache(_Module)


def _bound_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    return [node.id for node in _names(statement) if isinstance(node.ctx, ast.Store) and _is_assigned(node, statement)]


def _is_assigned(name: ast.Name, statement: ast.stmt) -> bool:
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", statement)]
    return any(name in _names(target) for target in targets)


def _names(node: ast.AST) -> list[ast.Name]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.Name)]


class _Bundle:
    def __init__(self, kind_module: str) -> None:
        self._allowed = (*_SHARED, kind_module)
        self._statements: dict[_Module, set[ast.stmt]] = defaultdict(set)
        self._needs: dict[_Module, dict[_Module, None]] = defaultdict(dict)
        self._imported: dict[str, set[str]] = defaultdict(set)  # by module; under "" the plain imports
        self._meanings: dict[str, str] = {}

    def include(self, module: _Module, name: str) -> None:
        """Take in whatever a top-level name of the module stands for."""
        statement = module.bindings[name]
        if isinstance(statement, ast.Import | ast.ImportFrom):
            alias = statement.names[_bound_names(statement).index(name)]
            source = getattr(statement, "module", "")
            if source.startswith(("pragya_tok", *self._allowed)):
                self._needs[module][_module(source)] = None
                self.include(_module(source), name)
            else:
                self._claim(name, f"{source}.{alias.name}")
                self._imported[source].add(ast.unparse(alias))
        elif statement not in self._statements[module]:
            if not module.name.startswith(self._allowed):
                raise ImportError(f"The code of a folder cannot use {module.name}.{name}, which is not in runtime.")
            self._statements[module].add(statement)
            for bound in _bound_names(statement):
                self._claim(bound, f"{module.name}.{bound}")
            for used in _names(statement):
                if used.id in module.bindings and isinstance(used.ctx, ast.Load):
                    self.include(module, used.id)

    def _claim(self, name: str, meaning: str) -> None:
        if self._meanings.setdefault(name, meaning) != meaning:
            raise ImportError(f"{meaning} and {self._meanings[name]} cannot share one file. Rename one of them.")

    def imports(self) -> str:
        """The standard library's first, then the other packages'."""
        groups: dict[bool, list[str]] = {True: [], False: []}
        for name in sorted(self._imported[""]):
            groups[re.split(r"\W", name)[0] in sys.stdlib_module_names].append(f"import {name}")
        for source in sorted(self._imported.keys() - {""}):
            names = ", ".join(sorted(self._imported[source]))
            groups[source.partition(".")[0] in sys.stdlib_module_names].append(f"from {source} import {names}")
        return "\n\n".join("\n".join(lines) for lines in groups.values())

    def code(self) -> str:
        """Each module's statements under a heading, after those of the modules that it needs."""
        texts: dict[_Module, str] = {}

        def add(module: _Module) -> None:
            if module not in texts:
                for needed in self._needs[module]:
                    add(needed)
                kept = (text for statement, text in module.sections() if statement in self._statements[module])
                texts[module] = _heading(module) + "\n".join(kept).strip("\n")

        for module in list(self._statements):
            add(module)
        return "\n\n\n".join(texts.values())


def _heading(module: _Module) -> str:
    title = f"---- {module.name.replace('.', '/')}.py ".ljust(_WIDTH - 2, "-")
    return (
        "".join(f"# {line}".rstrip() + "\n" for line in [title, *(ast.get_docstring(module.tree) or "").splitlines()])
        + "\n"
    )
