"""`apply_chat_template`, in which the caller's text cannot forge control tokens."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase

from pragya_tok.runtime.batch import Batch
from pragya_tok.runtime.chat.control_tokens import control_tokens
from pragya_tok.runtime.chat.marked_text import ProtectedText, is_protected
from pragya_tok.runtime.hf.results import batch_result, encode_sides
from pragya_tok.runtime.hf.templates import ProtectingTemplate, compiled_once
from pragya_tok.runtime.hf.versions import CHAT_RETURNS_DICT
from pragya_tok.runtime.ragged import Ragged
from pragya_tok.runtime.validation import Json

Chat = list[Json]
SYSTEM_ROLES = ("system", "developer")


def apply_chat_template(
    self: PreTrainedTokenizerBase,
    conversation: Chat | Sequence[Chat],
    tools: list[object] | None = None,
    documents: list[dict[str, str]] | None = None,
    chat_template: str | None = None,
    add_generation_prompt: bool = False,
    continue_final_message: bool | str = False,
    tokenize: bool = True,
    *,
    padding: bool | str = False,
    truncation: bool | str = False,
    max_length: int | None = None,
    return_tensors: str | None = None,
    return_dict: bool = CHAT_RETURNS_DICT,
    return_assistant_tokens_mask: bool = False,
    tokenizer_kwargs: Json | None = None,
    sanitize_control_tokens: bool | None = None,
    assistant_markup: Iterable[str] | None = None,
    drop_old_turns: bool = False,
    **kwargs: object,
) -> Any:
    """As in transformers, except that a message cannot forge a control token. These arguments are added:

    `assistant_markup` lists the control tokens that an assistant's turn may spell as tokens. By default those are all,
    such as `<think>`, that open or close no turn.
    `drop_old_turns` leaves out the oldest turns, but never the system prompt, until the chat fits `max_length`.
    `sanitize_control_tokens=False` lets any text make control tokens.

    >>> tok.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True, return_dict=False)
    """
    if return_assistant_tokens_mask and (continue_final_message or not (tokenize and return_dict)):
        raise ValueError("An assistant mask needs tokenize=True, return_dict=True and no continue_final_message.")
    source = self.get_chat_template(chat_template, tools)
    template = template_for(self, source, assistant_markup, return_assistant_tokens_mask)

    def render(chat: Chat) -> ProtectedText:
        text = PreTrainedTokenizerBase.apply_chat_template(
            self,
            chat,
            tools,
            documents,
            template.prepared(),
            add_generation_prompt,
            continue_final_message,
            False,
            **kwargs,
        )
        if not is_protected(text):
            raise RuntimeError("This release of transformers renders chats in a way that cannot be protected.")
        text.splits_special_tokens = self.split_special_tokens
        return text.like(text, str.__str__(text)) if sanitize_control_tokens is False else text

    chats, is_batch = _chats(conversation)
    if drop_old_turns:
        limit = self.model_max_length if max_length is None else max_length
        chats = [
            _fitted(
                chat,
                lambda chat: len(self.encode(render(chat), add_special_tokens=False, verbose=False)),
                limit,
                truncation,
            )
            for chat in chats
        ]
        max_length = max_length if truncation or padding == "max_length" else None
    texts = list(map(render, chats))
    if not tokenize:
        return texts if is_batch else texts[0]

    shape = {"padding": padding, "truncation": truncation, "max_length": max_length, "return_tensors": return_tensors}
    arguments = shape | {"add_special_tokens": False} | (tokenizer_kwargs or {})
    if return_assistant_tokens_mask:
        plan = self._plan(arguments)
        batch = encode_sides(plan, [texts], with_offsets=True)
        return batch_result(plan, batch, is_batch, {"assistant_masks": _assistant_masks(batch, texts, chats)})
    result = self._call(texts if is_batch else texts[0], None, arguments)
    return result if return_dict else result["input_ids"]


def template_for(
    tok: PreTrainedTokenizerBase,
    source: str,
    markup: Iterable[str] | None,
    finds_generated: bool,
    kind: type[ProtectingTemplate] = ProtectingTemplate,
) -> ProtectingTemplate:
    markup = None if markup is None else frozenset([markup] if isinstance(markup, str) else markup)
    kept, key = tok._templates, (kind, source, markup, finds_generated)
    if (template := kept.get(key)) is None:
        core = tok._core
        if unknown := (markup or frozenset()) - core.engine.added.keys():
            raise ValueError(f"Cannot allow {min(unknown)!r} as markup: it is not a special token of this vocabulary.")
        if finds_generated and "endgeneration" not in source:
            raise ValueError(
                "Cannot give an assistant mask: the chat template does not mark what the assistant writes. "
                "Put {% generation %} and {% endgeneration %} around it, the turn's end token included."
            )
        roles = tuple((f"{role}_token", token) for role, token in core.settings.roles.items())
        named = [*core.settings.roles.values(), *(vars(tok).get("chat_control_tokens") or ())]
        control, added = control_tokens(core.engine, None, named), frozenset(core.engine.added)
        template = kept.keep(key, compiled_once(kind, source, control, added, roles, markup, finds_generated))
    return template


def _chats(conversation: Any) -> tuple[list[Chat], bool]:
    items = list(getattr(conversation, "messages", conversation))
    is_batch = bool(items) and (isinstance(items[0], list | tuple) or hasattr(items[0], "messages"))
    chats = [getattr(chat, "messages", chat) for chat in items] if is_batch else [items]
    if not all(chats):
        raise ValueError('A chat must be a list of one or more messages, such as {"role": "user", "content": "Hi"}.')
    return [[message if type(message) is dict else _as_dict(message) for message in chat] for chat in chats], is_batch


def _as_dict(message: object) -> Json:
    if hasattr(message, "model_dump"):
        return message.model_dump()
    if isinstance(message, Mapping):
        return dict(message)
    if names := [*getattr(message, "__dataclass_fields__", ()), *getattr(message, "__dict__", ())]:
        return {name: getattr(message, name) for name in names}
    raise ValueError(f'A message must be a dict such as {{"role": "user", "content": "Hi"}}, not {message!r:.40}.')


def _fitted(chat: Chat, length_of: Callable[[Chat], int], limit: int, may_overrun: object) -> Chat:
    """The longest ending of the chat that starts with a user's turn and fits, behind the system prompt."""
    roles = [message.get("role") for message in chat]
    opening = next((place for place, role in enumerate(roles) if role not in SYSTEM_ROLES), len(chat))
    starts = [opening, *(place for place, role in enumerate(roles) if role == "user" and place > opening)]
    first = bisect_left(starts, True, key=lambda start: length_of(chat[:opening] + chat[start:]) <= limit)
    if first == len(starts) and not may_overrun:
        raise ValueError(
            f"Cannot fit the chat in {limit} ids: the system prompt and the last turn alone are longer. "
            "Raise max_length, or pass truncation=True to cut them."
        )
    return chat[:opening] + chat[starts[min(first, len(starts) - 1)] :]


def _assistant_masks(batch: Batch, texts: list[ProtectedText], chats: list[Chat]) -> Ragged:
    for chat, text in zip(chats, texts, strict=True):
        if not text.generated and any(message.get("role") == "assistant" for message in chat):
            raise ValueError("Cannot give an assistant mask: the template's generation blocks cover no assistant turn.")
    rows = []
    for sample, offsets in zip(batch.layout.samples, batch.offsets().rows(), strict=True):
        starts, ends = np.array([*texts[sample].generated, (1 << 62, 1 << 62)]).T
        rows.append(offsets[:, 1] > starts[np.searchsorted(ends, offsets[:, 0], "right")])
    return Ragged.from_arrays(rows)
