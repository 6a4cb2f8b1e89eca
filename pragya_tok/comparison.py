"""`pragya-tok compare`: how well each tokenizer suits each file."""

from collections import Counter
from collections.abc import Iterable, Mapping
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
    vocab_size: int


class _Tally:
    def __init__(self, tok: Tokenizer) -> None:
        self.tok, self.uses = tok, np.zeros(len(tok), np.int64)
        self.counts: Counter[str] = Counter()
        self._is_exact_so_far = True

    def add(self, texts: list[str]) -> None:
        encoded = self.tok.encode_documents(texts)
        self.uses += np.bincount(encoded.ids, minlength=len(self.uses))
        for text, ids in zip(texts, encoded.rows(), strict=True):
            self._is_exact_so_far &= self.tok.decode(ids) == well_formed(text)
            if not isinstance(text, Fragment):
                self.counts.update(documents=1, exact=self._is_exact_so_far)
                self._is_exact_so_far = True

    def score(self, name: str, file: str) -> Score:
        tok, tokens, size, words = self.tok, int(self.uses.sum()), self.counts["bytes"], self.counts["words"]
        return Score(
            tokenizer=name,
            file=file,
            documents=self.counts["documents"],
            bytes=size,
            words=words,
            tokens=tokens,
            bytes_per_token=size / tokens if tokens else None,
            tokens_per_word=tokens / words if words else None,
            vocabulary_used=int(np.count_nonzero(self.uses)) / len(tok.engine.tokens),
            unknown_tokens=int(self.uses[tok.role_ids["unk"]]) if "unk" in tok.role_ids else 0,
            exact_round_trips=int(self.counts["exact"]),
            vocab_size=len(tok),
        )


def compare(
    tokenizers: Mapping[str, Tokenizer], files: Iterable[Source], reading: Reading, progress: bool = False
) -> tuple[list[Score], list[Score]]:
    """A score for each file and tokenizer, and one for each tokenizer on all the files."""
    inputs, scores = find_inputs(files), []
    totals = {name: _Tally(tok) for name, tok in tokenizers.items()}
    with progress_bar("Comparing", sum(source.size or 0 for source in inputs) or None, progress) as bar:
        for source in inputs:
            tallies = {name: _Tally(tok) for name, tok in tokenizers.items()}
            for texts, read in read_whole_words(source, reading):
                sizes = {"bytes": sum(map(len, to_utf8(texts))), "words": sum(len(text.split()) for text in texts)}
                for tally in tallies.values():
                    tally.add(texts)
                    tally.counts.update(sizes)
                bar.update(read)
            for name, tally in tallies.items():
                scores.append(tally.score(name, source.label))
                totals[name].uses += tally.uses
                totals[name].counts += tally.counts
    return scores, [tally.score(name, "total") for name, tally in totals.items()]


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
