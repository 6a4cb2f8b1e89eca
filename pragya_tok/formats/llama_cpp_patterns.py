"""llama.cpp cannot be given a pattern. It has a fixed set of pre-tokenizers, and a GGUF file names one of them."""

from collections.abc import Sequence
from typing import NamedTuple

from pragya_tok.formats.patterns import PATTERNS
from pragya_tok.kernel.cutting.automaton import Automaton, compile_pattern
from pragya_tok.kernel.cutting.comparing import text_cut_differently
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kinds.ranks import RUST
from pragya_tok.kinds.tokenizer_json.editing import TEKKEN_PATTERN


class PreTokenizer(NamedTuple):
    name: str
    patterns: tuple[str, ...]  # Each cuts the pieces of the one before it further.
    takes_whole_pieces: bool = False  # Whether a piece that is a token is that token, whatever the merges make of it.
    difference: str | None = None  # How llama.cpp departs from `patterns`, if it does.


_ASCII_CASE = "it cuts a word before a capital letter only if that is an ASCII one"
_DEEPSEEK = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
# Those that scripts/test --consumers tries against the real program.
PRE_TOKENIZERS = (
    PreTokenizer("qwen35", (PATTERNS["qwen35"],)),
    PreTokenizer("llama-bpe", (PATTERNS["llama3"],), takes_whole_pieces=True),
    PreTokenizer("dbrx", (PATTERNS["llama3"],)),
    PreTokenizer("qwen2", (PATTERNS["qwen"],)),
    PreTokenizer("gpt-2", (PATTERNS["gpt2"],)),
    PreTokenizer("smollm", (r"\p{N}", PATTERNS["gpt2"])),
    PreTokenizer("deepseek-v3", _DEEPSEEK, False, "it does not count ~ as a symbol"),
    PreTokenizer(
        "llama-bpe", (PATTERNS["cl100k"],), True, "it cuts the whitespace that ends a text after a line break"
    ),
    PreTokenizer("gpt-4o", (PATTERNS["o200k"],), False, _ASCII_CASE),
    PreTokenizer("tekken", (TEKKEN_PATTERN,), True, _ASCII_CASE),
)
NO_MATCH = "none of llama.cpp's pre-tokenizers cuts text as its pattern does"


def pre_tokenizers_for(cuts: Sequence[Automaton], takes_whole_pieces: bool) -> list[PreTokenizer]:
    """Those that were made to cut as these automata do, one after another. The best comes first."""
    found: list[PreTokenizer] = []
    for known in PRE_TOKENIZERS:
        is_worth_trying = len(known.patterns) == len(cuts) and (not found or known.patterns == found[0].patterns)
        theirs = (compile_pattern(pattern, RUST) for pattern in known.patterns)
        if is_worth_trying and all(text_cut_differently(*pair) is None for pair in zip(cuts, theirs, strict=True)):
            found.append(known)
    return sorted(found, key=lambda known: known.takes_whole_pieces != takes_whole_pieces)


def why_not_in_llama_cpp(pattern: str) -> str | None:
    """For a pattern as tiktoken reads it."""
    found = [known for known in PRE_TOKENIZERS if known.patterns == (pattern,)]
    try:
        found = found or pre_tokenizers_for([compile_pattern(pattern, RUST)], True)
    except UnsupportedError:
        return NO_MATCH
    return found[0].difference if found else NO_MATCH
