"""Move the cuts in a long document to where they change nothing."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from pragya_tok.corpus.inputs import Input, find_inputs
from pragya_tok.corpus.options import MAX_RECORD_BYTES, Fragment, Reading
from pragya_tok.corpus.reading import Documents, Part, read_part
from pragya_tok.progress import progress_bar
from pragya_tok.runtime.folder.location import Source

SafeCut = Callable[[str, int], int | None]
_TRIES = range(1 << 15, 1 << 17, 997)
_WORD_END = re.compile(r"(?<=\w)[ \n]")


def read_whole_words(source: Input, reading: Reading) -> Iterator[Documents]:
    """All of an input, with long documents cut after a word, which is good enough for counting."""
    return recut(read_part(Part(source, size=source.size or 0), reading), _word_end, source.label)


def texts_in(
    files: Source | Iterable[Source], reading: Reading, progress: bool = False, skipping: Path | None = None
) -> Iterator[str]:
    """The files' documents; a very long one comes in parts that end with a word. A wrong name raises at once."""
    return _texts(find_inputs(files, skipping), reading, progress)


def _texts(inputs: Sequence[Input], reading: Reading, progress: bool) -> Iterator[str]:
    with progress_bar("Reading", sum(source.size or 0 for source in inputs) or None, progress) as bar:
        yield from texts_of(inputs, reading, bar)


def texts_of(inputs: Sequence[Input], reading: Reading, bar: tqdm) -> Iterator[str]:
    for source in inputs:
        for texts, size in read_whole_words(source, reading):
            yield from texts
            bar.update(size if source.size else sum(map(len, texts)))


def _word_end(text: str, start: int) -> int:
    return found.start() if (found := _WORD_END.search(text, start)) else start


def stretches(text: str, size: int = 4000) -> Iterator[str]:
    """The text in parts of about this many characters, each ending with a word."""
    start = 0
    while len(text) - start > 2 * size:
        end = found.start() if (found := _WORD_END.search(text, start + size)) else len(text)
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def recut(batches: Iterable[Documents], safe_cut: SafeCut, label: str) -> Iterator[Documents]:
    """The same batches, with each `Fragment` ending at a safe cut. Where there is none, fragments are joined."""
    held = ""
    for texts, size in batches:
        if not texts:
            yield Documents(texts, size)
            continue
        goes_on = isinstance(texts[-1], Fragment)
        if held:
            texts, held = [held + texts[0], *texts[1:]], ""
        if goes_on:
            *texts, held = texts
            cuts = (safe_cut(held, len(held) - back) for back in _TRIES if back < len(held))
            if cut := next(filter(None, cuts), None):
                texts, held = [*texts, Fragment(held[:cut])], held[cut:]
            elif len(held) > MAX_RECORD_BYTES:
                raise ValueError(
                    f"{label} is one document of more than {MAX_RECORD_BYTES >> 20} MB, which this tokenizer cannot "
                    "take in parts. Pass --split line or --split paragraph."
                )
        yield Documents(texts, size)
