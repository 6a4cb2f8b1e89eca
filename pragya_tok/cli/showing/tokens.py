"""Match each token with the text that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.cli.terminal import counted
from pragya_tok.kinds.editable import BYTE_PIECES, Editable
from pragya_tok.kinds.sentence_piece.engine import SPACE
from pragya_tok.runtime.chat.marked_text import is_protected


class Mark(Enum):
    """Each value is its line in the legend."""

    NONE = ""
    CONTROL = "a special token"
    UNKNOWN = "text that the vocabulary cannot spell"
    CHANGED = "text that the tokenizer changes first"
    DROPPED = "text that the tokenizer drops"


@dataclass(frozen=True)
class Group:
    """One token, or several that share a character."""

    source: str  # in the text
    spelling: str  # in the vocabulary
    ids: list[int]
    mark: Mark = Mark.NONE
    is_learned: bool = False


@dataclass(frozen=True)
class Piece:
    """A stretch of text that the model gets by itself."""

    text: str
    merges: list[tuple[int, str, str]]  # in the order in which they apply, each with its number in the vocabulary
    remark: str = ""


@dataclass(frozen=True)
class Splitting:
    """What one tokenizer makes of the text."""

    name: str
    groups: list[Group]
    size: int  # the text's, in bytes
    pieces: list[Piece] = field(default_factory=list)

    @property
    def counts(self) -> str:
        tokens = sum(len(group.ids) for group in self.groups)
        ratio = f", {self.size / tokens:.2f} bytes per token" if tokens else ""
        return counted(tokens, "token") + ratio


def bytes_of(engine: Editable, id: int) -> bytes:
    """What a token adds to the middle of a text, with any mark such as `##` that says where in a word it stands."""
    token, by_id = engine.tokens[id], engine.decoder.token_bytes
    if token in BYTE_PIECES and engine.byte_fallback:
        return bytes.fromhex(token[3:5])
    if by_id and not (engine.inner_prefix or engine.end_suffix):
        return by_id(id) or b""
    return token.replace(SPACE, " ").encode()


def groups_of(tok: Tokenizer, text: str) -> list[Group]:
    """A rendered chat has the framing that its template wrote."""
    before, after = ([], []) if is_protected(text) else (tok.before, tok.after)
    framing = [[Group("", tok.engine.token_of(id) or "", [id], Mark.CONTROL) for id in ids] for ids in (before, after)]
    return [*framing[0], *_inside(tok, text), *framing[1]]


def _inside(tok: Tokenizer, text: str) -> Iterator[Group]:
    engine, learned, plain = tok.engine.editable(), getattr(text, "generated", ()), str.__str__(text)
    control = set(map(engine.id_of, engine.specials.union(getattr(text, "control", ()))))
    at = 0
    for start, end, ids in _spans(tok, text):
        spelling = b"".join(bytes_of(engine, id) for id in ids).decode(errors="replace")
        bare = spelling.removeprefix(engine.inner_prefix if len(spelling) > 2 else "").removesuffix(engine.end_suffix)
        # Offsets may leave out the spaces that a token spells, which belong with it all the same.
        while start > at and plain[start - 1] == " " and len(bare) > end - start and bare[0] == " ":
            start -= 1
        while bare.startswith(plain[start : end + 1]) and plain[end : end + 1] == " ":
            end += 1
        yield from _dropped(plain[at:start], tok)
        source, mark = plain[max(start, at) : end], Mark.NONE
        if engine.unknown_id in ids and source != engine.token_of(engine.unknown_id):
            spelling, mark = " ".join(map(engine.tokens.__getitem__, ids)), Mark.UNKNOWN
        elif len(ids) == 1 and ids[0] in control:
            spelling, mark = engine.tokens[ids[0]], Mark.CONTROL
        elif source not in (spelling, bare):
            mark = Mark.CHANGED
        yield Group(source, spelling, ids, mark, any(start < last and end > first for first, last in learned))
        at = max(at, end)
    yield from _dropped(plain[at:], tok)


def _spans(tok: Tokenizer, text: str) -> list[tuple[int, int, list[int]]]:
    spans: list[tuple[int, int, list[int]]] = []
    for id, start, end, _ in tok.engine.encode_with_offsets([text], tok.tokens_as_text()).ids.tolist():
        if spans and start < spans[-1][1] and tok.engine.token_of(spans[-1][2][0]) == SPACE:
            # A space that the tokenizer put before a word has the offsets of that word's first character.
            first = spans[-1][0]
            spans[-1] = first, first + text.startswith(" ", first), spans[-1][2]
            start = max(start, spans[-1][1])
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end), [*spans[-1][2], id]
        else:
            spans.append((start, end, [id]))
    return spans


def _dropped(gap: str, tok: Tokenizer) -> Iterator[Group]:
    """A tokenizer that works by words drops the space between any two, which goes without saying."""
    if gap and (gap != " " or tok.engine.is_lossless):
        yield Group(gap, "", [], Mark.DROPPED)


def runs_of(groups: list[Group]) -> list[tuple[bool, list[Group]]]:
    """The groups, by whether they are learned."""
    return [(is_learned, list(run)) for is_learned, run in groupby(groups, lambda group: group.is_learned)]
