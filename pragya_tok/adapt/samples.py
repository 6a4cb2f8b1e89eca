"""The text on which `extend` and `prune` report what they did."""

from collections.abc import Iterable, Iterator
from pydoc_data.topics import topics

from pragya_tok.corpus.joining import stretches
from pragya_tok.corpus.reading import many_texts

_ONE_IN, _MOST_CHARACTERS = 20, 100_000


class HoldingOut:
    """Passes texts on, less one stretch of text in twenty, until it has enough. Without `holds`, it only looks."""

    def __init__(self, texts: Iterable[str], holds: bool = True) -> None:
        self._texts, self._holds = many_texts(texts), holds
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
                if is_held := number % _ONE_IN == 0 and size < _MOST_CHARACTERS:
                    self.held.append(stretch)
                    size += len(stretch)
                elif number < _ONE_IN:
                    self.first.append(stretch)
                if not (is_held and self._holds):
                    yield stretch

    def sample(self) -> dict[str, list[str]]:
        return (
            {"held-out text": self.held} if self.held else {"the text, which is too short to hold any out": self.first}
        )


def english() -> dict[str, list[str]]:
    """Some English and code that comes with Python. It stands for the text that the model knew before."""
    return {"English from Python's manual": [part for name in sorted(topics)[::4] for part in stretches(topics[name])]}
