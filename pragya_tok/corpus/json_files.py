"""JSON Lines and JSON."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import BinaryIO

import json_stream
import orjson

from pragya_tok.corpus.compression import DAMAGE
from pragya_tok.corpus.options import MAX_RECORD_BYTES, BadRecordError, NotSkippableError, too_long
from pragya_tok.corpus.records import DIALOGUES, TEXT, Records, text_key

# So many bytes of lines, and their texts, stay in the CPU's cache until they are encoded.
LINES_BLOCK = 1 << 19
PARSER_BLOCK = 1 << 12
# An escaped backslash, an escaped surrogate pair, or else an escaped lone surrogate.
_SURROGATE = re.compile(r"\\(?:(\\|u[dD][89abAB]..\\u[dD][c-fC-F]..)|u[dD][89a-fA-F]..)")


def read_json_lines(stream: BinaryIO, records: Records) -> Iterator[list[str]]:
    while lines := _next_lines(stream, records.lines + 1):
        if not (texts := _plain_texts(lines, records.field)):
            lines = b"".join(lines).splitlines()  # This also knows a lone CR.
            texts = _line_by_line(lines, records)
        records.lines += len(lines)
        yield texts


def _next_lines(stream: BinaryIO, first_line: int) -> list[bytes]:
    lines = io.BytesIO(stream.read(LINES_BLOCK)).readlines()
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += (rest := stream.readline(MAX_RECORD_BYTES))
        if len(rest) == MAX_RECORD_BYTES:
            raise BadRecordError(first_line + len(lines) - 1, too_long())
    return lines


def _plain_texts(lines: list[bytes], field: str | None) -> list[str] | None:
    """The usual case, with no Python code run for each line."""
    try:
        texts = list(map(itemgetter(field or TEXT), map(orjson.loads, lines)))
    except (ValueError, KeyError, TypeError):
        return None
    return texts if set(map(type, texts)) == {str} else None


def _line_by_line(lines: list[bytes], records: Records) -> list[str]:
    texts: list[str] = []
    for number, line in enumerate(lines, records.lines + 1):
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                record = _parse(line)
            except (ValueError, RecursionError) as error:
                records.on_bad(BadRecordError(number, _described(error)))
            else:
                texts += records.documents(record, number)
    return texts


def _parse(line: bytes) -> object:
    try:
        return orjson.loads(line)
    except ValueError:  # Python writes NaN and lone surrogates, which orjson refuses.
        return json.loads(line.decode())


def _described(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    return "not UTF-8 text. Save the file as UTF-8" if isinstance(error, UnicodeError) else str(error)


class _Blocks:
    """What the parser reads. It is never given more than the limit for one record."""

    def __init__(self, stream: BinaryIO) -> None:
        self._file, self.record_size = io.TextIOWrapper(stream, "utf-8-sig"), 0
        self.failure: Exception | None = None  # The parser would pass it on as a message of its own.

    def __iter__(self) -> Iterator[bytes]:
        held = ""
        try:
            while more := self._file.read(PARSER_BLOCK):
                self.record_size += len(more)
                if self.record_size > MAX_RECORD_BYTES:
                    raise ValueError(too_long())
                # A block ends before a quote, which cannot be inside a \\u escape.
                start, quote, end = more.rpartition('"')
                if quote:
                    # The parser refuses the lone surrogates that Python writes, which would encode as U+FFFD anyway.
                    yield _SURROGATE.sub(lambda found: found[0] if found[1] else r"\ufffd", held + start).encode()
                    held = ""
                held += quote + end
        except (ValueError, *DAMAGE) as error:
            self.failure = error
            raise
        yield held.encode()


def read_json(stream: BinaryIO, records: Records) -> Iterator[str]:
    """An array of records, one record after another, or an object of columns."""
    number = 1
    try:
        for value, is_top in _values(_Blocks(stream)):
            for record in _unwrapped(value, records.field, is_top):
                yield from records.documents(record, number, "record")
                number += 1
    except (UnicodeDecodeError, BadRecordError, NotSkippableError):
        raise
    except ValueError as error:
        raise BadRecordError(number, error, "record") from None


def _values(blocks: _Blocks) -> Iterator[tuple[object, bool]]:
    """Each value, and whether it stands at the top of the file, in no array."""
    try:
        for top in json_stream.load_many(blocks):
            for value in top if isinstance(top, json_stream.base.StreamingJSONList) else [top]:
                yield json_stream.to_standard_types(value), value is top
                blocks.record_size = 0
    except (ValueError, OSError, RecursionError) as error:
        raise blocks.failure or ValueError(f"not valid JSON ({error})") from None


def _unwrapped(value: object, field: str | None, is_top: bool) -> Iterable[object]:
    """The records in `{"data": [...]}` or in `{"text": [...], "label": [...]}`; any other value is a record itself."""
    if not isinstance(value, dict):
        return [value]
    try:
        key = text_key(list(value), field)
    except ValueError:
        lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
        return lists[0] if len(lists) == 1 else [value]
    # pandas writes each column as an object, by the rows' numbers.
    columns = [
        [*each.values()] if isinstance(each, dict) and all(map(str.isdecimal, each)) else each
        for each in value.values()
    ]
    if not is_top or not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [value]
    rows = [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]
    # A list of turns is one dialogue, where a column of dialogues is a list of lists.
    is_one_dialogue = any(
        isinstance(row[key], dict) or (key in DIALOGUES and isinstance(row[key], str)) for row in rows
    )
    return [value] if is_one_dialogue and "." not in (field or "") else rows
