"""The list of spans in a workspace. Each step reads some, and adds what it makes of them at the end."""

from pragya_tok.kernel.compiled.jit import inlined
from pragya_tok.kernel.memory import END, NEEDS_ROOM, SPAN_SIZE, START, TAG, TOKEN, Workspace
from pragya_tok.kernel.structs import SLACK
from pragya_tok.kernel.tables import CONTINUES, ENDS, FIRST, STARTS


@inlined
def span_of(space: Workspace, index: int) -> tuple[int, int, int, int]:
    spans, at = space.spans, SPAN_SIZE * index
    return spans[at + START], spans[at + END], spans[at + TAG], spans[at + TOKEN]


@inlined
def add_span(space: Workspace, start: int, end: int, tag: int, token: int) -> None:
    """An empty one is left out."""
    spans, count = space.spans, space.span_count
    if count >= space.size:
        space.status |= NEEDS_ROOM
    elif start < end:
        at = SPAN_SIZE * count
        spans[at + START], spans[at + END], spans[at + TAG], spans[at + TOKEN] = start, end, tag, token
        space.span_count = count + 1


@inlined
def inner_tag(tag: int, opens: bool, closes: bool) -> int:
    """The tag of a part of a span. An edge that is not the span's own is a true one."""
    tag = tag if opens else tag & ~(FIRST | CONTINUES) | STARTS
    return tag if closes else tag | ENDS


@inlined
def has_room(space: Workspace, end: int) -> bool:
    """Whether `text` can be written up to `end`."""
    if end > len(space.text) - SLACK:
        space.status |= NEEDS_ROOM
        return False
    return True
