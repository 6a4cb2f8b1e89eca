"""Gather a folder's settings, which other tools spread over several files, into one config."""

from typing import Any

from pragya_tok.folder.location import Folder
from pragya_tok.folder.names import CONFIG, FORMAT, MODEL_CONFIG, NAMED_TEMPLATE, OWN_KEY, TEMPLATE

# What stock tokenizer classes assume without writing it down, by class name or model type.
_END_OF_TEXT = dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>")
_WITH_TYPE_IDS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_CLASS_DEFAULTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["gpt2", "gptneo", "gptneox", "gptj", "codegen"], _END_OF_TEXT),
    **dict.fromkeys(["bert", "albert", "electra", "mobilebert", "deberta", "debertav2", "xlnet"], _WITH_TYPE_IDS),
}


def read_config(folder: Folder) -> dict[str, Any]:
    config = folder.read_json(CONFIG)
    if (own := config.get(OWN_KEY)) is None:
        config.pop(OWN_KEY, None)
    if isinstance(own, dict) and own.get("format") != FORMAT:
        raise ValueError(
            f"Cannot load {folder.label}: it has format {own.get('format')!r}, and this release reads format {FORMAT}. "
            "Upgrade pragya-tok."
        )
    if own is None:
        if "added_tokens_decoder" not in config:
            config |= folder.read_json("special_tokens_map.json")
        config = {"model_max_length": config["max_len"]} | config if "max_len" in config else config
    templates = {match[1]: name for name in folder.names if (match := NAMED_TEMPLATE.fullmatch(name))}
    templates |= {"default": TEMPLATE} if TEMPLATE in folder.names else {}
    if templates:
        config["chat_template"] = {key: folder.path(name).read_text("utf-8-sig") for key, name in templates.items()}
    return with_plain_tokens(config)


def stock_class(folder: Folder, config: dict[str, Any]) -> str:
    """The family of stock tokenizer that transformers would pick for another tool's folder, such as `gpt2`."""
    name = str(config.get("tokenizer_class") or folder.read_json(MODEL_CONFIG).get("model_type") or "")
    return name.removesuffix("Fast").removesuffix("Tokenizer").lower().replace("_", "").replace("-", "")


def class_defaults(family: str, specials: frozenset[str]) -> dict[str, Any]:
    defaults = _CLASS_DEFAULTS.get(family, {})
    return {key: value for key, value in defaults.items() if not key.endswith("_token") or value in specials}


def with_plain_tokens(config: dict[str, Any]) -> dict[str, Any]:
    """Reduce the several ways in which transformers names a special token to one."""

    def plain(token: Any) -> Any:
        return token.get("content") if isinstance(token, dict) else getattr(token, "content", token)

    config = dict(config)
    for key in ("extra_special_tokens", "model_specific_special_tokens"):
        extra = config.pop(key, None) or {}
        config |= extra if isinstance(extra, dict) else {"additional_special_tokens": extra}
    if isinstance(extra := config.get("additional_special_tokens"), list | tuple):
        config["additional_special_tokens"] = list(map(plain, extra))
    return {key: plain(value) if key.endswith("_token") else value for key, value in config.items()}
