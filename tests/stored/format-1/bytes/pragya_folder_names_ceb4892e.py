"""The files of a tokenizer folder."""

import re

FORMAT = 1

CONFIG = "tokenizer_config.json"
EXPORT = "tokenizer.json"
MANIFEST = "pragya_manifest.json"
TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
META_SUFFIX = ".meta.json"
ENTRY = "tokenization_pragya.py"
MODEL_CONFIG = "config.json"
VOCABULARIES = ("pragya.tokenizer.json", "word_bpe.json", "tokenizer.model")

# The key in CONFIG under which stands what transformers has no name for.
OWN_KEY = "pragya"

SHIPPED_MODULE = re.compile(r"pragya_\w+_([0-9a-f]{8})\.py")
NAMED_TEMPLATE = re.compile(rf"{TEMPLATE_FOLDER}/([\w-][\w.-]*)\.jinja")


def is_plain_name(name: object) -> bool:
    """Whether the name can only mean a file directly inside its folder, on any system."""
    return isinstance(name, str) and bool(re.fullmatch(r"[^/\\:\0]+", name)) and name.strip(". ") != ""


def would_shadow(name: str) -> bool:
    """Whether a file left by an earlier tokenizer would be loaded beside, or in place of, a new one's."""
    fixed = (EXPORT, EXPORT + META_SUFFIX, TEMPLATE, ENTRY)
    return name in fixed or bool(SHIPPED_MODULE.fullmatch(name) or NAMED_TEMPLATE.fullmatch(name))
