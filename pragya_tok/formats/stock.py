"""What transformers' stock tokenizer classes know, and their folders do not say."""

import json

from pragya_tok.kinds.base import Kind
from pragya_tok.kinds.tokenizer_json.kind import TokenizerJson
from pragya_tok.runtime.folder.config import with_plain_tokens
from pragya_tok.runtime.folder.location import Folder, HubOptions, Source
from pragya_tok.runtime.folder.names import MODEL_CONFIG
from pragya_tok.runtime.settings import Settings, default_side
from pragya_tok.runtime.validation import Json

# By class name or model type.
_END_OF_TEXT = dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>")
_WITH_TYPE_IDS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_CLASS_DEFAULTS: dict[str, Json] = {
    **dict.fromkeys(["gpt2", "gptneo", "gptneox", "gptj", "codegen"], _END_OF_TEXT),
    **dict.fromkeys(["bert", "albert", "electra", "mobilebert", "deberta", "debertav2", "xlnet"], _WITH_TYPE_IDS),
}
_COPIED = ("model_max_length", "truncation_side", "model_input_names", "clean_up_tokenization_spaces", "chat_template")


def stock_class(folder: Folder, config: Json) -> str:
    """The family of stock tokenizer that transformers would pick for another tool's folder, such as `gpt2`."""
    name = str(config.get("tokenizer_class") or folder.read_json(MODEL_CONFIG).get("model_type") or "")
    return name.removesuffix("Fast").removesuffix("Tokenizer").lower().replace("_", "").replace("-", "")


def class_defaults(family: str, specials: frozenset[str]) -> Json:
    defaults = _CLASS_DEFAULTS.get(family, {})
    return {key: value for key, value in defaults.items() if not key.endswith("_token") or value in specials}


def from_stock_class(source: Source, options: HubOptions) -> tuple[Kind, Settings]:
    """For a folder whose ids only a transformers class can give, such as one with BERT's `vocab.txt`."""
    from transformers import AutoTokenizer

    try:
        stock = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **options.given())
        document = json.loads(stock.backend_tokenizer.to_str())
    except Exception as error:  # Each class fails in its own way.
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"it has no tokenizer.json, and transformers cannot make one with the same ids ({cause})"
        ) from None
    engine = TokenizerJson(json.dumps(document).encode())
    if len(engine.tokens) <= len(engine.added) + 1:
        raise ValueError("transformers finds no vocabulary in it")
    config = with_plain_tokens(stock.special_tokens_map) | {key: getattr(stock, key) for key in _COPIED}
    side = stock.init_kwargs.get("padding_side") or default_side(engine.stated_framing())
    return engine, Settings.from_config(engine, config | {"padding_side": side})
