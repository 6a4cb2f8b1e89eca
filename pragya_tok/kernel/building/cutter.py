"""Fit the safe cuts into the eight rules and 16 classes that vector instructions can test. Cuts may be left out."""

import string
from collections.abc import Iterator
from typing import Any

import numpy as np

from pragya_tok.kernel.building.safe_cuts import SPACE, SafeCuts
from pragya_tok.kernel.cutting.charsets import CODE_POINTS
from pragya_tok.kernel.tables import NO_CHARACTER, SURROGATE, Cutter
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import code_points

RULES, CLASSES = 8, 16
# The classes that a rule allows for z, a, b and c.
Rule = tuple[Any, Any, Any, Any]


def cutter_of(cuts: SafeCuts) -> Cutter:
    weights = np.bincount(cuts.classes, _frequencies())
    rules = _best_rules(cuts, weights)
    # A class's signature has a byte for each of z, a, b and c, with a bit for each rule.
    signatures = np.zeros(len(weights), np.int64)
    for number, rule in enumerate(rules):
        signatures |= sum(allowed.astype(np.int64) << 8 * side + number for side, allowed in enumerate(rule))
    kept, class_of = _fewer(signatures, weights)
    classes = class_of[cuts.classes].astype(np.uint8)
    any_z, any_c = (sum(rule[side].all() << number for number, rule in enumerate(rules)) for side in (0, 3))
    places = [sum(bit << 8 * n for n, bit in enumerate(b for b in range(8) if bits >> b & 1)) for bits in range(256)]
    by_side = np.pad(kept, (0, CLASSES - len(kept))) >> 8 * np.arange(4)[:, None] & 0xFF
    rows = classes[:128].reshape(8, 16)
    lookups = {"encoded": _encoded(classes), "ascii_rows": np.tile(rows ^ np.pad(rows[:-1], ((1, 0), (0, 0))), 2)}
    return Cutter(classes=classes, rules=by_side, any_z=any_z, any_c=any_c, places=places, **lookups)


def _frequencies() -> Array:
    """Roughly how common each character is, in a mix of English, code and other languages."""
    shares = np.full(CODE_POINTS, 1e-9)
    for first, last, share in (
        (0xC0, 0x500, 0.05),
        (0x590, 0xE80, 0.03),
        (0x3040, 0xA000, 0.04),
        (0xAC00, 0xD7A4, 0.01),
    ):
        shares[first:last] = share / (last - first)
    for characters, share in (
        (string.ascii_uppercase + string.digits + string.punctuation + "\t\r", 0.0015),
        (",.()_-\"'", 0.008),
        ("、。，：（）।«»“”’—", 0.0007),
        (string.ascii_lowercase + "\n", 0.025),
        (" ", 0.17),
    ):
        shares[code_points(characters)] = share
    return shares


def _best_rules(cuts: SafeCuts, weights: Array) -> list[Rule]:
    """Each next rule is the one that allows the most cuts that are not allowed yet."""
    ahead, behind, space = cuts.ahead.copy(), cuts.behind.copy(), cuts.classes[SPACE]
    # A space stays with the word after it, or there would be twice as many chunks. A run of spaces leaves it its last.
    before_last = ahead[space, space] & (np.arange(len(weights) + 1) != space)
    ahead[space], behind[:, space] = False, False
    ahead[space, space, :-1] = before_last[:-1]
    candidates = list({b"".join(map(bytes, rule)): rule for rule in _candidates(ahead, behind)}.values())
    # By a and b: the share of the cuts there that is still to be had.
    wanted, rules = np.outer(weights, weights), list[Rule]()
    weights = weights / weights.sum()
    while candidates and len(rules) < RULES:
        gains = [(weights @ z) * (a @ wanted @ b) * (weights @ c) for z, a, b, c in candidates]
        z, a, b, c = rule = candidates.pop(int(np.argmax(gains)))
        if max(gains) > 0:
            wanted[np.ix_(a, b)] *= 0.0 if z.all() and c.all() else (1 - (weights @ z) * (weights @ c)) / 2
            rules.append(rule)
    return rules


def _candidates(ahead: Array, behind: Array) -> Iterator[Rule]:
    """Rules that cannot be widened."""
    pair, ahead, anything = ahead[:, :, -1], ahead[:, :, :-1], np.ones(len(ahead), bool)
    for b in (*pair, *(pair[column].all(0) for column in pair.T if column.any())):
        if b.any():
            yield anything, pair[:, b].all(1), b, anything
    for first, second in np.argwhere(ahead.any(2) & ~pair):
        c = ahead[first, second]
        b = ahead[first][:, c].all(1)
        yield anything, ahead[:, b][:, :, c].all((1, 2)), b, c
    for first, second in np.argwhere(behind.any(0) & ~pair):
        z = behind[:, first, second]
        b = behind[z, first].all(0)
        yield z, behind[z][:, :, b].all((0, 2)), b, anything


def _fewer(signatures: Array, weights: Array) -> tuple[Array, Array]:
    """At most CLASSES signatures, and each class's place among them. Two are joined into what both allow."""
    kept, places = np.unique(signatures, return_inverse=True)
    while len(kept) > CLASSES:
        shares = np.bincount(places, weights)
        lost = np.bitwise_count(kept[:, None] & ~kept) * shares[:, None]
        costs = lost + lost.T + np.diag(np.full(len(kept), np.inf))
        one, other = np.unravel_index(costs.argmin(), costs.shape)
        kept[one] = kept[other] = kept[one] & kept[other]
        kept, places = np.unique(kept[places], return_inverse=True)
    return kept, places


def _encoded(classes: Array) -> Array:
    points = np.arange(0x10000)
    two, three = 0x80C0 | points >> 6 | (points & 0x3F) << 8, 0x8080E0 | points >> 12 | (points >> 6 & 0x3F) << 8
    entries = np.select(
        [points < 0x80, points < 0x800], [points | 1 << 24, two | 2 << 24], three | (points & 0x3F) << 16 | 3 << 24
    )
    entries[0xD800:0xE000] |= SURROGATE
    return entries | (classes[:0x10000].astype(np.int64) * 0x010101 | NO_CHARACTER * 0x010100) << 32
