"""Word BPE's rule: each merge applies once, in order, from left to right."""

from bisect import bisect_right
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import pairwise

END_OF_WORD = "</w>"
Pair = tuple[str, str]


def symbols_of(token: str) -> list[str]:
    """The symbols that a token is made of, in text that does not itself spell END_OF_WORD."""
    return [*token.removesuffix(END_OF_WORD), END_OF_WORD] if token.endswith(END_OF_WORD) else list(token)


class OrderedMerges:
    def __init__(self, merges: Sequence[Pair]) -> None:
        self.merges = merges
        self._turns: dict[Pair, list[int]] = {}
        for turn, pair in enumerate(merges):
            self._turns.setdefault(pair, []).append(turn)

    def apply(self, symbols: list[str], until: int | None = None) -> list[str]:
        """Give each adjacent pair its next turn, and take them from a heap: the turns that do nothing cost nothing."""
        parts = [*symbols, ""]
        after, before = list(range(1, len(parts) + 1)), list(range(-1, len(symbols)))
        heap = [(turns[0], at) for at, pair in enumerate(pairwise(parts)) if (turns := self._turns.get(pair))]
        heapify(heap)
        while heap and (until is None or heap[0][0] < until):
            turn, at = heappop(heap)
            right = after[at]
            if (parts[at], parts[right]) != self.merges[turn]:
                continue
            parts[at], parts[right] = parts[at] + parts[right], ""
            after[at], before[after[right]] = after[right], at
            for left in (before[at], at) if at else (at,):
                turns = self._turns.get((parts[left], parts[after[left]]))
                if turns and turns[-1] > turn:
                    heappush(heap, (turns[bisect_right(turns, turn)], left))
        return [part for part in parts if part]


def live_merges(ordered: OrderedMerges) -> list[Pair]:
    """The merges that can apply at their turn. Among these, taking the earliest that fits gives the same result."""
    return [
        (left, right)
        for turn, (left, right) in enumerate(ordered.merges)
        if not left.endswith(END_OF_WORD) and ordered.apply([*left, *symbols_of(right)], turn) == [left, right]
    ]
