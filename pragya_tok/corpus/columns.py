"""Parquet and Arrow."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from pragya_tok.corpus.options import BATCH_BYTES
from pragya_tok.corpus.records import Records, text_key

if TYPE_CHECKING:
    from pyarrow import RecordBatch

# What a chat's record may hold beside its turns.
CHAT_KEYS = ("tools", "system", "documents", "chat_template_kwargs")
_MOST_ROWS = 1024


def read_parquet(file: BinaryIO, records: Records, groups: range | None) -> Iterator[str]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file, buffer_size=BATCH_BYTES, pre_buffer=False)
    columns = _needed(table.schema_arrow.names, records)
    groups = range(table.num_row_groups) if groups is None else groups
    before = sum(table.metadata.row_group(group).num_rows for group in range(groups.start))
    for group in groups:
        facts = table.metadata.row_group(group)
        size = min(max(BATCH_BYTES * facts.num_rows // max(facts.total_byte_size, 1), 1), _MOST_ROWS)
        yield from _rows(table.iter_batches(size, [group], columns, use_threads=False), columns, records, before)
        before += facts.num_rows


def row_group_sizes(file: BinaryIO) -> list[int]:
    import pyarrow.parquet

    facts = pyarrow.parquet.read_metadata(file)
    return [facts.row_group(group).total_byte_size for group in range(facts.num_row_groups)]


def read_arrow(file: BinaryIO, records: Records) -> Iterator[str]:
    """`datasets` writes Arrow's stream format, and Feather is its file format."""
    import pyarrow.ipc

    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    reader = pyarrow.ipc.open_stream(file) if is_stream else pyarrow.ipc.open_file(file)
    batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    slices = (batch.slice(at, _MOST_ROWS) for batch in batches for at in range(0, len(batch), _MOST_ROWS))
    return _rows(slices, _needed(reader.schema.names, records), records, 0)


def _needed(names: list[str], records: Records) -> list[str]:
    """The text's column comes first."""
    key = text_key(names, records.field)
    return [key, *(name for name in CHAT_KEYS if records.render and name in names and name != key)]


def _rows(batches: Iterable["RecordBatch"], columns: list[str], records: Records, before: int) -> Iterator[str]:
    rows = (cells for batch in batches for cells in zip(*(batch[name].to_pylist() for name in columns), strict=True))
    for number, cells in enumerate(rows, before + 1):
        if type(cells[0]) is str:
            yield cells[0]
        else:
            yield from records.documents(dict(zip(columns, map(_without_nulls, cells), strict=True)), number, "row")


def _without_nulls(value: object) -> object:
    """A column gives each of its objects the keys of all the others, as nulls, which a chat template would write."""
    if isinstance(value, list):
        return list(map(_without_nulls, value))
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None or key == "content"}
    return value
