"""Find a pattern's pieces in UTF-8. This is plain Python, which runs as it is until the kernel compiles it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pragya_tok.runtime.ragged import Array

# An array in compiled code, and a memoryview of it in plain Python.
Table = Any

DEAD, START = 0, 1
SECOND_EDGE, MATCH_BACK = 1, 2
SPARE_EDGES = 8
# A pattern such as `a*b|a` reads to the end of a run for every piece. That is refused rather than left to hang.
RESCANS_PER_BYTE, FREE_RESCANS = 64, 1 << 26


class Splitter(NamedTuple):
    """A step reads one character or two. Its flags are bit 0 and bit SECOND_EDGE, set if a piece ends before the first
    or second character, and from MATCH_BACK on, how many characters back the last match ended, if one did.
    """

    classes: Array  # by code point; the last is that of the end of the text
    pair_rows: Array  # by two ASCII characters, seven bits each: their class times `states`
    following: Array  # by class times `states`, plus a state: the next state
    flags: Array  # likewise
    states: int


def unsigned(index: int) -> int:
    """Tells the compiler that an index never counts from the end."""
    return index


def find_pieces(
    splitter: Sequence[Table], text: bytes | Array, start: int, end: int, edges: Table, wanted: int
) -> tuple[int, int, int]:
    """Find about `wanted` adjacent pieces from `start` on; piece `i` is `text[edges[i]:edges[i + 1]]`.

    Returns their count, where to go on (past a character that no match covers), and the bytes read twice.
    Edges are always written and only sometimes counted, which keeps the length of words out of the branches.
    """
    classes, pair_rows, following, flags, states = splitter
    at = matched = edges[0] = start
    found, state, rescanned = 1, START, 0
    while found <= wanted and rescanned <= FREE_RESCANS:
        # Each step waits for the one before, so ASCII goes two characters a step.
        stop = min(end - 1, at + wanted + SPARE_EDGES - 4 - found)
        while at < stop and state != DEAD:
            first, second = text[unsigned(at)], text[unsigned(at + 1)]
            if first | second >= 0x80:
                break
            place = unsigned(pair_rows[unsigned(first << 7 | second)] + state)
            flag, state = flags[place], following[place]
            edges[unsigned(found)] = at
            found += flag & 1
            edges[unsigned(found)] = at + 1
            found += flag >> SECOND_EDGE & 1
            at += 2
            matched = at - (flag >> MATCH_BACK) if flag else matched

        while state != DEAD:
            point, width = (text[unsigned(at)], 1) if at < end else (len(classes) - 1, 0)
            if width and point >= 0x80:
                lead = point
                point, width = (lead & 0x1F) << 6 | text[unsigned(at + 1)] & 0x3F, 2
                if lead >= 0xE0:
                    point, width = (point & 0x3FF) << 6 | text[unsigned(at + 2)] & 0x3F, 3
                    if lead >= 0xF0:
                        point, width = (point & 0x7FFF) << 6 | text[unsigned(at + 3)] & 0x3F, 4
            place = unsigned(classes[unsigned(point)] * states + state)
            flag, state = flags[place], following[place]
            edges[unsigned(found)] = at
            found += flag & 1
            matched = at if flag else matched
            at += width
            if found > wanted or (width == 1 and at < end and text[unsigned(at)] < 0x80):
                break
        if state != DEAD:
            continue

        rescanned += at - matched
        if matched == edges[unsigned(found - 1)]:
            matched += 1
            while matched < end and text[matched] & 0xC0 == 0x80:
                matched += 1
            return found - 1, min(matched, end), rescanned
        at = edges[unsigned(found)] = matched
        found, state = found + 1, START
    return found - 1, edges[found - 1], rescanned


def piece_spans(splitter: Splitter, text: bytes) -> Array:
    """The start and end of every piece of one text."""
    edges = np.zeros(min(len(text), 1 << 16) + SPARE_EDGES, np.int64)
    # Plain Python reads a memoryview many times faster than an array, and gets ints that cannot overflow.
    tables = [*(table.data for table in splitter[:4]), splitter.states]
    blocks = [np.empty((0, 2), np.int64)]
    at, allowance = 0, RESCANS_PER_BYTE * len(text) + FREE_RESCANS
    while at < len(text):
        count, at, rescanned = find_pieces(tables, text, at, len(text), edges.data, len(edges) - SPARE_EDGES)
        blocks.append(np.array([edges[:count], edges[1 : count + 1]]).T)
        allowance -= rescanned
        if allowance < 0:
            raise BacktrackingError
    return np.concatenate(blocks)


class BacktrackingError(ValueError):
    def __str__(self) -> str:
        return "Cannot encode this text: the pattern backtracks without bound on it. Cut its long runs shorter."
