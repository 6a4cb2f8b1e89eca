"""What `extend` and `prune` need of a kind. Tokens go by their spelling in the vocabulary, such as `Ġthe` or `▁the`."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from pragya_tok.kinds.base import Kind

Merge = tuple[str, str]
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]


class Entry(NamedTuple):
    """An ordinary token to add. In BPE its `parts` are the two that a merge joins, or none for a single character.

    In other models they are the tokens that spell it so far.
    """

    token: str
    parts: Sequence[str] = ()


def earliest_merge(parts: Sequence[str], ranks: Mapping[Merge, int]) -> int | None:
    """The place of the two neighbours that BPE joins next."""
    offers = ((ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks)
    return min(offers, default=(0, None))[1]


def unigram_score(entry: Entry, scores: Mapping[str, float], lowest: float) -> float:
    """Just enough to beat its parts, and shorter new tokens. A new lowest score would change that of unknown text."""
    return max(sum(scores.get(part, lowest) for part in entry.parts) + 1e-3 * len(entry.token) ** 2, lowest)


class Editable(Kind):
    # What marks a token inside a word, as `##` does, and one at the end of a word.
    inner_prefix = end_suffix = ""
    # The regex that cuts text into words, where there is one that can be replaced.
    word_pattern: str | None = None

    def editable(self) -> "Editable":
        return self

    @property
    def byte_fallback(self) -> list[int]:
        """The ids that spell an unknown character's bytes, if it is spelled so."""
        return [self.vocab[piece] for piece in BYTE_PIECES] if self.vocab.keys() >= set(BYTE_PIECES) else []

    @property
    def unknown_id(self) -> int | None:
        return None

    def joined(self, left: str, right: str) -> str:
        return left + right.removeprefix(self.inner_prefix)

    def spelled(self, text: str) -> list[str]:
        """The words that a text is cut into, in the middle of a longer one. No token can span two."""
        if not self.adds_prefix_space:
            return self._words(text)
        # The one mark that stands in front of any text becomes as many as this one has spaces.
        body = text.lstrip(" ")
        first, *rest = self._words(body or "a") or [" "]
        first = first[0] * (len(text) - len(body)) + first[1:] * bool(body)
        return [first, *rest] if first else rest

    @abstractmethod
    def _words(self, text: str) -> list[str]: ...

    @abstractmethod
    def parts(self, word: str) -> list[str]:
        """The tokens of one of those words, or of a part of one."""

    @abstractmethod
    def merge_list(self) -> list[Merge]:
        """The earliest first; none for a model that is not BPE."""

    @abstractmethod
    def with_specials(self, renamed: Mapping[str, str], specials: Sequence[str]) -> "Editable":
        """With some special tokens `renamed`, and new ids for `specials`."""

    @abstractmethod
    def with_entries(self, entries: Sequence[Entry]) -> "Editable":
        """With these after all that there is, their merges included. One that the vocabulary has keeps its id."""

    @abstractmethod
    def restricted(self, new_ids: Mapping[int, int]) -> "Editable":
        """With only these ids, renumbered in the same order."""

    def with_pattern(self, pattern: str) -> "Editable":
        """With another `word_pattern`, if this has one."""
        raise NotImplementedError

    def ids_for(self, entries: Iterable[Entry]) -> dict[str, int]:
        """The id of each entry that needs one."""
        new = dict.fromkeys(entry.token for entry in entries if entry.token not in self.vocab)
        return {token: id for id, token in enumerate(new, self.size)}

    def merges_without(self, merges: Iterable[Sequence[str]], kept_ids: Collection[int]) -> list[Merge]:
        """Less those that use or make a token which is not kept."""
        gone = {token for id, token in self.tokens.items() if id not in kept_ids}
        return [(left, right) for left, right in merges if gone.isdisjoint((left, right, self.joined(left, right)))]
