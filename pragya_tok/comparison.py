"""`pragya-tok compare`: how well each tokenizer suits each file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.inputs import find_inputs
from pragya_tok.corpus.joining import read_whole_words
from pragya_tok.corpus.options import Fragment, Reading
from pragya_tok.progress import progress_bar
from pragya_tok.runtime.folder.location import Source
from pragya_tok.runtime.unicode import to_utf8, well_formed


@dataclass(frozen=True)
class Score:
    tokenizer: str
    file: str
    documents: int
    bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    vocabulary_used: float
    unknown_tokens: int
    exact_round_trips: int


class _Tally:
    def __init__(self, tok: Tokenizer) -> None:
        self.tok, self.uses = tok, np.zeros(len(tok), np.int64)
        self.exact, self._is_exact_so_far = 0, True

    def add(self, texts: list[str]) -> None:
        encoded = self.tok.encode_documents(texts)
        self.uses += np.bincount(encoded.ids, minlength=len(self.uses))
        for text, ids in zip(texts, encoded.rows(), strict=True):
            self._is_exact_so_far &= self.tok.decode(ids) == well_formed(text)
            if not isinstance(text, Fragment):
                self.exact, self._is_exact_so_far = self.exact + self._is_exact_so_far, True

    @property
    def unknown(self) -> int:
        return int(self.uses[self.tok.required_id("unk")]) if "unk" in self.tok.settings.roles else 0


def compare(
    tokenizers: Mapping[str, Tokenizer], files: Iterable[Source], reading: Reading, progress: bool = False
) -> Iterator[Score]:
    inputs = find_inputs(files)
    with progress_bar("Comparing", sum(source.size or 0 for source in inputs) or None, progress) as bar:
        for source in inputs:
            tallies = {name: _Tally(tok) for name, tok in tokenizers.items()}
            documents = size = words = 0
            for texts, read in read_whole_words(source, reading):
                documents += sum(not isinstance(text, Fragment) for text in texts)
                size += sum(map(len, to_utf8(texts)))
                words += sum(len(text.split()) for text in texts)
                for tally in tallies.values():
                    tally.add(texts)
                bar.update(read)
            for name, tally in tallies.items():
                tokens, used = int(tally.uses.sum()), np.count_nonzero(tally.uses) / len(tally.tok.engine.tokens)
                ratios = (size / tokens if tokens else None, tokens / words if words else None)
                yield Score(
                    name, source.label, documents, size, words, tokens, *ratios, float(used), tally.unknown, tally.exact
                )


def plot(scores: list[Score], path: Path) -> None:
    """Bytes per token, a group of bars for each file."""
    import matplotlib
    from matplotlib.figure import Figure

    names, files = (list(dict.fromkeys(getattr(score, key) for score in scores)) for key in ("tokenizer", "file"))
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((8, min(1.6 + 0.3 * len(scores) + 0.2 * len(files), 200)), layout="constrained")
        axes, height, groups = figure.subplots(), 0.8 / len(names), []
        for place, name in enumerate(names):
            values = [score.bytes_per_token or 0 for score in scores if score.tokenizer == name]
            groups.append(axes.barh(np.arange(len(files)) + place * height, values, height))
            axes.bar_label(groups[-1], fmt="%.2f", padding=3)
        axes.set_yticks(np.arange(len(files)) + 0.4 - height / 2, [file[-40:] for file in files])
        axes.set_xlabel("Bytes per token (more is better)")
        axes.invert_yaxis()
        axes.margins(x=0.1)
        figure.legend(
            groups, [str(name) for name in names], loc="outside upper center", ncols=min(len(names), 3), frameon=False
        )
        figure.savefig(path, dpi=120)
