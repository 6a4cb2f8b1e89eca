"""Pre-tokenizer patterns that can be given by name."""

from pragya_tok.kinds.tokenizer_json.recipe import GPT2_PATTERN

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s+(?!\S)|\s+"

DEFAULT_PATTERN = "qwen35"
PATTERNS = {
    # In these two, combining marks count as letters, so Hindi and Thai words stay whole.
    "qwen35": rf"{_CONTRACTIONS}|{_LEAD}?[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*"
    rf"|\s*[\r\n]+|{_SPACES}",
    "pragya": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,2}"
    rf"| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|\s*[\r\n]|{_SPACES}",
    "gpt2": GPT2_PATTERN,
    "cl100k": rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}?+\p{{L}}++|\p{{N}}{{1,3}}+| ?[^\s\p{{L}}\p{{N}}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": rf"{_LEAD}?{_UPPER}*{_LOWER}+{_CONTRACTIONS}?|{_LEAD}?{_UPPER}+{_LOWER}*{_CONTRACTIONS}?|\p{{N}}{{1,3}}"
    rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|{_SPACES}",
    "llama3": rf"{_CONTRACTIONS}|{_LEAD}?\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|{_SPACES}",
    "qwen": rf"{_CONTRACTIONS}|{_LEAD}?\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|{_SPACES}",
}
_OTHER_NAMES = {"r50k": "gpt2", "p50k": "gpt2", "qwen2": "qwen", "qwen3": "qwen"}


def resolve_pattern(pattern: str) -> str:
    """A bare word is a name. As a regex it would match only itself, and every other character would be dropped."""
    name = pattern.lower().removesuffix("_base").replace("-", "").replace("_", "").replace(".", "")
    if not name.isalnum():
        return pattern
    if (name := _OTHER_NAMES.get(name, name)) not in PATTERNS:
        raise ValueError(f"{pattern!r} is not a known pattern. Give a regex, or one of: {', '.join(PATTERNS)}.")
    return PATTERNS[name]
