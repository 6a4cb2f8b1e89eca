"""Make a compiled Jinja template mark the text that it writes. What it renders stays the same, as do its values."""

import importlib
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from pragya_tok.runtime.chat.marked_text import BLANK, MarkedText, Span
from pragya_tok.runtime.validation import Json

# Jinja is imported only when a chat is rendered, as transformers does not require it.
JinjaNode: TypeAlias = Any
JinjaEnvironment: TypeAlias = Any

MAX_VERDICTS = 1000
_DICT_ATTRIBUTES = frozenset(dir(dict))
_JOINABLE = frozenset([str, MarkedText])
_GENERATION_EDGE = MarkedText.of("", "")


def concatenate(parts: Iterable[str]) -> MarkedText:
    parts = list(parts)
    if len(parts) == 1 and type(parts[0]) is MarkedText:
        return parts[0]
    own = [part.own if type(part) is MarkedText else BLANK * len(part) for part in parts]
    return MarkedText.of("".join(parts), "".join(own))


def _add(*values: Any) -> object:
    """A whole chain of `+` at once."""
    return concatenate(values) if _JOINABLE.issuperset(map(type, values)) else reduce(operator.add, values)


def _shown(value: object, *more: object) -> str:
    """A value, or a sum of them, as the template prints it."""
    if not more:
        # A number spells nothing, and may be part of a token such as `<|image_1|>`.
        return MarkedText.of(str(value), str(value)) if type(value) is int else str(value)
    total = _add(value, *more)
    if hasattr(total, "__html__"):
        # A term that is marked `safe` has escaped the others. Those that this left as they were keep their marks.
        escaped: list[Any] = [(term, type(total)() + term) for term in (value, *more)]  # type: ignore[operator]
        return concatenate(term if term == text else text for term, text in escaped)
    return _shown(total) if type(total) is not MarkedText else total


def _concatenate_shown(*values: object) -> MarkedText:
    """A chain of `~`."""
    return concatenate(map(_shown, values))


class MarkingTemplate:
    """Takes over an `environment` that transformers made for this one template."""

    def __init__(self, environment: JinjaEnvironment, source: str, finds_generated: bool) -> None:
        self._nodes, self._environment = importlib.import_module("jinja2.nodes"), environment
        self.source, self._finds_generated, self._constants = source, finds_generated, 0
        environment.concat = concatenate
        environment.filters |= {"add_marked": _add, "show_marked": _shown, "concatenate_marked": _concatenate_shown}
        _mark_formatting(environment)
        _look_up_quickly(environment)
        environment.generation_edge, tree, nodes = _GENERATION_EDGE, environment.parse(source), self._nodes
        # What such a node holds is not written out at once.
        holders = [*tree.find_all((nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock))]
        holders += [loop for loop in tree.find_all(nodes.For) if loop.recursive]
        self._held = {id(block) for holder in holders for block in holder.find_all(nodes.CallBlock)}
        tree = self._rewritten(tree)
        self._template = environment.from_string(tree.set_environment(environment))

    def render(self, variables: Json) -> tuple[MarkedText, list[Span]]:
        """The text, and the spans of its `generation` blocks."""
        parts: list[str] = []
        edges: list[int] = []
        counted = length = 0

        def length_so_far() -> int:
            nonlocal counted, length
            counted, length = len(parts), length + sum(map(len, parts[counted:]))
            return length

        def generation(caller: Callable[[], str]) -> str:
            text = caller()
            edges.extend([length_so_far(), length + len(text)])
            return text

        context = self._template.new_context(variables | {"marked_generation": generation})
        try:
            for part in self._template.root_render_func(context):
                if part is _GENERATION_EDGE:
                    edges.append(length_so_far())
                parts.append(part)
        except Exception:
            self._environment.handle_exception()
        return concatenate(parts), list(zip(edges[::2], edges[1::2], strict=False))

    def _rewritten(self, node: JinjaNode) -> JinjaNode:
        nodes = self._nodes
        if isinstance(node, list):
            return list(map(self._rewritten, node))
        if not isinstance(node, nodes.Node):
            return node
        if _is_text(node):
            return self._constant(node.data if isinstance(node, nodes.TemplateData) else node.value)
        if isinstance(node, nodes.Add):
            return self._filter("add_marked", self._terms(node))
        if isinstance(node, nodes.Output):
            parts = (each for part in node.nodes for each in (part.nodes if isinstance(part, nodes.Concat) else [part]))
            shown = [
                self._rewritten(part) if _is_text(part) else self._filter("show_marked", self._terms(part))
                for part in parts
            ]
            return nodes.Output(shown, lineno=node.lineno)
        if isinstance(node, nodes.Concat):
            return self._filter("concatenate_marked", node.nodes)
        if isinstance(node, nodes.CallBlock) and isinstance(node.call.node, nodes.ExtensionAttribute):
            if not self._finds_generated or not (id(node) in self._held or node.find(nodes.CallBlock)):
                edge = [nodes.Output([nodes.EnvironmentAttribute("generation_edge")])] * self._finds_generated
                return nodes.Scope([*edge, *self._rewritten(node.body), *edge]).set_lineno(node.lineno)
            node.call.node = nodes.Name("marked_generation", "load", lineno=node.lineno)
        if isinstance(node, nodes.Filter) and node.name == "join" and not node.args and "d" not in _keywords(node):
            node.args = [nodes.Const("")]
        for name, value in node.iter_fields():
            setattr(node, name, self._rewritten(value))
        return node

    def _terms(self, node: JinjaNode) -> list[JinjaNode]:
        return [*self._terms(node.left), node.right] if isinstance(node, self._nodes.Add) else [node]

    def _constant(self, text: str) -> JinjaNode:
        """Jinja would compile a constant to a plain literal, so it becomes an attribute of the environment."""
        self._constants += 1
        setattr(self._environment, name := f"marked_{self._constants}", MarkedText.of(text, text))
        return self._nodes.EnvironmentAttribute(name, lineno=1)

    def _filter(self, name: str, operands: Sequence[JinjaNode]) -> JinjaNode:
        first, *rest = self._rewritten(list(operands))
        return self._nodes.Filter(first, name, rest, [], None, None, lineno=operands[0].lineno)


def _is_text(node: JinjaNode) -> bool:
    return isinstance(getattr(node, "data", getattr(node, "value", None)), str)


def _keywords(call: JinjaNode) -> list[str]:
    return [keyword.key for keyword in call.kwargs]


def _mark_formatting(environment: JinjaEnvironment) -> None:
    """The sandbox has a `str.format` of its own."""
    sandboxed = environment.wrap_str_format

    def fill(text: str, *values: object, **named: object) -> str:
        return sandboxed(str.__str__(text).format)(*values, **named)

    def wrap_str_format(method: object) -> Callable[..., str] | None:
        text, wrapped = getattr(method, "__self__", None), sandboxed(method)
        if not wrapped or type(text) is not MarkedText:
            return wrapped
        if getattr(method, "__name__", None) == "format":
            return lambda *values, **named: text.filled(fill, *values, **named)
        return sandboxed(str.__str__(text).format_map)

    environment.wrap_str_format = wrap_str_format


def _look_up_quickly(environment: JinjaEnvironment) -> None:
    """The sandbox's checks take most of a render's time, and their answers depend only on a type and a name."""
    is_safe_attribute, get_attribute = environment.is_safe_attribute, environment.getattr
    verdicts: dict[tuple[type, str], bool] = {}

    def is_safe(owner: object, name: str, value: object) -> bool:
        verdict = verdicts.get(key := (type(owner), name))
        if verdict is None:
            # A template must not see the attributes that a marked string adds to `str`.
            verdict = is_safe_attribute(owner, name, value) and (key[0] is not MarkedText or hasattr(str, name))
            if len(verdicts) < MAX_VERDICTS:
                verdicts[key] = verdict
        return verdict

    def get(owner: object, name: str) -> object:
        if type(owner) is dict and name not in _DICT_ATTRIBUTES:
            return owner[name] if name in owner else environment.undefined(obj=owner, name=name)
        return get_attribute(owner, name)

    def call(context: object, function: Any, /, *args: object, **kwargs: object) -> object:
        """A macro is the template's own code, and needs no context."""
        if type(function) is not macro:
            return checked_call(context, function, *args, **kwargs)
        kwargs.pop("_loop_vars", None), kwargs.pop("_block_vars", None)
        return function(*args, **kwargs)

    checked_call, macro = environment.call, importlib.import_module("jinja2.runtime").Macro
    environment.is_safe_attribute, environment.getattr, environment.call = is_safe, get, call
