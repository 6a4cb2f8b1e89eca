"""CSV, TSV and Parquet."""

import csv
import io
import logging
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from pragya_tok.corpus.options import BATCH_BYTES, MAX_RECORD_BYTES, BadRecordError, Reading, too_long
from pragya_tok.corpus.records import TEXT, matching, no_such_field, text_key, text_of

logger = logging.getLogger("pragya_tok")

SEPARATORS = ",;\t|"
HEADER_SEARCH = 50


def read_delimited(stream: BinaryIO, reading: Reading, label: str) -> Iterator[str]:
    """The header is the first line that names the text's column, and its separator is the file's."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    file = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    lines = iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")
    top = list(islice(lines, HEADER_SEARCH))
    if not "".join(top).strip():
        return
    skipped, separator, header = _find_header(top, reading.field)
    if any(line.strip(SEPARATORS + " \r\n") for line in top[:skipped]):
        logger.warning("%s: the header is on line %d, and what stands above it was skipped.", label, skipped + 1)
    column = header.index(matching(header, reading.field or TEXT) or "")
    is_spaced = len(header) > 1 and all(name.startswith(" ") and not name.endswith(" ") for name in header[1:])
    rows = csv.reader(chain(top[skipped + 1 :], lines), delimiter=separator, strict=True, skipinitialspace=is_spaced)
    while True:
        line = skipped + 2 + rows.line_num
        try:
            row = next(rows, None)
        except csv.Error as error:
            cause = too_long() if "limit" in str(error) else f"a quote is not closed or not doubled ({error})"
            raise BadRecordError(line, cause) from None
        if row is None:
            return
        if any(map(str.strip, row)) and row != header:
            if len(row) <= column or any(map(str.strip, row[len(header) :])):
                raise BadRecordError(line, f"it has {len(row)} cells, and the header {len(header)}. Check its quotes")
            yield row[column]


def _find_header(lines: list[str], field: str | None) -> tuple[int, str, list[str]]:
    widest: list[str] = []
    for number, line in enumerate(lines):
        for separator in (separator for separator in SEPARATORS if separator in line):
            cells = _cells(line, separator)
            if matching(cells, field or TEXT) is not None and len(cells) > 1:
                return number, separator, cells
            widest = cells if number < 5 and _filled(cells) > _filled(widest) else widest
        # With one column there is no separator, and a comma is part of the text.
        if matching(cells := _cells(line, "\x1f"), field or TEXT) is not None:
            return number, "\x1f", cells
    raise ValueError(no_such_field(widest or [next(line.strip() for line in lines if line.strip())], field))


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.replace('"', "") if cell.startswith(' "') else cell
        for cell in next(csv.reader([line], delimiter=separator), [])
    ]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def read_parquet(file: BinaryIO, reading: Reading, groups: range | None) -> Iterator[str]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file, buffer_size=BATCH_BYTES, pre_buffer=False)
    column, field = text_key(table.schema_arrow.names, reading.field), reading.field
    groups = range(table.num_row_groups) if groups is None else groups
    number = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
    for group in groups:
        facts = table.metadata.row_group(group)
        size = min(max(BATCH_BYTES * facts.num_rows // max(facts.total_byte_size, 1), 1), 1024)
        for batch in table.iter_batches(size, [group], [column], use_threads=False):
            for value in batch.column(0).to_pylist():
                number += 1
                try:
                    yield value if type(value) is str else text_of({column: value}, field)
                except ValueError as error:
                    raise BadRecordError(number, error, "row") from None


def row_group_sizes(file: BinaryIO) -> list[int]:
    import pyarrow.parquet

    facts = pyarrow.parquet.read_metadata(file)
    return [facts.row_group(group).total_byte_size for group in range(facts.num_row_groups)]
