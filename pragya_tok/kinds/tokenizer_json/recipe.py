"""Describe a `tokenizer.json` to the kernel. A step that cannot be described raises `UnsupportedError`."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np
import tokenizers
from tokenizers import pre_tokenizers

from pragya_tok.kernel import tables
from pragya_tok.kernel.cutting.automaton import compile_pattern
from pragya_tok.kernel.cutting.charsets import CODE_POINTS, sample_characters
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.cutting.translation import character_class
from pragya_tok.kernel.recipe import (
    Collapse,
    Context,
    FindTokens,
    Normalize,
    Prepend,
    Recipe,
    Replace,
    Split,
    Strip,
    TextStep,
)
from pragya_tok.kinds.oniguruma import ONIGURUMA
from pragya_tok.kinds.tokenizer_json.models import model_recipe
from pragya_tok.runtime.added_tokens import AddedToken
from pragya_tok.runtime.post_processor import offset_trimming, steps_of
from pragya_tok.runtime.tokenizers_versions import IS_COMPILED
from pragya_tok.runtime.unicode import code_points, without
from pragya_tok.runtime.validation import Json

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_CONTEXTS = {
    **dict.fromkeys(["Lowercase", "StripAccents", "Nmt"], Context.NONE),
    **dict.fromkeys(["NFD", "NFKD", "BertNormalizer"], Context.ORDER),
    **dict.fromkeys(["NFC", "NFKC"], Context.COMPOSITION),
}


def recipe_of(library: tokenizers.Tokenizer, added: Mapping[str, AddedToken]) -> Recipe:
    if IS_COMPILED:
        raise UnsupportedError("tokenizers 1.0 cannot be asked what its steps do")
    # As the library has read it: with every default filled in, and its own rounding of the scores.
    document = json.loads(library.to_str())
    normalizing = [each for step in steps_of(document["normalizer"]) for each in _normalizing(step)]
    raw = {name: token for name, token in added.items() if not token.normalized}
    spelled = library.normalizer.normalize_str if normalizing else str
    normalized = {spelled(name): token for name, token in added.items() if token.normalized}
    if len(raw) + len(normalized) < len(added):
        raise UnsupportedError("two of its added tokens are the same once normalised")
    steps: list[TextStep] = [FindTokens(raw), *normalizing, FindTokens(normalized)]
    cutting = steps_of(document["pre_tokenizer"])
    for step in cutting:
        steps += _pre_tokenizing(step, steps)
    kinds = [step["type"] for step in cutting]
    if "ByteLevel" in kinds and not _reads_bytes_alike(cutting[kinds.index("ByteLevel") + 1 :]):
        raise UnsupportedError("it cuts its text further after turning it into bytes")
    trimming = offset_trimming(document)
    if trimming and "ByteLevel" not in kinds:
        raise UnsupportedError("it trims the offsets of tokens that are not bytes")
    trims = tables.TRIMS | tables.KEEPS_FIRST_SPACE * trimming["add_prefix_space"] if trimming else 0
    return Recipe(steps, model_recipe(document["model"], frozenset(added), "ByteLevel" in kinds), trims)


def _reads_bytes_alike(later_steps: list[Json]) -> bool:
    """After `ByteLevel`, a step sees each byte as a character. Only ASCII digits are the same either way."""
    return all(
        step["type"] == "Split" and re.fullmatch(r"(\[0-9\](\{[\d,]+\}|\+)?)+", step["pattern"].get("Regex", ""))
        for step in later_steps
    )


def _normalizing(step: Json) -> Iterator[TextStep]:
    match step:
        case {"type": "BertNormalizer", "strip_accents": False} | {
            "type": "BertNormalizer",
            "strip_accents": None,
            "lowercase": False,
        }:
            yield Normalize(_normalizer(step))
        case {"type": kind} if kind in _CONTEXTS:
            yield Normalize(_normalizer(step), _CONTEXTS[kind])
        case {"type": "Precompiled", "precompiled_charsmap": charsmap}:
            yield Normalize(_normalizer(step), Context.GRAPHEMES, base64.b64decode(charsmap))
        case {"type": "Replace", "pattern": {"String": character}, "content": text} if len(character) == 1:
            yield Replace(character, text)
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": text}:
            yield Collapse(text)
        case {"type": "Strip", "strip_left": left, "strip_right": right}:
            yield Strip(left, right)
        case {"type": "Prepend", "prepend": text}:
            yield Prepend(text, tables.STARTS)
        case _:
            raise UnsupportedError(f"its normalizer has a {step['type']} step that looks at several characters")


def _normalizer(step: Json) -> Callable[[str], str]:
    document = {"version": "1.0", "normalizer": step, "model": {"type": "WordLevel", "vocab": {}, "unk_token": ""}}
    return tokenizers.Tokenizer.from_str(json.dumps(document)).normalizer.normalize_str


def _pre_tokenizing(step: Json, earlier: list[TextStep]) -> list[TextStep]:
    # After a split, every piece gets a prefix.
    needs = 0 if any(isinstance(each, Split) for each in earlier) else tables.STARTS
    match step:
        case {"type": "ByteLevel"}:
            prefix = [Prepend(" ", needs, unless_present=True)] if step["add_prefix_space"] else []
            return [*prefix, *([_split(GPT2_PATTERN)] if step["use_regex"] else [])]
        case {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme}:
            if scheme == "first":
                needs = tables.FIRST
                if not all(isinstance(each, FindTokens | Replace) and getattr(each, "text", 1) for each in earlier):
                    raise UnsupportedError("it prefixes only the first word, and other steps may move that")
            prefix = [] if scheme == "never" else [Prepend(mark, needs, unless_present=True)]
            words = [_split(f"{_literal(mark)}[^{_literal(mark)}]*")] if step["split"] else []
            return [Replace(" ", mark), *prefix, *words]
        case {"type": "WhitespaceSplit"}:
            return [_split(f"[^{_members('whitespace')}]+", keeps_gaps=False)]
        case {"type": "Whitespace"}:
            return [*_pre_tokenizing({"type": "WhitespaceSplit"}, earlier), _split(f"[{_members('word')}]+")]
        case {"type": "BertPreTokenizer"}:
            mark, space = _members("punctuation"), _members("whitespace")
            return [_split(f"[{mark}]|[^{mark}{space}]+", keeps_gaps=False)]
        case {"type": "Digits"}:
            return [_split(f"[{_members('digit')}]" + ("" if step["individual_digits"] else "+"))]
        case {"type": "Punctuation", "behavior": "Isolated" | "Contiguous" as behavior}:
            return [_split(f"[{_members('punctuation')}]" + "+" * (behavior == "Contiguous"))]
        case {"type": "Split", "pattern": {"String": " "}, "invert": False} if _has_no_spaces(earlier):
            return []
        case {"type": "Split", "pattern": pattern, "behavior": "Isolated" | "Removed" as behavior, "invert": inverts}:
            regex = pattern.get("Regex") or "".join(map(_literal, pattern.get("String", "")))
            is_isolated = behavior == "Isolated"
            return [_split(regex, keeps_matches=is_isolated or inverts, keeps_gaps=is_isolated or not inverts)]
    raise UnsupportedError(f"its pre-tokenizer has a {' '.join([step['type'], step.get('behavior', '')]).strip()} step")


def _has_no_spaces(earlier: list[TextStep]) -> bool:
    last = next((step for step in reversed(earlier) if not isinstance(step, FindTokens)), None)
    return isinstance(last, Replace) and last.character == " " and " " not in last.text


def _split(pattern: str, keeps_matches: bool = True, keeps_gaps: bool = True) -> Split:
    return Split(compile_pattern(pattern, ONIGURUMA), keeps_matches, keeps_gaps)


def _literal(character: str) -> str:
    return rf"\x{{{ord(character):X}}}"


@cache
def _members(name: str) -> str:
    """The inside of a regex class. Each pre-tokenizer has its own version of Unicode, so it is asked."""
    characters = sample_characters()
    if name == "word":
        pieces = pre_tokenizers.Whitespace().pre_tokenize_str("".join(f"a{char} " for char in characters))
        found = "".join(piece[1] for piece, _ in pieces if len(piece) == 2)
    elif name == "digit":
        found = "".join(run for run, _ in pre_tokenizers.Digits().pre_tokenize_str(characters)[1::2])
    else:
        removing = pre_tokenizers.WhitespaceSplit() if name == "whitespace" else pre_tokenizers.Punctuation("removed")
        found = without(characters, "".join(piece for piece, _ in removing.pre_tokenize_str(characters)))
    members = np.zeros(CODE_POINTS, bool)
    members[code_points(found)] = True
    return character_class(members)
