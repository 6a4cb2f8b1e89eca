"""Plain text and PDF."""

import io
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

from pragya_tok.corpus.options import BATCH_BYTES, MAX_RECORD_BYTES, Fragment, Reading, too_long

logger = logging.getLogger("pragya_tok")

_PDFIUM = threading.Lock()  # It is not safe for two threads.
_SEPARATORS = {"line": re.compile("\n"), "paragraph": re.compile(r"\n[ \t]*\n")}


def read_text(stream: BinaryIO, reading: Reading, is_file_start: bool = True) -> Iterator[str]:
    file = io.TextIOWrapper(stream, "utf-8-sig" if is_file_start else "utf-8")
    return _documents(iter(lambda: file.read(BATCH_BYTES), ""), reading.split)


def _documents(blocks: Iterable[str], split: str | None) -> Iterator[str]:
    held: list[str] = []
    for block in blocks:
        if split is None:
            yield from map(Fragment, held)
            held = [block]
            continue
        held.append(block)
        if _SEPARATORS[split].search("".join(held[-2:])):
            *whole, rest = _SEPARATORS[split].split("".join(held))
            held = [rest]
            yield from _trimmed(whole)
        if sum(map(len, held)) > MAX_RECORD_BYTES:
            raise ValueError(too_long())
    yield from _trimmed(_SEPARATORS[split].split("".join(held))) if split else held


def _trimmed(documents: list[str]) -> Iterator[str]:
    for document in documents:
        if document and not document.isspace():
            start = document.rfind("\n", 0, len(document) - len(document.lstrip())) + 1
            end = document.find("\n", len(document.rstrip()))
            yield document[start : end if end >= 0 else None]


def read_pdf(file: BinaryIO, reading: Reading, label: str) -> Iterator[str]:
    import pypdfium2

    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(file)) as document:
            # PDFium ends the lines that it lays out with CRLF, and marks a hyphen at a line's end with U+FFFE.
            pages = [
                page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "") for page in document
            ]
    except pypdfium2.PdfiumError as error:
        raise ValueError(f"it is damaged, or needs a password ({error})") from None
    empty = [number for number, page in enumerate(pages, 1) if not page.strip()]
    if len(empty) == len(pages):
        raise ValueError("this PDF has no text; it may be a scan. Run OCR on it first")
    if empty:
        logger.warning(
            "%s: %d of %d pages have no text, the first being page %d.", label, len(empty), len(pages), empty[0]
        )
    return _documents(["\n\n".join(page for page in pages if page.strip())], reading.split)
