"""Tell whether a `tokenizer.json` is byte-level BPE that the kernel can run, and describe it to the kernel."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from tokenizers import pre_tokenizers

from pragya_tok.kernel.bpe.vocabulary import NO_SPLIT, Merges
from pragya_tok.kernel.cutting.automaton import Automaton, compile_pattern
from pragya_tok.kernel.cutting.charsets import CODE_POINTS, sample_characters
from pragya_tok.kernel.cutting.syntax import UnsupportedPatternError
from pragya_tok.kernel.cutting.translation import character_class
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.tokenizer_json.editing import is_own_text, merge_pairs
from pragya_tok.runtime.byte_alphabet import from_printable, printable
from pragya_tok.runtime.post_processor import steps_of
from pragya_tok.runtime.unicode import code_points
from pragya_tok.runtime.validation import Json

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
DROPPED = -1


@dataclass(frozen=True)
class ByteLevelSplit:
    """A pre-tokenizer as one pattern."""

    pattern: str
    adds_prefix_space: bool = False
    drops_gaps: bool = False

    def automaton(self) -> Automaton:
        automaton = compile_pattern(self.pattern, ONIGURUMA)
        if not (self.drops_gaps or automaton.covers_all_text):
            raise UnsupportedPatternError("text between its matches makes pieces too")
        return automaton


def byte_level_split(document: Json) -> ByteLevelSplit | None:
    model = document["model"]
    if "merges" not in model or any(map(model.get, ("dropout", "continuing_subword_prefix", "end_of_word_suffix"))):
        return None
    match [{"use_regex": True, **step} for step in steps_of(document.get("pre_tokenizer"))]:
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": prefix}]:
            return ByteLevelSplit(GPT2_PATTERN, adds_prefix_space=prefix)
        case [
            {"type": "Digits", "individual_digits": True},
            {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False},
        ]:
            return ByteLevelSplit(_digits_then_gpt2())
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ] if behavior == "Isolated" or (behavior == "Removed" and invert):
            return ByteLevelSplit(pattern, drops_gaps=behavior == "Removed")
    return None


@cache
def _digits_then_gpt2() -> str:
    """Each digit is a piece, and to the text before it looks like the end. `Digits` has its own Unicode version."""
    runs = pre_tokenizers.Digits(individual_digits=False).pre_tokenize_str(sample_characters())
    members = np.zeros(CODE_POINTS, bool)
    members[code_points("".join(run for run, _ in runs[1::2]))] = True
    digit = character_class(members)
    others = rf"| ?[\p{{L}}&&[^{digit}]]+| ?[\p{{N}}&&[^{digit}]]+| ?[^\s\p{{L}}\p{{N}}{digit}]+"
    return rf"'s|'t|'re|'ve|'m|'ll|'d|[{digit}]{others}|\s+(?![^\s{digit}])|\s+"


def kernel_merges(model: Json, added: frozenset[str]) -> Merges | None:
    """Added tokens are left out: where they count, they have been cut from the text already."""
    vocab, unknown, pairs = model["vocab"], model.get("unk_token"), merge_pairs(model)
    byte_ids = [vocab.get(printable(bytes([byte])), DROPPED) for byte in range(256)]
    if DROPPED in byte_ids and (unknown or model.get("byte_fallback")):
        is_merged = any(unknown in pair for pair in pairs)
        if model.get("byte_fallback") or model.get("fuse_unk") or unknown not in vocab or is_merged:
            return None
        byte_ids = [vocab[unknown] if id == DROPPED else id for id in byte_ids]
    made = [(left + right, len(left)) for left, right in pairs]
    if model.get("ignore_merges"):
        merged = {token for token, _ in made}
        made += [(token, NO_SPLIT) for token in vocab if len(token) > 1 and token not in merged]
    barred = set(filter(is_own_text, added))
    rows = [(data, vocab[token], at) for token, at in made if token not in barred and (data := from_printable(token))]
    tokens, ids, splits = zip(*rows, strict=True) if rows else ((), (), ())
    return Merges(byte_ids, tokens, ids, splits, whole_pieces=bool(model.get("ignore_merges")))
