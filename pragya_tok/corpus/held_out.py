"""Set a sample of a stream of texts aside, to measure on."""

from collections.abc import Iterable, Iterator

from pragya_tok.corpus.joining import stretches
from pragya_tok.corpus.reading import many_texts

_ONE_IN, _MOST_CHARACTERS = 20, 100_000


class HoldingOut:
    """Passes texts on, less one stretch of text in twenty, until it has enough. Without `holds`, it only looks.

    Given the texts' rough `size` in all, it takes fewer stretches, so that the sample comes from all over.
    """

    def __init__(self, texts: Iterable[str], holds: bool = True, size: int = 0) -> None:
        self._texts, self.holds, self._one_in = many_texts(texts), holds, max(size // _MOST_CHARACTERS, _ONE_IN)
        self.held: list[str] = []
        self.first: list[str] = []  # what came before any was held

    def __iter__(self) -> Iterator[str]:
        number = size = 0
        for text in self._texts:
            if size >= _MOST_CHARACTERS or not isinstance(text, str):
                yield text
                continue
            for stretch in stretches(text):
                number += 1
                if is_held := number % self._one_in == 0 and size < _MOST_CHARACTERS:
                    self.held.append(stretch)
                    size += len(stretch)
                elif number < _ONE_IN:
                    self.first.append(stretch)
                if not (is_held and self.holds):
                    yield stretch

    def sample(self) -> dict[str, list[str]]:
        return (
            {"held-out text": self.held} if self.held else {"the text, which is too short to hold any out": self.first}
        )
