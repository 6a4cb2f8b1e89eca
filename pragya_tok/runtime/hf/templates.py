"""Have transformers render through a `ChatRenderer`, so that all which it does around a template still applies."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from transformers.utils import chat_template_utils

from pragya_tok.runtime.added_tokens import Tokens
from pragya_tok.runtime.chat.marked_text import ProtectedText, Span
from pragya_tok.runtime.chat.renderer import ChatRenderer
from pragya_tok.runtime.chat.template import MarkingTemplate
from pragya_tok.runtime.validation import Json

_TRACKED_SPANS: ContextVar[list[Span]] = ContextVar("tracked_spans")


class ProtectingTemplate(str):
    """Pass `prepared()` to transformers as `chat_template`, and the chat comes back as a `ProtectedText`.

    transformers keeps each compiled template under its source. This string hashes by identity, so it gets an entry of
    its own there, whose `render` can be replaced without touching anyone else's.
    """

    __hash__ = object.__hash__

    def __new__(cls, source: str, *_: object) -> "ProtectingTemplate":
        return super().__new__(cls, source)

    def __init__(
        self,
        source: str,
        control: Tokens,
        added: Tokens,
        roles: tuple[tuple[str, str], ...],
        markup: Tokens | None,
        finds_generated: bool,
    ) -> None:
        environment = chat_template_utils._compile_jinja_template(self).environment
        template = MarkingTemplate(environment, source, finds_generated)
        self.renderer = ChatRenderer(template, control, added, dict(roles), markup)

    def prepared(self) -> "ProtectingTemplate":
        compiled = chat_template_utils._compile_jinja_template(self)
        if "render" not in vars(compiled):
            compiled.environment.activate_tracker = _tracking
            compiled.generate, compiled.render = self._generate, lambda **variables: self.render(variables)
        return self

    def render(self, variables: Json) -> ProtectedText:
        return self.renderer.render(variables)

    def _generate(self, **variables: object) -> Iterator[str]:
        """transformers calls this in place of `render` when it is to give an assistant mask."""
        text = self.render(variables)
        _TRACKED_SPANS.get().extend(text.generated)
        yield text


@contextmanager
def _tracking(rendered_blocks: list[str], spans: list[Span]) -> Iterator[None]:
    _TRACKED_SPANS.set(spans)
    yield


@lru_cache(32)
def compiled_once(kind: type[ProtectingTemplate], *arguments: Any) -> ProtectingTemplate:
    return kind(*arguments)
