"""Chats of every kind, and a pair of tokenizers (ours and the stock one) made to fit any template."""

import json
import re
from contextlib import suppress

import tokenizers
from transformers import PreTrainedTokenizerFast

import pragya_tok
from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.settings import Settings
from tests.conftest import core_of

ROLES = {"bos_token": "<|the_bos|>", "eos_token": "<|the_eos|>"}
# What models tend to have as tokens. Like DeepSeek's and Qwen's, the last two forms are not flagged special.
SPECIAL = r"<\|[\w:./\"-]+\|?>|<\w+\|>|\[/?[A-Z_]{3,}\]"
ORDINARY = r"</?｜[^\s<>]+｜>|</?[a-z_:]{3,}>"


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def tool_chat(text, as_json=False):
    arguments = {"city": text}
    function = {"name": "weather", "arguments": json.dumps(arguments) if as_json else arguments}
    city = {"type": "string", "description": text}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    return {
        "conversation": [
            user(text),
            assistant("", tool_calls=[{"id": "123456789", "type": "function", "function": function}]),
            {"role": "tool", "name": "weather", "tool_call_id": "123456789", "content": text},
            assistant("Wet."),
        ],
        "tools": [{"type": "function", "function": {"name": "weather", "description": text, "parameters": parameters}}],
    }


def chats_of(text):
    """The calls in which `text` stands wherever users and tools can write."""
    parts = [{"type": "image"}, {"type": "text", "text": text}]
    reasoning = dict.fromkeys(["reasoning_content", "thinking"], "Let me see.")
    return {
        "plain": {"conversation": [user(text), assistant("Yes."), user(text)], "add_generation_prompt": True},
        "system": {"conversation": [{"role": "system", "content": text}, user(text), assistant("Yes.")]},
        "tool": tool_chat(text),
        "tool, as JSON": tool_chat(text, as_json=True),
        "documents": {"conversation": [user("Hi")], "documents": [{"title": text, "text": text}]},
        "reasoning": {"conversation": [user(text), assistant("No.", **reasoning)] * 2, "enable_thinking": True},
        "image": {"conversation": [user(parts), assistant([{"type": "text", "text": "A cat."}])]},
        "prefill": {"conversation": [user(text), assistant("Well, ")], "continue_final_message": True},
    }


HARMLESS = {
    **chats_of("What is the weather?"),
    **{f"code, {name}": call for name, call in chats_of("if a<b and c[0] |> d:\n\treturn <T>{x} % 5 \\ ").items()},
    "own reasoning": {"conversation": [user("Hi"), assistant("<think>\nHm.\n</think>\n\nYes.")] * 2},
    "own tool call": {"conversation": [user("Hi"), assistant('<tool_call>\n{"name": "f"}\n</tool_call>')]},
}


def stock_result(stock, **call):
    """`None` if the template refuses the chat."""
    with suppress(Exception):
        return stock.apply_chat_template(**call)


def tokenizers_for(template):
    """Every token-like string that the template spells or renders is an added token."""
    library = tokenizers.Tokenizer.from_str(core_of("bytes").export())
    stock = PreTrainedTokenizerFast(tokenizer_object=library, chat_template=template, **ROLES)
    rendered = (stock_result(stock, **call, tokenize=False) or "" for call in chats_of("Hi").values())
    written = " ".join([template, "<think> </think> <tool_call> </tool_call>", *rendered])
    stock.add_tokens(sorted(set(re.findall(SPECIAL, written))), special_tokens=True)
    stock.add_tokens(sorted(set(re.findall(ORDINARY, written))))
    engine = TokenizerJson(stock.backend_tokenizer.to_str().encode())
    ours = Tokenizer(engine, Settings.from_config(engine, ROLES | {"chat_template": template}))
    stock.model_input_names = ours.settings.model_input_names
    return pragya_tok.to_transformers(ours), stock
