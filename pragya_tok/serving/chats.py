"""What a chat template does, found by rendering short chats."""

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.runtime.validation import Json

_ANSWER = "Hi there"
CHAT: list[Json] = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": _ANSWER},
    {"role": "user", "content": "Bye"},
]


def chat_ids(tok: Tokenizer) -> list[int]:
    """Those of a short prompt; none if the tokenizer has no template that renders it."""
    return tok.engine.encode_one(_rendered(tok, CHAT, add_generation_prompt=True))


def end_of_turn(tok: Tokenizer) -> int | None:
    """The control token that follows an answer. Some templates write none until the next turn begins."""
    control = {tok.engine.id_of(token) for token in tok.control()}
    for chat in (CHAT[:2], CHAT):
        _, _, after = str.__str__(_rendered(tok, chat)).partition(_ANSWER)
        ids = tok.engine.encode_one(after.partition(CHAT[2]["content"])[0])
        if ends := [id for id in ids if id in control]:
            return ends[0]
    return None


def _rendered(tok: Tokenizer, chat: list[Json], add_generation_prompt: bool = False) -> str:
    if not tok.settings.chat_template:
        return ""
    from pragya_tok.runtime.hf.tokenizer import BaseTokenizer

    try:
        return BaseTokenizer(tok).apply_chat_template(chat, add_generation_prompt=add_generation_prompt, tokenize=False)
    except Exception:  # A template can fail with any error, which `verify` reports.
        return ""
