"""Protect the chats of a processor, such as Qwen2-Audio's, that holds one of our tokenizers.

A processor renders without asking its tokenizer, so transformers' `ProcessorMixin.apply_chat_template` is wrapped. The
wrapper does nothing for a processor with any other tokenizer.
"""

import copy
import inspect
import re
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

from transformers import PreTrainedTokenizerBase

from pragya_tok.runtime.chat.marked_text import BLANK, ProtectedText
from pragya_tok.runtime.hf.chat import template_for
from pragya_tok.runtime.hf.templates import ProtectingTemplate
from pragya_tok.runtime.validation import Json

_SURROGATES = re.compile("[\ud800-\udfff]")


def protect_processors() -> None:
    """Their module takes seconds to import, so this is called again whenever a processor may have come into use."""
    mixin = getattr(sys.modules.get("transformers.processing_utils"), "ProcessorMixin", None)
    if mixin and not hasattr(mixin.apply_chat_template, "is_protected"):
        mixin.apply_chat_template = _protecting(mixin.apply_chat_template)


def _protecting(stock: Callable[..., object]) -> Callable[..., object]:
    @wraps(stock)
    def apply_chat_template(processor: Any, *args: object, **kwargs: object) -> object:
        # Each folder's copy of this code has its own classes, so the tokenizer supplies the rest.
        apply = getattr(type(getattr(processor, "tokenizer", None)), "_apply_for_processor", None)
        return (
            apply(processor.tokenizer, processor, stock, args, kwargs) if apply else stock(processor, *args, **kwargs)
        )

    apply_chat_template.is_protected = True  # type: ignore[attr-defined]
    return apply_chat_template


def apply_for_processor(
    tok: PreTrainedTokenizerBase, processor: Any, stock: Callable[..., object], args: tuple[Any, ...], kwargs: Json
) -> object:
    parameters = list(inspect.signature(stock).parameters)
    kwargs = {**dict(zip(parameters[1:], args, strict=False)), **kwargs}
    name, templates = kwargs.get("chat_template"), processor.chat_template
    source = templates.get(name or "default", name) if isinstance(templates, dict) else name or templates
    markup, protects = kwargs.pop("assistant_markup", None), kwargs.pop("sanitize_control_tokens", None) is not False
    template = None
    if source and protects:
        kind = _DisguisingTemplate if kwargs.get("tokenize") else ProtectingTemplate
        template = template_for(tok, source, markup, bool(kwargs.get("return_assistant_tokens_mask")), kind)
        kwargs["chat_template"] = template.prepared()
    twin = copy.copy(processor)
    twin.tokenizer = _RestoringTokenizerFast(tok, template)
    return stock(twin, **kwargs)


class _DisguisingTemplate(ProtectingTemplate):
    """A processor rebuilds the text as it expands its placeholders, which would lose the record of who wrote what.

    So one character of each control token that the caller spelled passes through it as a lone surrogate.
    """

    @cached_property
    def disguises(self) -> dict[str, str]:
        return {char: chr(code) for code, char in enumerate(sorted(set("".join(self.renderer.control))), 0xD800)}

    def render(self, variables: Json) -> ProtectedText:
        text = super().render(variables)
        characters = list(_SURROGATES.sub("\ufffd", text))
        for found in re.finditer(f"(?=({self.renderer.tokens.pattern}))", text):
            if (place := text.own.find(BLANK, *found.span(1))) >= 0:
                characters[place] = self.disguises[text[place]]
        return text.like(disguised := "".join(characters), disguised)

    def restored(self, text: str) -> ProtectedText:
        result = ProtectedText(text.translate({ord(disguise): char for char, disguise in self.disguises.items()}))
        result.__dict__ = {"own": str.__str__(text), "control": self.renderer.control, "opening": None}
        return result


class _RestoringTokenizerFast:
    """Stands in for the processor's tokenizer. transformers 4 gives assistant masks only if the name ends so."""

    backend, sanitize_control_tokens = "tokenizers", False

    def __init__(self, tok: PreTrainedTokenizerBase, template: ProtectingTemplate | None) -> None:
        self._tok, self._template = tok, template

    def __getattr__(self, name: str) -> object:
        return getattr(self._tok, name)

    def __call__(self, text: str | list[str], *args: object, **kwargs: object) -> object:
        if isinstance(self._template, _DisguisingTemplate):
            restored = self._template.restored
            text = restored(text) if isinstance(text, str) else list(map(restored, text))
        return self._tok(text, *args, **kwargs)
