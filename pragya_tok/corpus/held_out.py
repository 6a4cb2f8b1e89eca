"""Set a sample of a stream of texts aside, to measure on."""

from collections.abc import Iterable, Iterator

from pragya_tok.corpus.joining import stretches
from pragya_tok.corpus.reading import many_texts

# In characters.
_PORTION, _FIRST = 2_000, 40_000


class HoldingOut:
    """Passes texts on, less some portions of them. Without `holds`, it only looks.

    The first comes `after` so many characters. At most a twentieth is held, and the gaps grow, so that a small sample
    comes from all over. Only the text decides, so a pipe or a compressed file gives the same result as a plain one.
    """

    def __init__(self, texts: Iterable[str], holds: bool = True, after: int = 10_000) -> None:
        self._texts, self._holds, self._after = many_texts(texts), holds, after
        self.held: list[str] = []
        self.first: list[str] = []  # some of what came before any was held

    def __iter__(self) -> Iterator[str]:
        seen, due, portion = 0, self._after, 0
        for text in self._texts:
            if not isinstance(text, str):  # Whoever reads the texts refuses it.
                yield text
                continue
            if seen < _FIRST:
                self.first.append(text[:_FIRST])
            if seen + len(text) <= due:
                seen += len(text)
                yield text
                continue
            for stretch in stretches(text):
                if is_held := seen >= due:
                    self.held.append(stretch)
                    portion += len(stretch)
                if not (is_held and self._holds):
                    yield stretch
                seen += len(stretch)
                if portion >= min(_PORTION, seen / 20):
                    due, portion = seen + max(19 * portion, seen // 8), 0

    def sample(self) -> dict[str, list[str]]:
        return (
            {"held-out text": self.held} if self.held else {"the text, which is too short to hold any out": self.first}
        )
