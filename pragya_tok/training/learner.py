"""Learn BPE merges: again and again, join the commonest adjacent pair; of equally common ones, the lowest.

Every pair that a merge creates holds the new symbol, so all its occurrences are known at the end of that merge, and
are filed side by side. Each position names its pair. So there is no hash table, and a merge touches only its own words.
"""

import heapq

import numpy as np

from pragya_tok.kernel.compiled.jit import allocating, inlined
from pragya_tok.kernel.compiled.operations import prefetch
from pragya_tok.runtime.ragged import Array

NO_PAIR = -1
DENSE_ALPHABET = 2048
LOOKAHEAD = 6
# By position: the pair that starts there, its word, and how far the next and previous symbols are (0 for none).
POSITION = np.dtype([("pair", np.int32), ("word", np.int32), ("ahead", np.int16), ("behind", np.int16)])
# By pair: its occurrences are the `size` positions from `first` on, less any that have since come to hold another.
PAIR = np.dtype([("count", np.int64), ("left", np.int32), ("right", np.int32), ("first", np.int32), ("size", np.int32)])


def learn_merges(
    symbols: Array, bounds: Array, counts: Array, alphabet: int, wanted: int, least_count: int = 1
) -> Array:
    """Word `i` is `symbols[bounds[i]:bounds[i + 1]]`, seen `counts[i]` times.

    Each row of the result is a merge's left and right symbol, and how often it applied. Row `k` makes `alphabet + k`.
    """
    keys = symbols[:-1].astype(np.int32 if alphabet <= DENSE_ALPHABET else np.int64) * alphabet + symbols[1:]
    if alphabet <= DENSE_ALPHABET:
        distinct, numbers = np.arange(alphabet * alphabet), keys
    else:
        distinct, numbers = np.unique(keys, return_inverse=True)
    positions = np.empty(len(symbols), POSITION)
    positions["pair"][:-1] = numbers
    del keys, numbers
    # A merge removes a symbol and makes at most two pairs. Pages that are never touched cost nothing.
    pairs = np.zeros(len(distinct) + 2 * len(symbols), PAIR)
    pairs["left"][: len(distinct)], pairs["right"][: len(distinct)] = np.divmod(distinct, alphabet)
    return _learn(positions, pairs, len(distinct), bounds, counts, alphabet, wanted, least_count)


@inlined
def _enter(positions: Array, pairs: Array, at: int, pair: int, weight: int) -> None:
    positions[at].pair = pair
    pairs[pair].count += weight
    pairs[pair].size += 1


@inlined
def _file(positions: Array, pairs: Array, new: range, touched: range | Array, occurrences: Array, filed: int) -> int:
    """File the `touched` positions, in order, under the `new` pairs that they hold. Returns where the files end."""
    for pair in new:
        pairs[pair].first = filed
        filed += pairs[pair].size
        pairs[pair].size = 0
    for at in touched:
        if positions[at].pair >= new.start:
            entry = pairs[positions[at].pair]
            occurrences[entry.first + entry.size] = at
            entry.size += 1
    return filed


@inlined
def _pair_with(
    pairs: Array, known: Array, other: int, left: int, right: int, first_new: int, total: int
) -> tuple[int, int]:
    """The number of a pair of the new symbol and `other`, and the new total of pairs."""
    if known[other] >= first_new:
        return known[other], total
    known[other], pairs[total].left, pairs[total].right = total, left, right
    return total, total + 1


@allocating
def _learn(
    positions: Array,
    pairs: Array,
    total: int,
    bounds: Array,
    counts: Array,
    alphabet: int,
    wanted: int,
    least_count: int,
) -> Array:
    for word in range(len(counts)):
        for at in range(bounds[word], bounds[word + 1]):
            here = positions[at]
            here.word, here.behind, here.ahead = word, at > bounds[word], at + 1 < bounds[word + 1]
            if here.ahead:
                _enter(positions, pairs, at, here.pair, counts[word])
            else:
                here.pair = NO_PAIR
    occurrences, touched = np.empty(3 * len(positions), np.int32), np.empty(len(positions), np.int32)
    filed = _file(positions, pairs, range(total), range(len(positions)), occurrences, 0)

    merges = np.empty((wanted, 3), np.int64)
    before, after = np.full(alphabet + wanted, NO_PAIR), np.full(alphabet + wanted, NO_PAIR)
    # Counts only fall, so a stale entry surfaces too early and is put back. Rare pairs wait outside until needed.
    heap = [(0, 0, 0)][:0]
    floor, made = 1 << 62, 0
    while made < wanted:
        if not heap or -heap[0][0] < floor:
            if floor <= least_count:
                break
            floor = max(min(floor, pairs[:total]["count"].max()) // 16, least_count)
            heap = [_entry(pairs, pair) for pair in range(total) if pairs[pair].count >= floor]
            heapq.heapify(heap)
            continue
        negative, _, best = heapq.heappop(heap)
        if -negative != pairs[best].count:
            if pairs[best].count >= floor:
                heapq.heappush(heap, _entry(pairs, best))
            continue
        merges[made, 0], merges[made, 1], merges[made, 2] = pairs[best].left, pairs[best].right, pairs[best].count
        first_new = total
        total, count = _merge(
            positions, pairs, counts, occurrences, best, alphabet + made, before, after, touched, total
        )
        filed = _file(positions, pairs, range(first_new, total), touched[:count], occurrences, filed)
        for pair in range(first_new, total):
            if pairs[pair].count >= floor:
                heapq.heappush(heap, _entry(pairs, pair))
        made += 1
    return merges[:made]


@inlined
def _entry(pairs: Array, pair: int) -> tuple[int, int, int]:
    return -pairs[pair].count, np.int64(pairs[pair].left) << 32 | pairs[pair].right, pair


@inlined
def _merge(
    positions: Array,
    pairs: Array,
    counts: Array,
    occurrences: Array,
    best: int,
    symbol: int,
    before: Array,
    after: Array,
    touched: Array,
    total: int,
) -> tuple[int, int]:
    """Join each occurrence of a pair, left to right. Returns the new total of pairs, and the count of `touched`."""
    first_new, count = total, 0
    places = occurrences[pairs[best].first : pairs[best].first + pairs[best].size]
    for index, at in enumerate(places):
        # Memory is the cost: fetch a position well ahead, and what it points to once it has arrived.
        prefetch(positions, places[min(index + 2 * LOOKAHEAD, len(places) - 1)])
        soon = places[min(index + LOOKAHEAD, len(places) - 1)]
        prefetch(counts, positions[soon].word)
        prefetch(pairs, max(positions[soon - positions[soon].behind].pair, 0))
        prefetch(pairs, max(positions[soon + positions[soon].ahead].pair, 0))
        here = positions[at]
        if here.pair != best:
            continue
        weight, right = counts[here.word], positions[at + here.ahead]
        if here.behind:
            left = at - here.behind
            old = pairs[positions[left].pair]
            old.count -= weight
            pair, total = _pair_with(pairs, before, old.left, old.left, symbol, first_new, total)
            _enter(positions, pairs, left, pair, weight)
            if not count or touched[count - 1] != left:
                touched[count] = left
                count += 1
        here.pair, here.ahead = NO_PAIR, here.ahead + right.ahead if right.ahead else 0
        if right.ahead:
            old = pairs[right.pair]
            old.count -= weight
            right.pair, positions[at + here.ahead].behind = NO_PAIR, here.ahead
            pair, total = _pair_with(pairs, after, old.right, symbol, old.right, first_new, total)
            _enter(positions, pairs, at, pair, weight)
            touched[count] = at
            count += 1
    pairs[best].count = 0
    return total, count
