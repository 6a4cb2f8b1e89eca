"""A pattern that cuts a script's words apart: what that costs, and another in its place."""

import re
from collections.abc import Iterable
from itertools import islice

import regex

from pragya_tok.formats.patterns import resolve_pattern
from pragya_tok.kinds.editable import Editable
from pragya_tok.kinds.probes import PROBES

KEEP_MARKS = "keep-marks"
_CLASS_OR_ESCAPE = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\p\{L\}|\\.")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_SAMPLED_WORDS, _NOTABLE_SHARE = 5_000, 0.05


def with_pattern(engine: Editable, given: str) -> Editable:
    """`given` is a regex, the name of one, or KEEP_MARKS."""
    if engine.word_pattern is None:
        raise ValueError("Cannot change the pattern: only byte-level BPE that adds no space before a text has one.")
    changed = engine.with_pattern(
        _keeping_marks(engine.word_pattern) if given == KEEP_MARKS else resolve_pattern(given)
    )
    for probe in PROBES:
        if len("".join(changed.spelled(probe))) < len("".join(engine.spelled(probe))):
            raise ValueError(r"The pattern does not match every character, so text would be lost. End it with |[\s\S].")
    return changed


def _keeping_marks(pattern: str) -> str:
    r"""Combining marks count wherever letters do: ` ?\p{L}+` becomes ` ?[\p{L}\p{M}]+`."""

    def widened(found: re.Match[str]) -> str:
        wider = found[0] if r"\p{M}" in found[0] else found[0].replace(r"\p{L}", r"\p{L}\p{M}")
        return f"[{wider}]" if found[0] == r"\p{L}" else wider

    return _CLASS_OR_ESCAPE.sub(widened, pattern)


def cost_of_cuts(engine: Editable, texts: Iterable[str]) -> str | None:
    """What the pattern does to words with combining marks, such as Hindi's vowel signs, if that matters here."""
    words = list(islice((word for text in texts for word in _WORD.findall(text)), _SAMPLED_WORDS))
    if engine.word_pattern is None or not (marked := [word for word in words if not word.isalpha()]):
        return None
    counts = [count for count in (len(engine.spelled(word)) for word in marked) if count > 1]
    if len(counts) <= _NOTABLE_SHARE * len(words):
        return None
    return (
        f"The pattern cuts {len(counts) / len(words):.0%} of these words apart at their vowel signs or other marks. No "
        f"token can cross such a cut, so they will always take at least {sum(counts) / len(counts):.1f} tokens on "
        f"average. --pattern {KEEP_MARKS} keeps them whole, and reports how much old text that changes."
    )
