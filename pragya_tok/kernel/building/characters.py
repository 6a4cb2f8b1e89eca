"""Ask a normalizer what it does to each character, and work out where that depends on the characters before."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from pragya_tok.kernel.building.packing import padded
from pragya_tok.kernel.cutting.syntax import UnsupportedError
from pragya_tok.kernel.recipe import Context, Normalize, Replace
from pragya_tok.kernel.tables import CHANGES, IS_ORDERED, IS_RARE, JOINS, NOT_ANCHOR, VANISHES_AFTER_CR, Characters

# Past this lie only tags, variation selectors and private characters, which are left to the library.
PROBED = 0x32400
# No normalizer changes this, and no character combines with it.
_SEPARATOR = "#0%"
_LONGEST_TEXT, _MOST_TEXT = 127, 1 << 18
_EMOJI = range(0x1F000, 0x1FB00)
# In a grapheme, the first stand before their base; the others follow it, though they are no marks.
_PREPENDED = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e"
_EXTENDING = "\u200c\u200d\u0e33\u0eb3\uff9e\uff9f"
# tokenizers looks a grapheme up whole if it is shorter than this many bytes.
_WHOLE_GRAPHEME = 6


@dataclass
class CharacterMap:
    """A `Characters` table while it is worked out. All of it is by character."""

    changes: dict[str, str]
    size: int
    flags: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    orders: dict[str, tuple[int, int]] = field(default_factory=dict)  # lead and trail
    pairs: set[str] = field(default_factory=set)

    def table(self) -> Characters:
        entries, (leads, trails) = np.zeros(self.size, np.uint32), np.zeros((2, self.size), np.uint8)
        places: dict[bytes, int] = {}
        used = 0
        for char, text in self.changes.items():
            if (data := text.encode()) not in places:
                places[data], used = used, used + len(data)
            fits = len(data) <= _LONGEST_TEXT and used < _MOST_TEXT
            entries[ord(char)] = places[data] << 14 | len(data) << 7 | CHANGES if fits else IS_RARE
        for char, order in self.orders.items():
            leads[ord(char)], trails[ord(char)] = order
        joining = {pair[1]: JOINS for pair in self.pairs}
        for flags in (self.flags, joining, dict.fromkeys(self.orders, IS_ORDERED)):
            entries[list(map(ord, flags))] |= np.fromiter(flags.values(), np.uint32)
        return Characters(
            entries=entries,
            texts=padded(b"".join(places)),
            leads=leads,
            trails=trails,
            pairs=sorted(ord(pair[0]) << 21 | ord(pair[1]) for pair in self.pairs),
            later_entry=IS_RARE * (self.size == PROBED),
        )


@cache
def _probed_characters() -> list[str]:
    return [chr(point) for point in range(PROBED) if not 0xD800 <= point < 0xE000]


def character_map(step: Normalize | Replace) -> CharacterMap:
    if isinstance(step, Replace):
        return CharacterMap({step.character: step.text}, ord(step.character) + 1)
    characters = _probed_characters()
    results = step.convert(_SEPARATOR.join(["", *characters, ""])).split(_SEPARATOR)[1:-1]
    if len(results) != len(characters):
        raise UnsupportedError("its normalizer does not work a character at a time")
    found = CharacterMap({char: text for char, text in zip(characters, results, strict=True) if char != text}, PROBED)
    if step.context in (Context.ORDER, Context.COMPOSITION):
        _add_unicode_rules(found, composes=step.context is Context.COMPOSITION)
    elif step.context is not Context.NONE:
        found.pairs = {pair for pair in _key_openings(step.charsmap) if max(pair) < chr(PROBED)}
    if step.context is Context.GRAPHEMES:
        _add_grapheme_rules(found)
    elif step.context is Context.PREFIXES:
        # sentencepiece gives a character that vanishes to the token before it, which no table can say.
        found.flags.update({char: IS_RARE for char, text in found.changes.items() if not text})
    return found


@cache
def _compositions() -> list[str]:
    """Every two characters that NFC may join. Unicode promises that these never change for assigned characters."""
    parts = (unicodedata.decomposition(char).split() for char in _probed_characters())
    pairs = ["".join(chr(int(code, 16)) for code in pair) for pair in parts if len(pair) == 2 and pair[0][0] != "<"]
    pairs = [pair for pair in pairs if len(unicodedata.normalize("NFC", pair)) == 1]
    pairs += [chr(first) + chr(vowel) for first in range(0x1100, 0x1113) for vowel in range(0x1161, 0x1176)]
    return pairs + [chr(open) + chr(last) for open in range(0xAC00, 0xD7A4, 28) for last in range(0x11A8, 0x11C3)]


def _add_unicode_rules(found: CharacterMap, composes: bool) -> None:
    pairs = _compositions() if composes else []
    firsts, seconds = ({pair[side]: list[str]() for pair in pairs} for side in (0, 1))
    for char in _probed_characters():
        text = found.changes.get(char, char)
        if unicodedata.category(char) == "Cn" and ord(char) not in _EMOJI:
            found.flags[char] |= IS_RARE  # The library may know it as a mark.
        starters = [each for each in text if not unicodedata.combining(each)]
        if not starters:
            found.flags[char] |= NOT_ANCHOR
        elif starters[-1] in firsts:
            firsts[starters[-1]].append(char)
        if parts := unicodedata.normalize("NFD", text):
            if any(order := (unicodedata.combining(parts[0]), unicodedata.combining(parts[-1]))):
                found.orders[char] = order
            if parts[0] in seconds:
                seconds[parts[0]].append(char)
    found.pairs = {anchor + char for pair in pairs for anchor in firsts[pair[0]] for char in seconds[pair[1]]}


def _add_grapheme_rules(found: CharacterMap) -> None:
    """A short grapheme whose first character changes loses the rest of its characters. CR LF is such a one."""
    for char in _probed_characters():
        category, width = unicodedata.category(char), len(char.encode())
        lead = width if category[0] == "M" or (category == "Cn" and width < 4) or char in _EXTENDING else 0
        trail = _WHOLE_GRAPHEME - width if char in found.changes and category != "Cc" else 0
        if lead or trail:
            found.orders[char] = lead, trail
    found.flags.update({char: IS_RARE for char in _PREPENDED if char in found.changes})
    if "\r" in found.changes:
        found.flags["\n"] |= VANISHES_AFTER_CR


def _key_openings(charsmap: bytes) -> Iterable[str]:
    """The first two characters of each longer key. The map is a size, a Darts double array, and the replacements."""
    units = np.frombuffer(charsmap, "<u4", int.from_bytes(charsmap[:4], "little") // 4, 4).astype(np.int64)
    labels = np.arange(1, 256)

    @cache
    def children(node: int) -> list[tuple[int, int]]:
        unit = int(units[node])
        places = (node ^ (unit >> 10 << ((unit & 1 << 9) >> 6)) ^ labels) % len(units)
        is_child = units[places] & (1 << 31 | 0xFF) == labels
        return list(zip(labels[is_child].tolist(), places[is_child].tolist(), strict=True))

    def walk(node: int, key: bytes) -> Iterator[str]:
        text = key.decode(errors="ignore")
        if len(text) == 2:
            yield text
        elif len(key) < 8:
            for label, child in children(node):
                yield from walk(child, key + bytes([label]))

    return walk(0, b"")
