"""Read an input, or one part of it, as batches of documents."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from pragya_tok.corpus.columns import read_arrow, read_parquet
from pragya_tok.corpus.compression import DAMAGE
from pragya_tok.corpus.delimited import read_delimited
from pragya_tok.corpus.inputs import MAGIC, UTF16_MARKS, Input, Opened, find_inputs, opened
from pragya_tok.corpus.json_files import read_json, read_json_lines
from pragya_tok.corpus.options import BATCH_BYTES, BadRecordError, Fragment, NotSkippableError, Reading
from pragya_tok.corpus.prose import read_pdf, read_text
from pragya_tok.corpus.records import Records
from pragya_tok.runtime.folder.location import Source

if TYPE_CHECKING:
    from typing_extensions import Buffer

# A rough cost of a document beyond its characters, so that a batch of tiny ones stays small too.
DOCUMENT_COST = 64
_STARTS_AS_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')


@dataclass(frozen=True)
class Part:
    """A whole input, or the `span` of it: whole lines by their bytes, or Parquet's row groups."""

    source: Input
    span: range | None = None
    size: int = 0  # its share of the file's bytes


class Documents(NamedTuple):
    texts: list[str]  # the last may be a `Fragment`
    size: int  # the bytes of the file that were read for them


def format_of(source: Input, file: Opened, reading: Reading) -> str:
    head = file.stream.peek(4096).removeprefix(codecs.BOM_UTF8)
    if head.startswith(UTF16_MARKS) or head[1:8:2] == bytes(4):
        raise ValueError("it is UTF-16. Save it as UTF-8")
    if named := reading.format or source.named_format:
        return named
    if found := [kind for magic, kind in MAGIC.items() if head.startswith(magic)]:
        return found[0]
    if b"\0" in head:
        raise ValueError("it is not text, or any other format that can be read. Unpack or convert it, or leave it out")
    return "json" if _STARTS_AS_JSON.match(head) else "text"


def is_json_lines(file: Opened, kind: str) -> bool:
    """Corpora such as C4 call their JSON Lines `.json`."""
    return kind == "jsonl" or (kind == "json" and bool(re.match(rb'\{"[^\n]*\}\r?\n\{"', file.stream.peek(4096))))


def read_part(part: Part, reading: Reading, records: Records | None = None) -> Generator[Documents, None, None]:
    records = records or Records(reading.field)
    with naming(part), opened(part.source) as file, ExitStack() as stack:
        kind, done = format_of(part.source, file, reading), 0
        # A row group's share is known only once it has been read.
        follows_file = part.size and not (kind == "parquet" and part.span)
        for texts in _batches(part, file, kind, reading, records, stack):
            read = file.raw.tell() - (part.span.start if part.span else 0) if follows_file else 0
            size = max(min(read, part.size) - done, 0)
            done += size
            yield Documents(texts, size)
        yield Documents([], part.size - done)


@contextmanager
def naming(part: Part) -> Iterator[None]:
    """Say in which file, and where in it, an error arose."""
    source = part.source
    try:
        yield
    except BadRecordError as error:
        number = error.number + (_lines_before(part) if error.unit == "line" else 0)
        raise ValueError(f"{source.label}, {error.unit} {number}: {error.cause.rstrip('.')}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{source.label}{_first_bad_line(source)}: not UTF-8 text. Save the file as UTF-8.") from None
    except NotSkippableError:
        raise
    except (ValueError, *DAMAGE) as error:
        raise ValueError(f"Cannot read {source.label}: {str(error).rstrip('.')}.") from None


def _batches(
    part: Part, file: Opened, kind: str, reading: Reading, records: Records, stack: ExitStack
) -> Iterator[list[str]]:
    stream: BinaryIO = file.stream
    label = part.source.label
    if kind in ("parquet", "arrow", "pdf"):
        if file.is_compressed or not stream.seekable():
            stream = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file.stream, stream)
            stream.seek(0)
        if kind == "pdf":
            return batched(read_pdf(stream, reading, label))
        return batched(read_parquet(stream, records, part.span) if kind == "parquet" else read_arrow(stream, records))
    by_line = is_json_lines(file, kind)
    if part.span is not None:
        stream.seek(part.span.start)
    stream = io.BufferedReader(_Limited(stream, len(part.span) if part.span is not None else sys.maxsize))
    if by_line:
        return read_json_lines(stream, records)
    if kind == "text":
        return batched(read_text(stream, reading, is_file_start=not (part.span and part.span.start)))
    if kind == "json":
        return batched(read_json(stream, records))
    return batched(read_delimited(stream, records, label, kind, is_stated=bool(reading.format)))


def many_texts(texts: Iterable[str]) -> Iterable[str]:
    """One string would be taken for a text of each of its characters, and is more often meant as a file's name."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError(
            "Cannot take one str or path as texts. Pass a list of them, or pragya_tok.read_documents(files)."
        )
    return texts


def batched(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"Every text must be a str, not {type(text).__name__}.")
        batch.append(text)
        size += len(text) + DOCUMENT_COST
        if size >= BATCH_BYTES or isinstance(text, Fragment):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def read_documents(
    files: Source | Iterable[Source], *, field: str | None = None, split: str | None = None, format: str | None = None
) -> Iterator[str]:
    """Yield each document in some files, folders or globs, as the commands read them.

    `field` is the key or column that holds the text. `split` makes each "line" or "paragraph" of a text file a
    document. `format`, such as "jsonl", overrides the files' names.

    >>> tok = pragya_tok.train(pragya_tok.read_documents(["corpus", "more/*.jsonl.zst"], field="body"))
    """
    held: list[str] = []
    for source in find_inputs(files):
        for texts, _ in read_part(Part(source), Reading(field, split, format)):
            for text in texts:
                held.append(text)
                if not isinstance(text, Fragment):
                    yield "".join(held)
                    held = []


class _Limited(io.RawIOBase):
    """The next `size` bytes of a file. Closing it, as a text wrapper does when it goes, leaves the file open."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._left = cast(io.BufferedIOBase, file), size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "Buffer") -> int:
        count: int = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


def _lines_before(part: Part) -> int:
    if not (part.span and part.source.path):
        return 0
    with part.source.path.open("rb") as file:
        before = _Limited(file, part.span.start)
        return sum(block.count(b"\n") for block in iter(lambda: before.read(BATCH_BYTES), b"") if block)


def _first_bad_line(source: Input) -> str:
    if source.size:
        with opened(source) as file:
            decoder, line = codecs.getincrementaldecoder("utf-8")(), 1
            while block := file.stream.readline(BATCH_BYTES):
                try:
                    decoder.decode(block)
                except UnicodeDecodeError:
                    break
                line += block.endswith(b"\n")
            return f", line {line}"
    return ""
