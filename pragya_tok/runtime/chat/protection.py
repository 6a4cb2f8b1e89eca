"""Render a chat so that only its template makes control tokens.

The characters that could open or close a control token are hidden in the caller's strings behind markers, which pass
through any template and are then put back. Where they stood, the result is protected.
"""

import dataclasses
import re
import secrets
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from pragya_tok.runtime.added_tokens import ProtectedText, Tokens, any_of, masked

# Digits come through changes of case, trimming, JSON and `repr` unchanged, and nobody can guess these.
_SECRET = str(10**24 + secrets.randbelow(10**24))
_MARKER = re.compile(_SECRET + "([0-9]{7})")
_TRACES = (_SECRET[:6], _SECRET[-6:], _SECRET[:6][::-1])
_OPEN, _CLOSE = 9_000_000, 9_000_001
GENERATION_TAG = re.compile(r"\{%([-+]?)\s*(end)?generation\s*([-+]?)%\}")

Span = tuple[int, int]


class Rendered(NamedTuple):
    text: ProtectedText
    generated: list[Span]


def _marker(code: int) -> str:
    return f"{_SECRET}{code:07}"


def with_generation_markers(template: str) -> str:
    """The template, with markers just inside its `generation` blocks and its whitespace control unchanged."""
    if not GENERATION_TAG.search(template):
        raise ValueError(
            "Cannot give an assistant mask: the chat template does not mark what the assistant writes. "
            "Put {% generation %} and {% endgeneration %} around it, the turn's end token included."
        )

    def mark(tag: re.Match[str]) -> str:
        left, is_end, right = tag.groups()
        if is_end:
            return f"{{%{left} if true %}}{{% endif %}}{_marker(_CLOSE)}{{% endgeneration {right}%}}"
        return f"{{%{left} generation %}}{_marker(_OPEN)}{{% if true %}}{{% endif {right}%}}"

    return GENERATION_TAG.sub(mark, template)


class Protector:
    def __init__(self, template: str, control: Tokens, markup: Tokens) -> None:
        self._control, self._tokens = control, any_of(control)
        signs = [re.findall(r"[^\w\s]", token) or [token] for token in control]
        self._triggers = sorted({sign for found in signs for sign in (found[0], found[-1])})
        self._hidden = any_of(self._triggers)
        self._hidden_beside_markup = re.compile(f"(?P<markup>{any_of(markup).pattern})|{self._hidden.pattern}")
        self._fillers = _fillers(template, control)

    def render(self, render: Callable[[Any, Any], str], messages: list[Any], variables: dict[str, Any]) -> Rendered:
        """`render(messages, variables)` runs the template."""
        plain = self.read(render(messages, variables))
        hidden = [self._hide_message(message) for message in messages], self._hide(variables, self._hidden)
        if hidden == (messages, variables):
            return plain
        safe = self.read(render(*hidden))
        # A template may look for markup in the caller's text. That stands, as long as it makes no more control tokens.
        if safe.text == plain.text:
            return safe
        if self._tokens.findall(plain.text) == self._tokens.findall(masked(safe.text)):
            return plain
        if any(safe.text.count(trace) > plain.text.count(trace) for trace in _TRACES):
            raise ValueError(
                "Cannot render this chat safely: a message spells a control token, and the template cuts up or "
                "reorders that text. Remove the token from the message."
            )
        return safe

    def read(self, rendered: str) -> Rendered:
        """Take the markers out."""
        parts = _MARKER.split(rendered)
        protected, edges, at = [], [], len(parts[0])
        for place in range(1, len(parts), 2):
            code = int(parts[place])
            if code in (_OPEN, _CLOSE):
                edges.append((at, code))
                parts[place] = ""
            else:
                protected.append((at, at + 1))
                parts[place] = chr(code)
            at += len(parts[place]) + len(parts[place + 1])
        text = ProtectedText("".join(parts))
        text.protected_spans, text.control = tuple(protected), self._control
        spans = [(start, end) for (start, code), (end, _) in pairwise(edges) if code == _OPEN]
        return Rendered(text, spans)

    def _hide_message(self, message: Any) -> Any:
        if not isinstance(message, Mapping):
            return self._hide(message, self._hidden)
        role = message.get("role")
        hidden = self._hide(message, self._hidden_beside_markup if role == "assistant" else self._hidden)
        # Templates do build control tokens from the role's name, as in `'<|' + role + '|>'`.
        if isinstance(role, str) and not self._hidden.search(role):
            hidden["role"] = role
        return hidden

    def _hide(self, value: Any, hidden: re.Pattern[str]) -> Any:
        if isinstance(value, str):
            return self._hide_text(value, hidden)
        if isinstance(value, Mapping):
            return {self._hide(key, hidden): self._hide(item, hidden) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (tuple if isinstance(value, tuple) else list)(self._hide(item, hidden) for item in value)
        if value is None or isinstance(value, int | float):
            return value
        return self._hide(as_data(value), hidden)

    def _hide_text(self, text: str, hidden: re.Pattern[str]) -> str:
        for trigger in self._triggers:
            if trigger in text:
                return hidden.sub(_hide_match, text)
        if self._fillers and len(text) < 1000 and text.strip().lower() in self._fillers:
            return "".join(char if char.isspace() else _marker(ord(char)) for char in text)
        return text


def _hide_match(match: re.Match[str]) -> str:
    return match[0] if match.lastgroup else _marker(ord(match[0][0])) + match[0][1:]


def as_data(value: Any) -> Any:
    """Any other object as what a template could read from it."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return {key: item for key, item in getattr(value, "__dict__", {}).items() if key[:1] != "_"} or str(value)


def _fillers(template: str, control: Tokens) -> set[str]:
    """What would complete a control token whose two ends the template writes, as `'<' + name + '>'` does."""
    fillers = set()
    for token in control:
        if token[0] in template:
            starts = [at for at in range(1, len(token)) if any(token[:at] + end in template for end in "'\"{")]
            ends = [at for at in range(1, len(token)) if starts and any(s + token[at:] in template for s in "'\"}")]
            fillers |= {token[start:end].lower() for start in starts for end in ends if start < end}
    return fillers


protector_for = lru_cache(16)(Protector)
