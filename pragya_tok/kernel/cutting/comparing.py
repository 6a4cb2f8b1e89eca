"""Do two patterns cut every text alike, however they are spelled?"""

import unicodedata
from collections import deque
from functools import cache

import numpy as np

from pragya_tok.kernel.cutting.automaton import MAX_CLASSES, Automaton
from pragya_tok.kernel.cutting.charsets import sample_characters
from pragya_tok.kernel.cutting.splitter import START
from pragya_tok.runtime.ragged import Array
from pragya_tok.runtime.unicode import code_points

_LONG_S = "ſ"
_State = tuple[int, int, bool]


def text_cut_differently(one: Automaton, other: Automaton) -> str | None:
    """The shortest text whose first piece differs between the two, or `None` if there is no such text.

    Both automata read every text at once. Beside their states goes whether their latest matches end at the same place.
    """
    points = _settled_characters()
    classes = [automaton.splitter.classes[points].astype(np.int64) for automaton in (one, other)]
    _, samples = np.unique(classes[0] * (MAX_CLASSES + 1) + classes[1], return_index=True)
    alphabet = [(chr(points[at]), int(classes[0][at]), int(classes[1][at])) for at in np.sort(samples)]
    texts, waiting = {(START, START, True): ""}, deque([(START, START, True)])
    while waiting:
        state = waiting.popleft()
        if not _step(one, other, state, -1, -1)[-1]:  # The last class is the end of the text.
            return texts[state]
        for character, column, other_column in alphabet:
            following = _step(one, other, state, column, other_column)
            if following not in texts:
                texts[following] = texts[state] + character
                waiting.append(following)
    return None


def _step(one: Automaton, other: Automaton, state: _State, column: int, other_column: int) -> _State:
    first, second = (state[0], column), (state[1], other_column)
    ends = bool(one.accepts[first]), bool(other.accepts[second])
    return int(one.following[first]), int(other.following[second]), all(ends) if any(ends) else state[2]


@cache
def _settled_characters() -> Array:
    """Those that any regex engine puts in the same classes, with ordinary letters first to make examples readable.

    That leaves out characters that are too new for this Python, and the long s, which only some engines take for an s.
    """
    known = (char for char in sample_characters() if unicodedata.category(char) != "Cn" and char != _LONG_S)
    return code_points("abc123 .\n" + "".join(known))
