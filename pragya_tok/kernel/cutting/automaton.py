"""Compile a pattern to a DFA over character classes that finds the same matches as a backtracking engine."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pragya_tok.kernel.cutting.charsets import CODE_POINTS, Prober
from pragya_tok.kernel.cutting.splitter import DEAD, MATCH_BACK, SECOND_EDGE, START, Splitter
from pragya_tok.kernel.cutting.syntax import Chain, Chars, Choice, Node, Peek, Repeat, UnsupportedError, parse
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.threads import parallel_map

MAX_STATES = 2_000
MAX_NFA_NODES = 2_000
MAX_SETS = 128
MAX_CLASSES = 255
MAX_STEPS = 5_000_000

MATCH = 0


@dataclass(frozen=True)
class Automaton:
    splitter: Splitter
    # By state and class, with the end of the text as the last class: the next state, and whether a match ends first.
    following: Array
    accepts: Array
    covers_all_text: bool


@lru_cache(16)
def compile_pattern(pattern: str, prober: Prober) -> Automaton:
    nfa = _Nfa(parse(pattern, prober.dialect))
    classes, sets_of_class = _partition(nfa.sets, prober)
    following, accepts = _subsets(nfa, [*sets_of_class, frozenset()])
    return Automaton(
        _fold(classes, following, accepts), following, accepts, bool(always_matched(following, accepts).all())
    )


class _Nfa:
    """Node `i` tests `tests[i]`, if any, and goes on to `targets[i]`, the preferred target first."""

    def __init__(self, root: Node) -> None:
        self.tests: list[tuple[int, bool | None] | None] = [None]
        self.targets: list[list[int]] = [[]]
        self.sets: dict[Chars, int] = {}
        self.steps = 0
        self.start = self._build(root, MATCH)

    def step(self, threads: tuple[int, ...], sets: frozenset[int]) -> tuple[bool, tuple[int, ...]]:
        """Whether a match ends before a character that is in `sets`, and the better threads that go on after it."""
        pending, seen = list(threads[::-1]), set()
        survivors: dict[int, None] = {}
        while pending and (node := pending.pop()) != MATCH:
            if node in seen:
                continue
            seen.add(node)
            test = self.tests[node]
            if test is None or test[1] == (test[0] in sets):
                pending.extend(self.targets[node][::-1])
            elif test[1] is None and test[0] in sets:
                survivors[self.targets[node][0]] = None
        self.steps += len(seen)
        return node == MATCH, tuple(survivors)

    def _add(self, targets: list[int], chars: Chars | None = None, peek: bool | None = None) -> int:
        if len(self.tests) > MAX_NFA_NODES or len(self.sets) > MAX_SETS:
            raise UnsupportedError("it has too many parts")
        self.tests.append((self.sets.setdefault(chars, len(self.sets)), peek) if chars else None)
        self.targets.append(targets)
        return len(self.tests) - 1

    def _build(self, node: Node, after: int) -> int:
        match node:
            case Chars():
                return self._add([after], node)
            case Peek(chars, wanted):
                return self._add([after], chars, wanted)
            case Choice(options):
                return self._add([self._build(option, after) for option in options])
            case Chain(parts):
                for part in reversed(parts):
                    after = self._build(part, after)
                return after
            case Repeat():
                return self._repeat(node, after)

    def _repeat(self, node: Repeat, after: int) -> int:
        leave = after
        if node.manner == "+" and isinstance(node.body, Chars):
            leave = self._add([after], node.body, peek=False)
        order = -1 if node.manner == "?" else 1
        if node.most is None:
            entry = self._add([])
            self.targets[entry] = [self._build(node.body, entry), leave][::order]
        else:
            entry = after
            for _ in range(node.most - node.least):
                entry = self._add([self._build(node.body, entry), leave][::order])
        for _ in range(node.least):
            entry = self._build(node.body, entry)
        return entry


def _partition(sets: dict[Chars, int], prober: Prober) -> tuple[Array, list[frozenset[int]]]:
    """Give one class to the code points that are in the same sets."""
    masks = parallel_map(prober.members, list(sets))
    changes = np.zeros(CODE_POINTS, bool)
    changes[0] = True
    for mask in masks:
        mask[0xD800:0xE000] = mask[0xFFFD]
        changes[1:] |= mask[1:] != mask[:-1]
    starts = np.flatnonzero(changes)
    kinds, kind_of_run = np.unique(np.stack([mask[starts] for mask in masks], 1), axis=0, return_inverse=True)
    if len(kinds) > MAX_CLASSES:
        raise UnsupportedError(f"it tells more than {MAX_CLASSES} kinds of character apart")
    classes = kind_of_run.ravel().astype(np.uint8).repeat(np.diff(starts, append=CODE_POINTS))
    return classes, [frozenset(np.flatnonzero(kind).tolist()) for kind in kinds]


def _subsets(nfa: _Nfa, columns: list[frozenset[int]]) -> tuple[Array, Array]:
    """The next state, and whether a match ends first, by state and class. The last class is the end of the text."""
    states: list[tuple[int, ...]] = [(), (nfa.start,)]
    numbers = {states[DEAD]: DEAD, states[START]: START}
    table = [[(DEAD, False)] * len(columns)]
    while len(table) < len(states):
        if len(states) > MAX_STATES or nfa.steps > MAX_STEPS:
            raise UnsupportedError(f"it needs more than {MAX_STATES:,} states")
        row = []
        for sets in columns:
            accepts, threads = nfa.step(states[len(table)], sets)
            if threads not in numbers:
                numbers[threads] = len(states)
                states.append(threads)
            row.append((numbers[threads], accepts))
        table.append(row)
    both = np.array(table)
    return both[..., 0], both[..., 1].astype(bool)


def _fold(classes: Array, following: Array, accepts: Array) -> Splitter:
    """Where a match ends and no better one can follow, go straight on with the next piece's first character."""
    edges = accepts & (following == DEAD)
    following, edges, accepts = np.where(edges, following[START], following).T, edges.T, accepts.T

    kinds, kind_of_byte = np.unique(classes[:0x80], return_inverse=True)
    if len(kinds) ** 2 * following.shape[1] > MAX_STEPS:
        raise UnsupportedError("it has too many states for the kinds of character that it tells apart")
    first = (kinds[:, None, None], np.arange(following.shape[1]))
    second = (kinds[None, :, None], following[first])
    back = np.where(accepts[second], 1, 2 * accepts[first])
    pair_flags = edges[first] | edges[second] << SECOND_EDGE | back << MATCH_BACK
    states, pair_classes = following.shape[1], len(following) + kind_of_byte[:, None] * len(kinds) + kind_of_byte
    return Splitter(
        classes=np.append(classes, np.uint8(len(following) - 1)),
        pair_rows=(pair_classes * states).astype(np.uint32).ravel(),
        following=np.vstack([following, *following[second]]).astype(np.uint16, order="C").ravel(),
        flags=np.vstack([edges | accepts << MATCH_BACK, *pair_flags]).astype(np.uint8, order="C").ravel(),
        states=states,
    )


def always_matched(following: Array, accepts: Array) -> Array:
    """By class, but for the end of the text: whether a match starts at such a character, whatever follows it."""
    # A state is sure if the end of the text ends a match there, and each character does or leads to a sure state.
    is_sure, count = accepts[:, -1], -1
    while count != (count := is_sure.sum()):
        is_sure = is_sure & (accepts | is_sure[following])[:, :-1].all(1)
    return is_sure[following[START, :-1]]
