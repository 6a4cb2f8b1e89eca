"""The config of another tool's folder, as transformers reads it: with the files beside it and its class's defaults."""

import logging
from dataclasses import replace

from pragya_tok.kinds.config_tokens import ADDED_TOKENS
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.folder.config import with_plain_tokens
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, MODEL_CONFIG
from pragya_tok.runtime.framing import Framing
from pragya_tok.runtime.settings import Settings, role_id
from pragya_tok.runtime.validation import Json, naming_errors

SPECIAL_TOKENS_MAP = "special_tokens_map.json"

# By family: a class's name or a model's type, as `stock_family` gives it.
_END_OF_TEXT = dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>")
_WITH_TYPE_IDS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_LLAMAS = ("llama", "codellama", "gemma", "cohere", "mistral", "mixtral", "gemma2")
_CLASS_DEFAULTS: dict[str, Json] = {
    **dict.fromkeys(["gpt2", "gptneo", "gptneox", "gptj", "codegen"], _END_OF_TEXT),
    **dict.fromkeys(["bert", "albert", "electra", "mobilebert", "deberta", "debertav2"], _WITH_TYPE_IDS),
    **{family: {"padding_side": "left", "add_bos_token": True} for family in _LLAMAS},
    "xlnet": {"padding_side": "left", **_WITH_TYPE_IDS},
}
# In transformers 4, these classes frame a text as the config says, whatever `tokenizer.json` says.
_FRAMED_BY_CONFIG = (*_LLAMAS, "gptneox")
# These classes give a SentencePiece model's pieces the model's own ids, and do nothing else to a text.
KEEPING_MODEL_IDS = ("", "pretrained", "tokenizersbackend", "sentencepiecebackend", *_LLAMAS)


def stock_family(folder: Folder, config: Json) -> str:
    """The family of stock tokenizer that transformers would pick for the folder, such as `gpt2`."""
    name = str(config.get("tokenizer_class") or folder.read_json(MODEL_CONFIG).get("model_type") or "")
    return name.removesuffix("Fast").removesuffix("Tokenizer").lower().replace("_", "").replace("-", "")


def with_side_files(folder: Folder, config: Json) -> Json:
    """Older folders list their tokens in two more files, which count unless the config has the list itself."""
    if "added_tokens_decoder" in config:
        return config
    config = config | with_plain_tokens(folder.read_json(SPECIAL_TOKENS_MAP))
    special = [token for key, token in config.items() if key.endswith("_token")]
    special += config.get("additional_special_tokens") or []
    listed = {}
    with naming_errors(f"{folder.label}/{ADDED_TOKENS}"):
        for token, id in folder.read_json(ADDED_TOKENS).items():
            if type(id) is not int:
                raise ValueError(f"{id!r:.40} is not an id")
            listed[id] = {"content": token, "special": token in special, "normalized": token not in special}
    return config | {ADDED_TOKENS: listed}


def with_class_defaults(config: Json, family: str, engine: Engine) -> Json:
    defaults = {
        key: value
        for key, value in _CLASS_DEFAULTS.get(family, {}).items()
        if not isinstance(value, str) or not key.endswith("_token") or value in engine.specials
    }
    if "backend" in config and engine.stated_framing():  # transformers 5 wrote it, with the framing in the file.
        defaults.pop("add_bos_token", None)
    return defaults | config


def stock_settings(engine: Engine, config: Json, family: str) -> Settings:
    """Where the config and `tokenizer.json` disagree on the framing, the one that the model was trained with wins."""
    settings = Settings.from_config(engine, config)
    used = list(map(bool, settings.framing.around()))
    asked = [config.get(f"add_{role}_token", is_used) for role, is_used in zip(("bos", "eos"), used, strict=True)]
    wanted = [bool(asks) and role in settings.roles for role, asks in zip(("bos", "eos"), asked, strict=True)]
    is_stated, follows_config = engine.stated_framing() is not None, family in _FRAMED_BY_CONFIG
    if is_stated and wanted != used:
        logging.getLogger("pragya_tok").warning(
            "%s and tokenizer.json disagree on adding a bos or eos. Following %s. To choose, pass add_bos_token and "
            "add_eos_token, or --framing.",
            CONFIG,
            "the config, as transformers 4 does" if follows_config else "tokenizer.json, as transformers does",
        )
    if not follows_config or (is_stated and wanted == used):
        return settings
    bos, eos = (role_id(engine, settings.roles, r) if w else None for r, w in zip(("bos", "eos"), wanted, strict=True))
    return replace(settings, framing=Framing.of(bos, eos, repeats_bos=True))
