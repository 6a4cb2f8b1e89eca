"""Folders whose ids only a transformers class can give, such as BERT's `vocab.txt` or T5's bare `spiece.model`."""

import json
from typing import Any

from pragya_tok.engines.tokenizer_json import JsonEngine
from pragya_tok.folder.config import with_plain_tokens
from pragya_tok.folder.location import HubOptions, Source
from pragya_tok.folder.reading import Loaded
from pragya_tok.folder.settings import Settings, default_side

_COPIED = ("model_max_length", "truncation_side", "model_input_names", "clean_up_tokenization_spaces", "chat_template")


def from_stock_class(source: Source, options: HubOptions) -> Loaded:
    from transformers import AutoTokenizer

    try:
        stock = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **options.given())
        document = json.loads(stock.backend_tokenizer.to_str())
    except Exception as error:  # Each class fails in its own way.
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"it has no tokenizer.json, and transformers cannot make one with the same ids ({cause})"
        ) from None
    engine = JsonEngine(json.dumps(document).encode())
    if len(engine.tokens) <= len(engine.added) + 1:
        raise ValueError("transformers finds no vocabulary in it")
    config: dict[str, Any] = with_plain_tokens(stock.special_tokens_map) | {key: getattr(stock, key) for key in _COPIED}
    side = stock.init_kwargs.get("padding_side") or default_side(engine.stated_framing())
    return engine, Settings.from_config(engine, config | {"padding_side": side})
