"""Prove where a text can be cut with no change to its ids.

Take four characters `z a b c`, and a cut between `a` and `b`. A step is *neutral* if it does to the two halves what it
does to the whole. If it is, and it always ends a piece there, the cut is a *boundary*, and later steps do not matter. A
cut is safe if the steps are neutral up to a boundary; or if they all are, and no token of the model spans the cut.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pragya_tok.kernel.building.characters import CharacterMap
from pragya_tok.kernel.building.models import bigrams_of
from pragya_tok.kernel.cutting.automaton import Automaton, always_matched
from pragya_tok.kernel.cutting.charsets import CODE_POINTS
from pragya_tok.kernel.cutting.splitter import DEAD, START
from pragya_tok.kernel.recipe import Append, Bpe, Collapse, FindTokens, Prepend, Split, Strip, TextStep
from pragya_tok.kernel.tables import IS_RARE, VANISHES_AFTER_CR
from pragya_tok.runtime.added_tokens import WHITESPACE
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import code_points

SPACE = ord(" ")
# With more classes than this, only `a` and `b` are looked at.
_MOST_FOR_TRIPLES = 64
_END = -1


class SafeCuts(NamedTuple):
    classes: Array  # by code point
    ahead: Array  # by the classes of a, b and c; c has a last entry for "any"
    behind: Array  # by those of z, a and b
    end_words: int  # 1 if every cut is a boundary, 0 if none is, and else -1


@dataclass
class _Condition:
    """One step's demand. It knows each code point by a label as `a`, and by one as `b`."""

    as_a: Array
    as_b: Array
    neutral: Array | None = None  # by those two labels
    split: Split | None = None  # or else this, whose classes the labels are


def safe_cuts(steps: Sequence[TextStep | CharacterMap], model: Bpe | None) -> SafeCuts:
    # A run of spaces may or may not become another character, and a cut has to be safe either way.
    collapses = any(isinstance(step, Collapse) and step.text != " " for step in steps)
    variants = [list(_conditions(steps, model, is_collapsed)) for is_collapsed in (False, True)[: 1 + collapses]]
    is_changed = _among("".join(char for step in steps if isinstance(step, CharacterMap) for char in step.changes))
    labels = [side for conditions in variants for each in conditions for side in (each.as_a, each.as_b)]
    classes, points = _classes([is_changed, _among(" "), *labels])

    pair, is_boundary = np.all([_verdicts(conditions, points) for conditions in variants], axis=0)
    count = len(points)
    ahead, behind = pair[:, :, None].repeat(count + 1, 2), pair[None].repeat(count, 0)
    # `z` and `c` only count where every step sees them as they are.
    rewrites = [step for step in steps if not isinstance(step, Split | CharacterMap)]
    if count <= _MOST_FOR_TRIPLES and all(isinstance(step, Prepend) and step.needs for step in rewrites):
        plain = ~is_changed[points]
        ahead[:, :, :count] |= _with_third(variants[0], points, _neutral_ahead, 2) & plain[:, None] & plain
        if not rewrites:
            behind |= _with_third(variants[0], points, _neutral_behind, 0) & (plain[:, None] & plain)[:, :, None]
    has_tokens = any(isinstance(step, FindTokens) for step in steps)
    has_splits = any(isinstance(step, Split) for step in steps)
    return SafeCuts(classes, ahead, behind, 1 if (pair == is_boundary).all() else -1 if has_tokens or has_splits else 0)


def _among(characters: str) -> Array:
    members = np.zeros(CODE_POINTS, bool)
    members[code_points(characters)] = True
    return members


def _classes(labels: list[Array]) -> tuple[Array, Array]:
    """One class for the code points that have all the same labels; and a code point of each class."""
    starts = np.flatnonzero(np.append(True, np.any([each[1:] != each[:-1] for each in labels], axis=0)))
    rows = np.stack([each[starts].astype(np.int32) for each in labels], 1)
    _, firsts, class_of_run = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return class_of_run.ravel().repeat(np.diff(starts, append=CODE_POINTS)), starts[firsts]


def _demand(of_a: Array, of_b: Array) -> _Condition:
    return _Condition(of_a.view(np.uint8), of_b.view(np.uint8), np.array([[False, False], [False, True]]))


def _conditions(
    steps: Sequence[TextStep | CharacterMap], model: Bpe | None, is_collapsed: bool
) -> Iterator[_Condition]:
    # By code point: the last and the first character of what it has become.
    last = first = np.arange(CODE_POINTS, dtype=np.int32)
    anything, has_tokens = np.ones(CODE_POINTS, bool), False
    for step in steps:
        match step:
            case CharacterMap():
                yield _mapping(step, last, first)
                last, first = _mapped(step, -1)[last], _mapped(step, 0)[first]
            case Strip():
                yield _demand(~_among(step.character or WHITESPACE)[last], anything)
            case Collapse():
                yield _demand(last != SPACE, anything)
                first = np.where(first == SPACE, ord(step.text[0]), first) if is_collapsed else first
            case Prepend() if step.needs and has_tokens:  # A token may end at the cut, and then a span starts there.
                yield _demand(anything, (first == ord(step.text[0])) & step.unless_present)
            case Prepend() if step.needs:
                pass
            case Prepend() | Append():
                yield _demand(~anything, ~anything)
            case FindTokens():
                has_tokens = True
                yield from _finding(step, last, first)
            case Split():
                classes = step.automaton.splitter.classes
                yield _Condition(classes[last], classes[first], split=step)
    if model and model.alphabet and not model.whole_pieces:
        labels, joined = _side_by_side(bigrams_of([token.decode() for token in model.tokens]), model)
        yield _Condition(labels[last], labels[first], ~joined)
    else:
        yield _demand(~anything, ~anything)


def _mapped(found: CharacterMap, end: int) -> Array:
    points = np.arange(CODE_POINTS, dtype=np.int32)
    kept = {ord(char): ord(text[end]) for char, text in found.changes.items() if text}
    points[list(kept)] = list(kept.values())
    return points


def _mapping(found: CharacterMap, last: Array, first: Array) -> _Condition:
    vanishing = "".join(char for char, text in found.changes.items() if not text)
    dependent = [char for char, (lead, _) in found.orders.items() if lead] + [pair[1] for pair in found.pairs]
    dependent += [char for char, flags in found.flags.items() if flags & IS_RARE]
    as_a, as_b = (1 - _among(text).view(np.uint8) for text in (vanishing, vanishing + "".join(dependent)))
    if found.flags.get("\n", 0) & VANISHES_AFTER_CR:
        as_a[ord("\r")], as_b[ord("\n")] = 2 * as_a[ord("\r")], 2 * as_b[ord("\n")]
        as_a[ord("\n")] *= found.changes["\r"] == found.changes.get("\n")
    return _Condition(as_a[last], as_b[first], np.array([[0, 0, 0], [0, 1, 1], [0, 1, 0]], bool))


def _finding(step: FindTokens, last: Array, first: Array) -> Iterator[_Condition]:
    labels, joined = _side_by_side(bigrams_of(list(step.tokens)), None)
    spaces = np.unique(labels[code_points(WHITESPACE)])
    for text, token in step.tokens.items():
        opening, closing = labels[ord(text[0])], labels[ord(text[-1])]
        joined[spaces] |= token.lstrip or token.rstrip
        joined[closing, spaces] |= token.rstrip
        joined[closing] |= token.single_word
        joined[:, opening] |= token.single_word
    yield _Condition(labels[last], labels[first], ~joined)


def _side_by_side(bigrams: Array, model: Bpe | None) -> tuple[Array, Array]:
    """A label for each code point, and which two labels may be in one token. ASCII has a label for each character."""
    left, right = bigrams
    traits = np.zeros(CODE_POINTS, np.int32)
    known = _among("".join(model.alphabet)) if model else np.ones(CODE_POINTS, bool)
    letters = [point for point in np.union1d(left, right).tolist() if unicodedata.category(chr(point))[0] in "LM"]
    spaces = code_points(WHITESPACE)
    for bit, members in enumerate([left, right, left[np.isin(right, (SPACE, ord("▁")))], letters, known, spaces]):
        traits[members] |= 1 << bit
    labels = (traits + 129).astype(np.uint8)
    labels[:128], labels[ord("▁")] = np.arange(128), 128
    joined = np.zeros((256, 256), bool)
    joined[labels[left], labels[right]] = True
    if model and model.fuses_unknowns and not model.byte_ids:
        unknown = np.unique(labels[~known])
        joined[np.ix_(unknown, unknown)] = True
    return labels, joined


def _verdicts(conditions: list[_Condition], points: Array) -> Array:
    """By the classes of `a` and `b`: whether the cut is safe, and whether it is a boundary."""
    neutral, is_boundary = np.ones((len(points),) * 2, bool), np.zeros((len(points),) * 2, bool)
    for each in conditions:
        a, b = each.as_a[points], each.as_b[points]
        if each.split:
            automaton = each.split.automaton
            neutral &= _like_the_end(automaton)[:, b][automaton.following[:, a]].all(0)
            is_boundary |= neutral & _ends_piece(each.split, a, b)
        elif each.neutral is not None:
            neutral &= each.neutral[np.ix_(a, b)]
    return np.array([neutral | is_boundary, is_boundary])


def _like_the_end(automaton: Automaton) -> Array:
    """By state and class: whether a match that has come this far fares as it would at the end of the text."""
    return (automaton.following == DEAD) & (automaton.accepts == automaton.accepts[:, _END:])


def _ends_piece(split: Split, a: Array, b: Array) -> Array:
    matched = always_matched(split.automaton.following, split.automaton.accepts)
    return matched[a][:, None] | matched[b] | (not split.keeps_gaps)


def _with_third(conditions: list[_Condition], points: Array, neutral_at: Callable[..., Array], axis: int) -> Array:
    """Like `_verdicts`, for boundaries alone, with a third character along `axis`."""
    shape = (len(points),) * 3
    neutral, is_boundary, may_end = np.ones(shape, bool), np.zeros(shape, bool), np.zeros(shape[:2], bool)
    for each in conditions:
        a, b = each.as_a[points], each.as_b[points]
        if each.split:
            following, accepts = each.split.automaton.following, each.split.automaton.accepts
            neutral &= neutral_at(each.split.automaton, a, b, may_end)
            is_boundary |= neutral & np.expand_dims(_ends_piece(each.split, a, b), axis)
            # Later steps may see the end of their text in place of `c`.
            may_end |= np.reshape(accepts[following[:, b]].any((0, 2)), (-1, 1)) | (following[START, b] != DEAD)
        elif each.neutral is not None:
            neutral &= np.expand_dims(each.neutral[np.ix_(a, b)], axis)
    return is_boundary


def _neutral_ahead(automaton: Automaton, a: Array, b: Array, may_end: Array) -> Array:
    following, accepts = automaton.following, automaton.accepts
    dies = (following == DEAD) & ~accepts
    after_b = following[:, b]
    fares_alike = (accepts[:, b] == accepts[:, _END:])[:, :, None] & dies[after_b][:, :, b]
    fares_alike &= dies[after_b, _END][:, :, None] | ~may_end
    return np.array([fares_alike[np.unique(following[:, each])].all(0) for each in a])


def _neutral_behind(automaton: Automaton, a: Array, b: Array, _: Array) -> Array:
    following, like_the_end = automaton.following, _like_the_end(automaton)[:, b]
    # A match under way has come through `z`, or starts at `a`.
    return np.array([like_the_end[following[np.union1d(following[:, z], [START])][:, a]].all(0) for z in a])
