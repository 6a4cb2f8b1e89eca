"""Other forms of a rank file: `.tiktoken` lines, Mistral's `tekken.json` and a `tiktoken.Encoding`."""

import base64
import re
from collections.abc import Mapping

import tiktoken

from pragya_tok.formats.patterns import PATTERNS, resolve_pattern
from pragya_tok.formats.search import Loaded
from pragya_tok.kinds.ranks import Ranks, rank_file
from pragya_tok.runtime.settings import USUAL_NAMES, Settings
from pragya_tok.runtime.validation import MAX_ID, Json, has_keys, json_field, parse_json

_RANK_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*[A-Za-z0-9+/]+=*[ \t]+[0-9]+\s")
# Files before Tekken's version 7 do not list their special tokens. These come first, in id order.
_TEKKEN_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def is_tiktoken(data: bytes) -> bool:
    return bool(_RANK_LINE.match(data))


def is_tekken(data: bytes) -> bool:
    return b'"token_bytes"' in data and has_keys(data, "config", "vocab")


def from_tiktoken(name: str, data: bytes, pattern: str | None, specials: Mapping[str, int]) -> Loaded:
    if pattern is None:
        names = ", ".join(PATTERNS)
        raise ValueError(f"it holds ranks but no pattern. Convert it with --pattern: a regex, or one of {names}")
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        if line.strip():
            try:
                spelled, rank = line.split()
                token, id = base64.b64decode(spelled, validate=True), int(rank)
            except ValueError:
                raise ValueError(f"line {number} is not a base64 token and its rank") from None
            if ranks.setdefault(token, id) != id:
                raise ValueError(f"line {number} repeats a token")
    return _loaded(name, resolve_pattern(pattern), ranks, specials, {})


def from_tekken(data: bytes) -> Loaded:
    """The special tokens take the first ids, and the ranks follow."""
    document = parse_json(data)
    config = json_field(document, "config", dict)
    size, shift = json_field(config, "default_vocab_size", int), json_field(config, "default_num_special_tokens", int)
    if not 0 <= shift < size <= MAX_ID:
        raise ValueError(f"its sizes, {size:,} with {shift:,} special, are impossible or above the limit of {MAX_ID:,}")
    try:
        entries = json_field(document, "vocab", list)[: size - shift]
        ranks = {base64.b64decode(entry["token_bytes"], validate=True): entry["rank"] + shift for entry in entries}
        listed = {entry["rank"]: entry["token_str"] for entry in document.get("special_tokens") or []}
        named = listed or dict(enumerate(_TEKKEN_SPECIALS.split()))
        specials = {named.get(id, f"<SPECIAL_{id}>"): id for id in range(shift)}
    except (KeyError, TypeError) as error:
        raise ValueError(f"an entry of its vocabulary is damaged ({error})") from None
    return _loaded("tekken", json_field(config, "pattern", str), ranks, specials, {"split_special_tokens": False})


def from_encoding(encoding: tiktoken.Encoding) -> Loaded:
    # tiktoken's own documentation reads these attributes to extend an encoding.
    return _loaded(encoding.name, encoding._pat_str, encoding._mergeable_ranks, encoding._special_tokens, {})


def _loaded(name: str, pattern: str, ranks: Mapping[bytes, int], specials: Mapping[str, int], config: Json) -> Loaded:
    engine = Ranks(rank_file(name, pattern, ranks, specials))
    roles = {
        f"{role}_token": token for role, names in USUAL_NAMES.items() for token in names[::-1] if token in specials
    }
    return engine, Settings.from_config(engine, {"model_max_length": None, **roles, **config})
