"""Other forms of a rank file: `.tiktoken` lines, Mistral's `tekken.json` and a `tiktoken.Encoding`."""

import ast
import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import tiktoken

from pragya_tok.formats.patterns import PATTERNS, resolve_pattern
from pragya_tok.formats.search import Loaded
from pragya_tok.formats.stock_config import with_side_files
from pragya_tok.kinds.config_tokens import listed_tokens, named_tokens
from pragya_tok.kinds.ranks import Ranks, rank_file, special_tokens
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.folder.config import read_config
from pragya_tok.runtime.folder.location import Folder
from pragya_tok.runtime.folder.names import CONFIG, EXPORT, OWN_KEY
from pragya_tok.runtime.settings import USUAL_NAMES, Settings
from pragya_tok.runtime.validation import MAX_ID, Json, has_keys, json_field, parse_json

_RANK_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*[A-Za-z0-9+/]+=*[ \t]+[0-9]+\s")
_STOCK_NAMES = ("tiktoken.model", "tokenizer.model", "tekken.json")
# Files before Tekken's version 7 do not list their special tokens. These come first, in id order.
_TEKKEN_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def is_tiktoken(data: bytes) -> bool:
    return bool(_RANK_LINE.match(data))


def is_tekken(data: bytes) -> bool:
    return b'"token_bytes"' in data and has_keys(data, "config", "vocab")


def from_tiktoken(folder: Folder, name: str, data: bytes, pattern: str | None, specials: Mapping[str, int]) -> Loaded:
    """The folder's config, as Kimi's has one, gives further tokens, the roles and the template."""
    config = _config_beside(folder, name)
    pattern = pattern or (_pattern_in_code(folder) if config else None)
    if pattern is None:
        names = ", ".join(PATTERNS)
        raise ValueError(f"it holds ranks but no pattern. Convert it with --pattern: a regex, or one of {names}")
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        if line.strip():
            try:
                spelled, rank = line.split()
                # Whisper's file ends with an empty token.
                token, id = base64.b64decode(b"" if spelled == "=" else spelled, validate=True), int(rank)
            except ValueError:
                raise ValueError(f"line {number} is not a base64 token and its rank") from None
            if ranks.setdefault(token, id) != id:
                raise ValueError(f"line {number} repeats a token")
    special = named_tokens(config)
    added = [token._replace(special=token.special or token.content in special) for token in listed_tokens(config)]
    return _loaded(Path(name).stem, resolve_pattern(pattern), ranks, [*added, *special_tokens(specials)], config)


def from_tekken(folder: Folder, name: str, data: bytes) -> Loaded:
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
    beside = {"split_special_tokens": False} | _config_beside(folder, name)
    return _loaded("tekken", json_field(config, "pattern", str), ranks, special_tokens(specials), beside)


def from_encoding(encoding: tiktoken.Encoding) -> Loaded:
    # tiktoken's own documentation reads these attributes to extend an encoding.
    specials = special_tokens(encoding._special_tokens)
    return _loaded(encoding.name, encoding._pat_str, encoding._mergeable_ranks, specials, {})


def _config_beside(folder: Folder, name: str) -> Json:
    """Another tool's config describes a rank file that has a name which transformers looks for, or has no rival."""
    config = read_config(folder) if CONFIG in folder.names else {}
    has_rival = EXPORT in folder.names or any(other.endswith(".tiktoken") for other in folder.names if other != name)
    if not config or OWN_KEY in config or (has_rival and name not in _STOCK_NAMES):
        return {}
    return {
        "padding_side": "right",
        "split_special_tokens": False,
        "add_bos_token": False,
        **with_side_files(folder, config),
    }


def _pattern_in_code(folder: Folder) -> str | None:
    """The literal that the folder's own tokenizer code assigns to `pat_str`. The code is parsed, and never run."""
    found = set()
    for name in (name for name in folder.names if name.startswith("tokenization_") and name.endswith(".py")):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError):
            for node in ast.walk(ast.parse(folder.read(name))):
                match node:
                    case ast.Assign([ast.Name("pat_str" | "PAT_STR")], ast.Constant(str(pattern))):
                        found.add(pattern)
                    case ast.Assign(
                        [ast.Name("pat_str" | "PAT_STR")], ast.Call(ast.Attribute(ast.Constant("|"), "join"), [parts])
                    ):
                        found.add("|".join(ast.literal_eval(parts)))
    return found.pop() if len(found) == 1 else None


def _loaded(name: str, pattern: str, ranks: Mapping[bytes, int], added: list[AddedToken], config: Json) -> Loaded:
    engine = Ranks(rank_file(name, pattern, ranks, added))
    roles = {f"{role}_token": t for role, names in USUAL_NAMES.items() for t in names[::-1] if t in engine.specials}
    return engine, Settings.from_config(engine, {"model_max_length": None, **roles, **config})
