"""The tokens that another tool's `tokenizer_config.json` adds to a vocabulary."""

from collections.abc import Container

from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.validation import Json, check_token_strings, json_field, vocabulary_size

# A file beside the config, and the key under which its entries join the config.
ADDED_TOKENS = "added_tokens.json"
_FLAGS = AddedToken._fields[2:]


def listed_tokens(config: Json, known: Container[str] = ()) -> list[AddedToken]:
    """Those with an id, in its order. Only the config's own list overrules the flags of `known` tokens."""
    tokens = []
    entries = {id: entry for id, entry in config.get(ADDED_TOKENS, {}).items() if entry["content"] not in known}
    entries |= json_field(config, "added_tokens_decoder", dict) if config.get("added_tokens_decoder") else {}
    for id, entry in entries.items():
        check_token_strings([entry.get("content") if isinstance(entry, dict) else None])
        vocabulary_size([entry["content"]], [int(id)])
        tokens.append(AddedToken(entry["content"], int(id), *(bool(entry.get(flag)) for flag in _FLAGS)))
    return sorted(tokens, key=lambda token: token.id)


def named_tokens(config: Json) -> list[str]:
    """Those that are special by name alone, in the order in which transformers gives new ones an id."""
    usual = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
    keys = [*usual, *(key for key in config if key.endswith("_token"))]
    roles = [token for key in keys if isinstance(token := config.get(key), str) and token]
    others = json_field(config, "additional_special_tokens", list) if config.get("additional_special_tokens") else []
    check_token_strings([*roles, *others])
    return list(dict.fromkeys([*roles, *others]))
