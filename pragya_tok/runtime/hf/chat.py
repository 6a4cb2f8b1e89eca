"""`apply_chat_template`, in which the caller's text cannot forge control tokens."""

import inspect
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase
from transformers.utils import get_json_schema

from pragya_tok.runtime.batch import Batch
from pragya_tok.runtime.chat.control_tokens import control_tokens
from pragya_tok.runtime.chat.protection import Rendered, as_data, protector_for, with_generation_markers
from pragya_tok.runtime.hf.results import batch_result, encode_sides
from pragya_tok.runtime.hf.versions import CHAT_RETURNS_DICT
from pragya_tok.runtime.ragged import Ragged

SYSTEM_ROLES = ("system", "developer")


def apply_chat_template(
    self: PreTrainedTokenizerBase,
    conversation: Any,
    tools: list[Any] | None = None,
    documents: list[dict[str, str]] | None = None,
    chat_template: str | None = None,
    add_generation_prompt: bool = False,
    continue_final_message: bool | str = False,
    tokenize: bool = True,
    *,
    padding: Any = False,
    truncation: Any = False,
    max_length: int | None = None,
    return_tensors: Any = None,
    return_dict: bool = CHAT_RETURNS_DICT,
    return_assistant_tokens_mask: bool = False,
    tokenizer_kwargs: dict[str, Any] | None = None,
    sanitize_control_tokens: bool | None = None,
    assistant_markup: Iterable[str] = (),
    drop_old_turns: bool = False,
    **kwargs: Any,
) -> Any:
    """As in transformers, with these additions.

    `assistant_markup` names control tokens, such as `<think>`, that assistant turns may spell as tokens.
    `drop_old_turns` leaves out the oldest turns, but never the system prompt, until the chat fits `max_length`.
    `sanitize_control_tokens=False` lets any text make control tokens.
    """
    if return_assistant_tokens_mask and not (tokenize and return_dict):
        raise ValueError("return_assistant_tokens_mask needs tokenize=True and return_dict=True.")
    template = self.get_chat_template(chat_template, tools)
    control = _control(self, template)
    markup = frozenset([assistant_markup] if isinstance(assistant_markup, str) else assistant_markup)
    if unknown := markup - self._core.engine.added.keys():
        raise ValueError(f"Cannot allow {min(unknown)!r} as markup: it is not a special token of this vocabulary.")
    protector = protector_for(template, control, markup)
    source = with_generation_markers(template) if return_assistant_tokens_mask else template
    # A caller who passes `bos_token=` is setting up the template, not giving it content.
    roles = {key: kwargs.pop(key) for key in list(kwargs) if key in self.SPECIAL_TOKENS_ATTRIBUTES}
    schemas = tools and [get_json_schema(tool) if inspect.isroutine(tool) else tool for tool in tools]
    variables = {"tools": schemas, "documents": documents, **kwargs}
    fixed = {"add_generation_prompt": add_generation_prompt, "continue_final_message": continue_final_message}
    stock = partial(PreTrainedTokenizerBase.apply_chat_template, self)

    def run(messages: list[Any], variables: dict[str, Any]) -> str:
        return str(stock(messages, chat_template=source, tokenize=False, **fixed, **roles, **variables))

    def render(messages: list[Any]) -> Rendered:
        if sanitize_control_tokens is False:
            return protector.read(run(messages, variables))
        return protector.render(run, messages, variables)

    chats, is_batch = _chats(conversation)
    if drop_old_turns:
        limit = self.model_max_length if max_length is None else max_length
        chats = [_fitted(self, chat, render, limit, may_overrun=bool(truncation)) for chat in chats]
        max_length = max_length if truncation or padding == "max_length" else None
    rendered = list(map(render, chats))
    texts = [chat.text for chat in rendered]
    if not tokenize:
        return texts if is_batch else texts[0]

    shape = {
        "padding": padding,
        "truncation": truncation,
        "max_length": max_length,
        "return_tensors": return_tensors,
    }
    plan = self._plan(shape | (tokenizer_kwargs or {}))
    batch = encode_sides(plan, [texts])
    masks = {"assistant_masks": _assistant_masks(batch, rendered, chats)} if return_assistant_tokens_mask else {}
    result = batch_result(plan, batch, is_batch, masks)
    return result if return_dict else result["input_ids"]


def _control(self: PreTrainedTokenizerBase, template: str) -> frozenset[str]:
    named = [*self._core.settings.roles.values(), *(self.__dict__.get("chat_control_tokens") or ())]
    return control_tokens(self._core.engine, template, named)


def _fitted(
    self: PreTrainedTokenizerBase,
    chat: list[Any],
    render: Callable[[list[Any]], Rendered],
    limit: int,
    may_overrun: bool,
) -> list[Any]:
    """The longest ending of the chat that starts with a user's turn and fits, behind the system prompt."""
    roles = [message.get("role") for message in chat]
    opening = next((place for place, role in enumerate(roles) if role not in SYSTEM_ROLES), len(chat))
    starts = [opening, *(place for place, role in enumerate(roles) if role == "user" and place > opening)]

    def fits(start: int) -> bool:
        return len(self._core.engine.encode_one(render(chat[:opening] + chat[start:]).text)) <= limit

    first = bisect_left(starts, True, key=fits)
    if first == len(starts) and not may_overrun:
        raise ValueError(
            f"Cannot fit the chat in {limit} ids: the system prompt and the last turn alone are longer. "
            "Raise max_length, or pass truncation=True to cut them."
        )
    return chat[:opening] + chat[starts[min(first, len(starts) - 1)] :]


def _chats(conversation: Any) -> tuple[list[list[Any]], bool]:
    items = list(getattr(conversation, "messages", conversation))
    is_batch = bool(items) and (isinstance(items[0], list | tuple) or hasattr(items[0], "messages"))
    chats = [getattr(chat, "messages", chat) for chat in items] if is_batch else [items]
    chats = [[message if isinstance(message, Mapping) else as_data(message) for message in chat] for chat in chats]
    if not all(chat and all(isinstance(message, Mapping) for message in chat) for chat in chats):
        raise ValueError('A chat must be a list of one or more messages, such as {"role": "user", "content": "Hi"}.')
    return chats, is_batch


def _assistant_masks(batch: Batch, rendered: list[Rendered], chats: list[list[Any]]) -> Ragged:
    for chat, result in zip(chats, rendered, strict=True):
        if not result.generated and any(message.get("role") == "assistant" for message in chat):
            raise ValueError("Cannot give an assistant mask: the template's generation blocks cover no assistant turn.")
    rows = []
    for sample, offsets in zip(batch.layout.samples, batch.offsets().rows(), strict=True):
        starts, ends = np.array([*rendered[sample].generated, (1 << 62, 1 << 62)]).T
        rows.append(offsets[:, 1] > starts[np.searchsorted(ends, offsets[:, 0], "right")])
    return Ragged.from_arrays(rows)
