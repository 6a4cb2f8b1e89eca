"""`pragya-tok train`: weight the files, train, and measure the result on each of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pragya_tok.api.tokenizer import Tokenizer
from pragya_tok.corpus.held_out import HoldingOut
from pragya_tok.corpus.inputs import Input, find_inputs
from pragya_tok.corpus.joining import texts_of
from pragya_tok.corpus.options import Reading
from pragya_tok.progress import progress_bar
from pragya_tok.runtime.engine import Engine
from pragya_tok.runtime.unicode import to_utf8
from pragya_tok.training.train import train

# With more files than this, the report goes by the names that were given.
MOST_ROWS = 12
# In characters. From a smaller input nothing is held out, as the vocabulary needs all of it.
ENOUGH_TO_HOLD_OUT = 500_000
CURVE_POINTS = 12


@dataclass(frozen=True)
class Sample:
    """Some of one input's text."""

    label: str
    weight: float
    texts: list[str]
    is_held_out: bool

    def bytes_per_token(self, engine: Engine) -> float | None:
        tokens = len(engine.encode(self.texts, engine.specials).ids)
        return sum(map(len, to_utf8(self.texts))) / tokens if tokens else None


def train_on_files(
    files: Sequence[str], weights: Mapping[str, float], reading: Reading, out: Path, **options: Any
) -> tuple[Tokenizer, list[Sample]]:
    """A file that only `weights` names is read too. `options` are those of `train`."""
    groups = _groups(files, weights, out)
    size = sum(source.size or 0 for inputs in groups.values() for source in inputs)
    with progress_bar("Reading", size or None) as bar:
        streams = [HoldingOut(texts_of(inputs, reading, bar), after=ENOUGH_TO_HOLD_OUT) for inputs in groups.values()]
        weighted = [(stream, weight) for stream, (_, weight) in zip(streams, groups, strict=True)]
        tok = train((), weighted=weighted, **options)
    return tok, [
        Sample(label, weight, stream.held or stream.first, bool(stream.held))
        for stream, (label, weight) in zip(streams, groups, strict=True)
    ]


def _groups(files: Sequence[str], weights: Mapping[str, float], out: Path) -> dict[tuple[str, float], list[Input]]:
    """The inputs, by the label and weight of their row in the report. Of two weights for a file, the later counts."""
    find_inputs(files, out)  # It refuses a name that is given twice.
    found: dict[Path | None, tuple[Input, str, float]] = {}
    for name, weight in [*dict.fromkeys(files, 1.0).items(), *weights.items()]:
        found |= {each.path and each.path.resolve(): (each, name, weight) for each in find_inputs(name, out)}
    names = {name for _, name, _ in found.values()}
    groups: dict[tuple[str, float], list[Input]] = {}
    for source, name, weight in found.values():
        many = name if len(names) <= MOST_ROWS or name in weights else "the other files"
        groups.setdefault((source.label if len(found) <= MOST_ROWS else many, weight), []).append(source)
    return groups


def parsed_weights(given: Iterable[str]) -> dict[str, float]:
    weights = {}
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            weights[name] = float(number)
        except ValueError:
            name = ""
        if not name or not math.isfinite(weights[name]):
            raise ValueError(f"Cannot read --weight {text!r}. Give FILE=W, such as hindi.txt=5.")
    return weights


def smaller_vocabularies(tok: Tokenizer) -> Iterator[Engine]:
    """What training would have given at smaller sizes. BPE learns a token at a time, so those are this one's start."""
    engine = tok.engine.editable()
    learned = list(dict.fromkeys(engine.vocab[engine.joined(*merge)] for merge in engine.merge_list()))
    base = len(tok) - len(learned)
    for size in np.unique(np.geomspace(max(base, len(tok) // 32), len(tok), CURVE_POINTS).round().astype(int)):
        kept = sorted(engine.tokens.keys() - set(learned[size - base :]))
        yield engine.restricted({id: new for new, id in enumerate(kept)})


def plot_sizes(tok: Tokenizer, samples: Sequence[Sample], path: Path) -> None:
    """Bytes per token against the vocabulary's size, a line for each input."""
    import matplotlib
    from matplotlib.figure import Figure

    points = {engine.size: [each.bytes_per_token(engine) for each in samples] for engine in smaller_vocabularies(tok)}
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((8, 5), layout="constrained")
        axes = figure.subplots()
        lines = axes.plot(list(points), np.array(list(points.values()), float), marker="o", markersize=3)
        axes.set(xlabel="Vocabulary size", ylabel="Bytes per token (more is better)")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.3)
        labels = [each.label[-40:] + " (training text)" * (not each.is_held_out) for each in samples]
        figure.legend(lines, labels, loc="outside upper center", ncols=min(len(labels), 3), frameon=False)
        figure.savefig(path, dpi=120)
