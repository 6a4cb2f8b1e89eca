"""Tokens as lines of `"text"=id`. No columns have to line up, which terminals cannot promise in every script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from pragya_tok.cli.showing.escapes import escaped
from pragya_tok.cli.showing.tokens import Group, Mark, Piece, Splitting, runs_of
from pragya_tok.cli.terminal import visible, width_of

# Pale backgrounds from the 256-colour palette, under black text.
_BACKGROUNDS = (153, 157, 223, 183, 229)
_STYLES = {Mark.CONTROL: "97;48;5;240", Mark.UNKNOWN: "97;48;5;160"}
_LEARNED, _NOT_LEARNED = "learn │ ", "      │ "
_COLOUR = re.compile("\x1b[^m]*m")


def lines_for(splittings: list[Splitting], width: int, coloured: bool) -> Iterator[str]:
    for splitting in splittings:
        yield f"{visible(splitting.name)}: {splitting.counts}"
        places, runs = count(), runs_of(splitting.groups)
        has_margin = any(is_learned for is_learned, _ in runs)
        for is_learned, groups in runs:
            cells = ((_cell(group, next(places), coloured), group.source.endswith("\n")) for group in groups)
            margin = (_LEARNED if is_learned else _NOT_LEARNED) if has_margin else "  "
            yield from _wrapped(cells, margin, margin, width)
        if splitting.pieces:
            yield from _explanation(splitting.pieces, width)
    groups = [group for splitting in splittings for group in splitting.groups]
    examples = {mark.value: [each for each in groups if each.mark == mark] for mark in Mark if mark.value}
    examples["tokens that share a character"] = [each for each in groups if len(each.ids) > 1]
    if key := {meaning: _cell(found[0], 0, coloured) for meaning, found in examples.items() if found}:
        yield "Key:"
    for meaning, example in key.items():
        yield from _wrapped(((word, False) for word in (f"{example} ", *meaning.split())), "  ", "    ", width)


def _quoted(text: str) -> str:
    """A left-to-right mark keeps a terminal from drawing what follows into a run of Arabic or Hebrew."""
    runs_leftwards = any(unicodedata.bidirectional(char) in ("R", "AL", "AN") for char in text)
    return f'"{escaped(text)}"' + "\u200e" * runs_leftwards


def _cell(group: Group, place: int, coloured: bool) -> str:
    if group.mark == Mark.DROPPED:
        return f"{_quoted(group.source)}→nothing"
    token = escaped(group.spelling) if group.mark in _STYLES else _quoted(group.spelling)
    source = f"{_quoted(group.source)}→" if group.mark in (Mark.UNKNOWN, Mark.CHANGED) else ""
    ids = "=" + "+".join(map(str, group.ids))
    if not coloured:
        return source + token + ids
    style = _STYLES.get(group.mark, f"30;48;5;{_BACKGROUNDS[place % len(_BACKGROUNDS)]}")
    return f"{source}\x1b[{style}m{token}\x1b[0m\x1b[2m{ids}\x1b[0m"


def _explanation(pieces: list[Piece], width: int) -> Iterator[str]:
    yield "The pieces that the text is cut into first:"
    yield from _wrapped(((_quoted(piece.text), False) for piece in pieces), "  ", "  ", width)
    explained = {piece.text: piece for piece in pieces if piece.merges or piece.remark}
    if any(piece.merges for piece in pieces):
        yield "The merges in each piece, in order. #1 was learned first:"
    for piece in explained.values():
        steps = [f"#{number}:{_quoted(left)}+{_quoted(right)}" for number, left, right in piece.merges]
        words = [f"{_quoted(piece.text)}:", *steps, *piece.remark.split()]
        yield from _wrapped(((word, False) for word in words), "  ", "      ", width)


def _wrapped(cells: Iterable[tuple[str, bool]], first_margin: str, margin: str, width: int) -> Iterator[str]:
    """Each cell comes with whether it ends its line. One is never split."""
    line: list[str] = []
    start, used = first_margin, len(first_margin)
    for cell, ends_line in cells:
        size = width_of(_COLOUR.sub("", cell))
        if line and used + size > width:
            yield start + " ".join(line)
            line, start, used = [], margin, len(margin)
        line.append(cell)
        used = width + 1 if ends_line else used + size + 1
    if line:
        yield start + " ".join(line)
