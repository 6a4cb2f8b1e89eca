"""CSV and TSV."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from pragya_tok.corpus.options import MAX_RECORD_BYTES, BadRecordError, too_long
from pragya_tok.corpus.records import TEXT, Records, matching, no_such_field

logger = logging.getLogger("pragya_tok")

SEPARATORS = ",;\t|"
# With one column there is no separator, and a comma is part of the text.
NO_SEPARATOR = "\x1f"
HEADER_SEARCH = 50
# In characters: how far past a TSV file's first quote the evidence of what its quotes mean is sought.
QUOTING_SEARCH = 4 << 20
_COLUMN_NAME = re.compile(r'"?\w+([ .-]\w+)?"?')

Rows = Iterator[tuple[int, list[str]]]  # each with the number of its first line


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def read_delimited(stream: BinaryIO, records: Records, label: str, kind: str, is_stated: bool) -> Iterator[str]:
    """The header is the first line that names the text's column, and its separator is the file's."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    file = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    lines = iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")
    top = list(islice(lines, HEADER_SEARCH))
    if not "".join(top).strip():
        return
    header = _find_header(top, records.field)
    if any(map(_has_text, top[: header.line - 1])):
        logger.warning("%s: the header is on line %d, and what stands above it was skipped.", label, header.line)
    column, width = header.cells.index(matching(header.cells, records.field or TEXT) or ""), len(header.cells)
    body, has_tabs = chain(top[header.line :], lines), kind == "tsv" or header.separator == "\t"
    if kind == "plain-tsv":
        rows = _plain_rows(body, header, header.line + 1)
    elif has_tabs and not (is_stated and kind == "csv") and '"' not in top[header.line - 1]:
        rows = _rows_either_way(body, header)
    else:
        rows = _quoted_rows(body, header, header.line + 1)
    for line, row in rows:
        if any(map(str.strip, row)) and row != header.cells:
            if len(row) > column and not any(map(str.strip, row[width:])):
                yield row[column]
            else:
                records.on_bad(
                    BadRecordError(line, f"it has {len(row)} cells, and the header {width}. Check its quotes")
                )


def _plain_rows(lines: Iterable[str], header: _Header, first: int) -> Rows:
    return enumerate((line.rstrip("\r\n").split(header.separator) for line in lines), first)


def _quoted_rows(lines: Iterable[str], header: _Header, first: int) -> Rows:
    names = header.cells[1:]
    is_spaced = bool(names) and all(name.startswith(" ") and not name.endswith(" ") for name in names)
    rows = csv.reader(lines, delimiter=header.separator, strict=True, skipinitialspace=is_spaced)
    line = first
    try:
        for row in rows:
            yield line, row
            line = first + rows.line_num
    except csv.Error as error:
        cause = too_long() if "limit" in str(error) else f"a quote is not closed or not doubled ({error})"
        raise BadRecordError(line, cause) from None


def _rows_either_way(lines: Iterator[str], header: _Header) -> Rows:
    """Spreadsheets and pandas quote a TSV file's cells as in CSV. Other programs write a quote as it is."""
    for number, line in enumerate(lines, header.line + 1):
        if '"' in line:
            sample, size = [line], len(line)
            while size < QUOTING_SEARCH and (line := next(lines, "")):
                sample.append(line)
                size += len(line)
            read = _quoted_rows if _is_quoted(sample, header, number, size < QUOTING_SEARCH) else _plain_rows
            yield from read(chain(sample, lines), header, number)
            return
        yield from _plain_rows([line], header, number)


def _is_quoted(lines: list[str], header: _Header, first: int, is_whole: bool) -> bool:
    """Whether the quotes in these lines are quoting. It raises if the lines make sense either way."""
    width, rows = len(header.cells), []
    try:
        for _, row in _quoted_rows(lines, header, first):
            rows.append(row)
    except BadRecordError as error:
        if is_whole or not rows or "end of data" not in error.cause:  # The sample may end inside a cell.
            return False
    text, cells = "".join(lines), [cell for row in rows for cell in row]
    with_quotes = [cell for cell in cells if '"' in cell]
    if any('"{}"'.format(cell.replace('"', '""')) not in text for cell in with_quotes[:100]):
        return False  # A program that quotes would have quoted that cell.
    plain = (row for _, row in _plain_rows(lines, header, first))
    misfits, plain_misfits = (sum(any(row) and len(row) != width for row in each) for each in (rows, plain))
    if with_quotes or misfits < plain_misfits:
        return True
    if width > 1 and any("\n" in cell or "\r" in cell for cell in cells):
        return False  # Each line that such a cell would swallow is a whole row.
    raise BadRecordError(
        first,
        "its quotes may be quoting, as in CSV, or part of the text. "
        "Pass --input-format csv if they are quoting, or --input-format plain-tsv if they are text",
    )


def _find_header(lines: list[str], field: str | None) -> _Header:
    widest: list[str] = []
    for number, line in enumerate(lines):
        for separator in [*(separator for separator in SEPARATORS if separator in line), NO_SEPARATOR]:
            cells = _cells(line, separator)
            is_header = matching(cells, field or TEXT) is not None and (len(cells) > 1 or separator == NO_SEPARATOR)
            if is_header and not _is_in_table(lines[:number], separator, len(cells)):
                return _Header(number + 1, separator, cells)
            if is_header:
                names = no_such_field(_cells(next(filter(_has_text, lines)), separator), field)
                raise ValueError(f"{names}. If line {number + 1} is the header, remove the lines above it")
            widest = cells if number < 5 and _filled(cells) > _filled(widest) else widest
    raise ValueError(no_such_field(widest, field))


def _is_in_table(above: list[str], separator: str, width: int) -> bool:
    """Whether a line is one more row of a table that began above it. A title has another shape, or a gap below."""
    if "".join(above).count('"') % 2:
        return True
    if width == 1:
        return any(map(_has_text, above[-1:])) and bool(_COLUMN_NAME.fullmatch(next(filter(_has_text, above)).strip()))
    alike = [len(cells := _cells(line, separator)) == width and _filled(cells) > 1 for line in above]
    return any(alike[-1:]) or (any(alike) and sum(alike) == sum(map(_has_text, above)))


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.replace('"', "") if cell.startswith(' "') else cell
        for cell in next(csv.reader([line], delimiter=separator), [])
    ]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_text(line: str) -> bool:
    return bool(line.strip(SEPARATORS + " \r\n"))
