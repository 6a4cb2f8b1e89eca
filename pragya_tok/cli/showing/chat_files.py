"""The chat in a file, rendered as `tokenize` renders it."""

import json
from pathlib import Path

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.records import text_of
from pragya_tok.runtime.chat.marked_text import is_protected
from pragya_tok.shards.chats import Chats, is_chat


def marks_assistant(tok: Tokenizer) -> bool:
    return "endgeneration" in str(tok.settings.chat_template)


def rendered_chat(tok: Tokenizer, name: str, path: Path) -> str:
    """The file holds a list of messages, or records of which the first is taken."""
    if not tok.settings.chat_template:
        raise ValueError(f"{name} has no chat template. Add one with pragya-tok convert --chat-template.")
    chats = Chats(tok, marks_assistant(tok), None)
    try:
        value, _ = json.JSONDecoder().raw_decode(path.read_text("utf-8-sig").lstrip())
        if isinstance(value, list):
            value = {"messages": value} if is_chat(value) else next(iter(value), None)
        if not is_protected(text := text_of(value, None, chats.render)):
            raise ValueError('it holds no messages, such as {"role": "user", "content": "Hi"}')
    except ValueError as error:
        raise ValueError(f"Cannot show the chat in {path}: {str(error).rstrip('.')}.") from None
    return text
