"""Added tokens: strings that are cut out of a text before the rest is encoded."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pragya_tok.runtime.offsets import END, START, TOKEN
from pragya_tok.runtime.ragged import ID, Ragged
from pragya_tok.runtime.validation import Json

Tokens = frozenset[str]
NO_TOKENS: Tokens = frozenset()
# An added token in a text: its start and end, with any whitespace that it strips, and its id.
Found = tuple[int, int, int]

# Unicode's White_Space, which is what `tokenizers` strips. Python's own notion also holds U+001C to U+001F.
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_LEADING_WHITESPACE = re.compile(f"[{WHITESPACE}]*")
FEW_OPENINGS = 8


class AddedToken(NamedTuple):
    content: str
    id: int
    special: bool = True
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False

    def flags(self) -> Json:
        """The token as `tokenizers` and transformers describe one, less its id."""
        return {key: value for key, value in self._asdict().items() if key != "id"}


class Edges(NamedTuple):
    """What lies beside a segment in the text that it was cut from."""

    after_token: bool
    after_text: bool
    before_token: bool


def any_of(strings: Iterable[str]) -> re.Pattern[str]:
    """Matches the leftmost of the strings, and there the longest."""
    options = []
    for _, alike in groupby(sorted(strings), key=lambda string: string[0]):
        group = sorted(alike, key=len, reverse=True)
        shared = os.path.commonprefix(group)  # noqa: RUF071 (these are not paths)
        options.append(f"{re.escape(shared)}(?:{'|'.join(re.escape(string[len(shared) :]) for string in group)})")
    return re.compile("|".join(options) or "(?!)")


def _screen(tokens: list[str]) -> tuple[str, str, Callable[[str], object]]:
    """Most texts hold no token. Looking for two characters that all these have shows that at memory speed."""
    shared = set(tokens[0]).intersection(*tokens)
    # Of the usual brackets, a closing one is the commonest in other text.
    rarest_first = sorted(shared, key=lambda char: (char.isalnum() or char.isspace(), char in ">]_", char))
    first, second, *_ = [*rarest_first, "", ""]
    return first, second, any_of(tokens).search


class TokenFinder:
    """Finds added tokens as `tokenizers` does: first those matched on raw text, then the rest in what is left."""

    def __init__(self, tokens: Iterable[AddedToken]) -> None:
        self._tokens = {token.content: token for token in tokens}
        stages = ([t.content for t in self._tokens.values() if t.normalized == later] for later in (False, True))
        self._stages = [any_of(stage) for stage in stages if stage]
        self._strips = any(token.lstrip or token.rstrip for token in self._tokens.values())
        openings = {content[0] for content in self._tokens}
        groups = [[content for content in self._tokens if content[0] == opening] for opening in openings]
        self._screens = list(map(_screen, groups if len(groups) <= FEW_OPENINGS else [list(self._tokens)]))

    def occurs_in(self, text: str) -> bool:
        for first, second, search in self._screens:
            if first in text and second in text and search(text):
                return True
        return False

    def split(self, text: str, own: str | None = None) -> tuple[list[str], list[int]]:
        """The ids of the tokens that `find` finds, and the segments around them."""
        found = self.find(text, own)
        starts, ends = [0, *[token[1] for token in found]], [*[token[0] for token in found], len(text)]
        return [text[start:end] for start, end in zip(starts, ends, strict=True)], [token[2] for token in found]

    def find_all(self, texts: Sequence[str]) -> dict[int, list[Found]]:
        rows = {
            row
            for first, second, search in self._screens
            for row, text in enumerate(texts)
            if first in text and second in text and search(text)
        }
        return {row: self.find(texts[row]) for row in rows}

    def find(self, text: str, own: str | None = None) -> list[Found]:
        """Given the `own` characters of a rendered chat, only tokens that lie wholly in those count."""
        cuts: list[Found] = []
        for stage in self._stages:
            gaps = zip([0, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), len(text)], strict=True)
            more = [cut for start, end in gaps for cut in self._between(stage, text, own or text, start, end)]
            cuts = sorted(cuts + more) if cuts else more
        return cuts

    def _between(self, stage: re.Pattern[str], text: str, own: str, at: int, stop: int) -> list[Found]:
        matches, tokens = stage.finditer(own, at, stop), self._tokens
        if not self._strips:
            return [(*match.span(), tokens[match[0]].id) for match in matches]
        found = []
        for match in matches:
            token, (start, end) = tokens[match[0]], match.span()
            if token.lstrip:
                start = at + len(text[at:start].rstrip(WHITESPACE))
            if token.rstrip and (spaces := _LEADING_WHITESPACE.match(text, end, stop)):
                end = spaces.end()
            found.append((start, end, token.id))
            at = end
        return found


def encode_around(
    texts: Sequence[str],
    cuts: Mapping[int, list[Found]],
    encode: Callable[[Sequence[str], Mapping[int, Edges]], Ragged],
) -> Ragged:
    """Encode the segments between the tokens found in each row, as ids or as a token table, and put those in."""
    if not cuts:
        return encode(texts, {})
    segments: list[str] = []
    edges: dict[int, Edges] = {}
    firsts, shifts, followed, tokens = [], [], [], []
    for row, text in enumerate(texts):
        firsts.append(len(segments))
        at, after_text = 0, False
        for number, (start, end, id) in enumerate(cuts.get(row, ())):
            edges[len(segments)] = Edges(number > 0, after_text, True)
            followed.append(len(segments))
            tokens.append((id, start, end, 1))
            segments.append(text[at:start])
            shifts.append(at)
            at, after_text = end, after_text or at < start
        if at:
            edges[len(segments)] = Edges(True, after_text, False)
        segments.append(text[at:])
        shifts.append(at)

    between = encode(segments, edges)
    inserted = np.array(tokens, ID).reshape(-1, 4)
    if between.ids.ndim == 1:
        inserted = inserted[:, TOKEN]
    else:
        between.ids[:, START : END + 1] += np.repeat(shifts, between.lengths)[:, None].astype(ID)
    ids = np.insert(between.ids, between.offsets[1:][followed], inserted, axis=0)
    # A text with n tokens has n + 1 segments, so the tokens before text i number its first segment's index less i.
    starts = np.array([*firsts, len(segments)])
    return Ragged(ids, between.offsets[starts] + starts - np.arange(len(starts)))
