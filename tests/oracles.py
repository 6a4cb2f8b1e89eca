"""The plain version of each fast algorithm."""

from collections import Counter
from itertools import pairwise


def merge_once(symbols, left, right, made):
    result, at = [], 0
    while at < len(symbols):
        is_pair = symbols[at : at + 2] == [left, right]
        result.append(made if is_pair else symbols[at])
        at += 1 + is_pair
    return result


def word_bpe(text, vocab, merges):
    ids = []
    for word in text.split():
        symbols = [*word, "</w>"]
        for left, right in merges:
            symbols = merge_once(symbols, left, right, left + right)
        ids += [vocab.get(symbol, vocab["<unk>"]) for symbol in symbols]
    return ids


def learn(words, alphabet, wanted, least_count=1):
    """`words` is a list of (symbols, count)."""
    merges = []
    while len(merges) < wanted:
        pairs = Counter()
        for symbols, count in words:
            for pair in pairwise(symbols):
                pairs[pair] += count
        best = min(pairs, key=lambda pair: (-pairs[pair], pair), default=None)
        if best is None or pairs[best] < least_count:
            break
        words = [(merge_once(symbols, *best, alphabet + len(merges)), count) for symbols, count in words]
        merges.append(list(best))
    return merges
