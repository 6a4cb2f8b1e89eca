"""The files of a tokenizer folder."""

import re

FORMAT = 2
READABLE_FORMATS = (1, 2)

CONFIG = "tokenizer_config.json"
EXPORT = "tokenizer.json"
META = "tokenizer.json.meta.json"
MANIFEST = "pragya_manifest.json"
TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
ENTRY_PREFIX, BUNDLE_PREFIX = "tokenization_pragya", "pragya_tokenizer"
CLASS_NAME = "PragyaTokenizer"
MODEL_CONFIG = "config.json"

# The key in CONFIG that holds the settings for which transformers has no name.
OWN_KEY = "pragya"

_NAMED_TEMPLATE = re.compile(rf"{TEMPLATE_FOLDER}/([\w-][\w.-]*)\.jinja")


def template_key(name: str) -> str | None:
    """The name of the chat template that this file holds, if it holds one."""
    found = _NAMED_TEMPLATE.fullmatch(name)
    return "default" if name == TEMPLATE else found and found[1]


def is_entry(name: str) -> bool:
    return name.startswith(ENTRY_PREFIX) and name.endswith(".py")


def is_plain_name(name: object) -> bool:
    """Whether the name can only mean a file directly inside its folder, on any system."""
    return isinstance(name, str) and bool(re.fullmatch(r"[^/\\:\0]+", name)) and name.strip(". ") != ""
