"""Choose the tokens that a text needs most, with every step towards them."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache

import numpy as np

from pragya_tok.corpus.reading import batched
from pragya_tok.kinds.editable import Editable, Merge, earliest_merge
from pragya_tok.kinds.sentence_piece.engine import SPACE

# The ids of the two tokens that a token is made of; or none.
Steps = Callable[[int], list[int]]


def kept_ids(engine: Editable, texts: Iterable[str], size: int, required: Collection[int]) -> list[int]:
    uses = np.zeros(engine.size, np.int64)
    for batch in batched(texts):
        uses += np.bincount(engine.encode(batch, engine.specials).ids, minlength=engine.size)
    if not uses.any():
        raise ValueError("There is no text to prune by.")
    steps = _steps_of(engine)
    essential = _with_steps([*required, *_essential_ids(engine)], steps)
    if size < len(essential):
        raise ValueError(
            f"A vocabulary of {size:,} is too small: {len(essential):,} ids have to stay, for special tokens and so "
            "that any text can still be spelled. Ask for at least that many."
        )
    kept = essential | _with_steps(np.flatnonzero(uses).tolist(), steps)
    _drop_leaves(kept, size, essential, steps, uses.tolist())
    # Room that is left goes to the earliest tokens, which were the commonest when the vocabulary was made.
    for id in sorted(engine.tokens):
        if len(kept) < size and len(kept) + len(more := _with_steps([id], steps) - kept) <= size:
            kept |= more
    return sorted(kept)


def _essential_ids(engine: Editable) -> list[int]:
    """With these, whatever could be spelled before still can."""
    ids = [token.id for token in engine.added.values()] + engine.byte_fallback
    ids += [] if engine.unknown_id is None else [engine.unknown_id]
    has_bytes, prefix, suffix = bool(engine.byte_fallback), engine.inner_prefix, engine.end_suffix
    for id, token in engine.tokens.items():
        bare = token.removeprefix(prefix).removesuffix(suffix)
        if has_bytes:
            is_essential = len(bare) == 1 and (bare.isascii() or bare == SPACE)
        else:
            singles = [token.removesuffix(suffix).removesuffix(bare[1:]), *(prefix + char for char in bare[1:])]
            is_essential = len(bare) <= 1 or not all(map(engine.vocab.__contains__, singles))
        ids += [id] * is_essential
    return ids


def _steps_of(engine: Editable) -> Steps:
    merges = engine.merge_list()
    ranks, ways = {merge: rank for rank, merge in enumerate(merges)}, dict[str, list[Merge]]()
    for merge in merges:
        ways.setdefault(engine.joined(*merge), []).append(merge)

    @cache
    def steps(id: int) -> list[int]:
        token = engine.tokens[id]
        if token not in ways:
            return []
        made_by = _last_merge(token, ranks) if len(ways[token]) > 1 else None
        return [engine.vocab[part] for part in made_by or ways[token][0] if part in engine.vocab]

    return steps


def _last_merge(token: str, ranks: dict[Merge, int]) -> Merge | None:
    """Of several merges that could make a token, only one ever does: the one that its own characters end in."""
    parts = list(token)
    while len(parts) > 2:
        if (at := earliest_merge(parts, ranks)) is None:
            return None
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts[0], parts[1]


def _with_steps(ids: Iterable[int], steps: Steps) -> set[int]:
    found, pending = set(), list(ids)
    while pending:
        if (id := pending.pop()) not in found:
            found.add(id)
            pending += steps(id)
    return found


def _drop_leaves(kept: set[int], size: int, essential: set[int], steps: Steps, uses: list[int]) -> None:
    """A leaf is a step towards no other token. The least used one goes, and its two parts take over its uses."""
    built_on = Counter(part for id in kept for part in steps(id))
    leaves = [(uses[id], -id) for id in kept - essential if not built_on[id]]
    heapq.heapify(leaves)
    while len(kept) > size:
        count, negative = heapq.heappop(leaves)
        kept.remove(-negative)
        for part in steps(-negative):
            uses[part] += count
            built_on[part] -= 1
            if not built_on[part] and part not in essential:
                heapq.heappush(leaves, (uses[part], -part))
