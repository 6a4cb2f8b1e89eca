"""Respell a pattern so that another regex engine finds the same pieces."""

import numpy as np

from pragya_tok.kernel.cutting.charsets import Prober, runs
from pragya_tok.kernel.cutting.syntax import END, Chain, Chars, Choice, Node, Peek, Repeat, parse
from pragya_tok.runtime.ragged import Array


def translate(pattern: str, source: Prober, target: Prober) -> str:
    """The pattern itself where both engines read it alike. Raises `UnsupportedError`."""
    tree = parse(pattern, source.dialect)
    speller = _Speller(source, target)
    respelled = speller.spell(tree)
    try:
        if not speller.has_changed_a_set and parse(pattern, target.dialect) == tree:
            return pattern
    except ValueError:
        pass
    return respelled


def character_class(members: Array) -> str:
    """The inside of a bracketed class that holds just these code points, in either engine."""
    return "".join(rf"\x{{{first:X}}}" + (rf"-\x{{{last:X}}}" if last > first else "") for first, last in runs(members))


class _Speller:
    def __init__(self, source: Prober, target: Prober) -> None:
        self._source, self._target, self.has_changed_a_set = source, target, False

    def spell(self, node: Node) -> str:
        match node:
            case Chars():
                return self._set(node)
            case Peek(chars, wanted):
                return r"\z" if node == END else f"(?{'=' if wanted else '!'}{self._set(chars)})"
            case Choice(options):
                return "|".join(map(self.spell, options))
            case Chain(parts):
                return "".join(f"(?:{self.spell(p)})" if isinstance(p, Choice) else self.spell(p) for p in parts)
            case Repeat():
                return self._repeat(node)

    def _repeat(self, node: Repeat) -> str:
        body = self.spell(node.body) if isinstance(node.body, Chars) else f"(?:{self.spell(node.body)})"
        if sign := {(0, 1): "?", (0, None): "*", (1, None): "+"}.get((node.least, node.most)):
            return body + sign + node.manner
        counted = f"{body}{{{node.least},{node.most or ''}}}"
        if node.least == node.most:
            return counted
        return f"(?>{counted})" if node.manner == "+" else counted + node.manner

    def _set(self, chars: Chars) -> str:
        wanted = self._source.members(chars)
        # A set that ignores case is always written out, since neighbouring ones could fold together.
        if not chars.source.startswith("(?i:") and self._target_reads(chars, wanted):
            return chars.source
        self.has_changed_a_set |= not self._target_reads(chars, wanted)
        return f"[{character_class(wanted)}]" if wanted.any() else r"[^\s\S]"

    def _target_reads(self, chars: Chars, wanted: Array) -> bool:
        try:
            return np.array_equal(self._target.members(chars), wanted)
        except ValueError:
            return False
