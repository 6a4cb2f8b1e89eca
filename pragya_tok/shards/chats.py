"""Records of messages, as documents: rendered by the tokenizer's template, with a mask of what the assistant writes."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.options import NotSkippableError
from pragya_tok.corpus.records import joined
from pragya_tok.runtime.added_tokens import Tokens, any_of
from pragya_tok.runtime.chat.marked_text import ProtectedText, is_protected
from pragya_tok.runtime.ragged import ID, Ragged
from pragya_tok.runtime.validation import Json
from pragya_tok.shards.token_places import placed

if TYPE_CHECKING:
    from pragya_tok.runtime.chat.renderer import ChatRenderer

_SHARE_GPT_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "bard": "assistant",
    "observation": "tool",
}


def is_chat(turns: list[object]) -> bool:
    return bool(turns) and isinstance(turns[0], dict) and ("role" in turns[0] or "from" in turns[0])


class Chats:
    """`date` is what a template that writes the date gets, so that a run which goes on past midnight stays the same."""

    def __init__(self, tok: Tokenizer, masks: bool, date: str | None) -> None:
        self._tok, self._masks = tok, masks
        self._renderers: dict[bool, ChatRenderer] = {}
        self._variables: Json = {f"{role}_token": token for role, token in tok.settings.roles.items()}
        self._variables |= {"strftime_now": datetime.fromisoformat(date).strftime} if date else {}

    def render(self, turns: list[object], record: Json) -> str | None:
        if not is_chat(turns):
            return None
        messages = list(map(_message, turns))
        if (system := record.get("system")) and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": system})
        tools, more = _parsed(record.get("tools")) or None, _parsed(record.get("chat_template_kwargs")) or {}
        renderer = self._renderer(has_tools=bool(tools))
        chat = {
            "messages": messages,
            "tools": tools,
            "documents": record.get("documents"),
            "add_generation_prompt": False,
        }
        try:
            text = renderer.render({**more, **self._variables, **chat})  # type: ignore[dict-item]
        except Exception as error:  # A template may refuse a chat with any error.
            raise ValueError(f"the chat template refuses it: {error}") from None
        if not text:
            raise ValueError("the chat template makes no text of it")
        vars(text)["turns"] = turns
        return text

    def render_to_learn(self, turns: list[object], record: Json) -> str | None:
        text = self.render(turns, record)
        if self._masks and is_protected(text) and not text.generated:
            raise ValueError("the chat template marks nothing in it as the assistant's, so there is nothing to learn")
        return text

    def _renderer(self, has_tools: bool) -> "ChatRenderer":
        """transformers is imported only once there is a chat."""
        if has_tools not in self._renderers:
            from pragya_tok.runtime.hf.chat import template_for
            from pragya_tok.runtime.hf.tokenizer import BaseTokenizer

            wrapped = BaseTokenizer(self._tok)
            try:
                source = wrapped.get_chat_template(None, [{}] if has_tools else None)
                self._renderers[has_tools] = template_for(wrapped, source, None, self._masks).renderer
            except ValueError as error:
                advice = " Or pass --chats unmasked, to learn from every token of a chat." * self._masks
                raise NotSkippableError(f"{error}{advice}") from None
        return self._renderers[has_tools]


def own_text(document: str) -> str:
    """What its author wrote, which for a chat does not depend on the template."""
    if not is_protected(document):
        return document
    return joined(vars(document)["turns"])


def encode_chats(tok: Tokenizer, chats: Sequence[ProtectedText], masks: bool) -> Ragged:
    """Each chat's ids. With `masks`, an id that is not to be learned comes with its bits inverted, so below zero."""
    # Where only the template spells control tokens, the kernel can be left to find them, which is much faster.
    tokens_in = _finder(tok.engine.specials.union(*{chat.control for chat in chats}))
    texts = [str.__str__(chat) if tokens_in(chat) == tokens_in(chat.own) else chat for chat in chats]
    if not masks:
        return tok.engine.encode(texts)
    (ids, offsets), starts, ends, bases = placed(tok.engine, texts)
    # A token is learned if it has a character in a span, as in transformers.
    places = [
        place
        for chat, base, (first, last) in zip(chats, bases.tolist(), pairwise(offsets.tolist()), strict=True)
        for start, end in chat.generated
        for place in (
            bisect_right(ends.data, base + start, first, last),
            bisect_left(starts.data, base + end, first, last),
        )
    ]
    edges = np.maximum.accumulate([0, *places, len(ids)])
    return Ragged(ids ^ np.resize(np.array([-1, 0], ID), len(edges) - 1).repeat(np.diff(edges)), offsets)


@lru_cache(4)
def _finder(tokens: Tokens) -> Callable[[str], list[str]]:
    return any_of(tokens).findall


def _message(turn: object) -> Json:
    if isinstance(turn, dict) and "role" in turn:
        return turn
    if not (isinstance(turn, dict) and isinstance(speaker := turn.get("from"), str) and "value" in turn):
        raise ValueError(f'a turn has neither "role", nor "from" and "value": {turn!r:.60}')
    if speaker == "function_call":
        calls = _parsed(turn["value"])
        listed = [{"type": "function", "function": call} for call in (calls if isinstance(calls, list) else [calls])]
        return {"role": "assistant", "content": "", "tool_calls": listed}
    return {"role": _SHARE_GPT_ROLES.get(speaker.lower(), speaker.lower()), "content": turn["value"]}


def _parsed(value: object) -> object:
    """Datasets often hold nested values as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) and value else value
    except ValueError:
        raise ValueError(f"{value!r:.40} is not valid JSON") from None
