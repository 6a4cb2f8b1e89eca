"""JSON Lines and JSON."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import orjson

from pragya_tok.corpus.options import BATCH_BYTES, MAX_RECORD_BYTES, BadRecordError, Reading, too_long
from pragya_tok.corpus.records import TEXT, text_key, text_of

_SPACE = re.compile(r"[\s\ufeff]*")


def read_json_lines(stream: Any, reading: Reading) -> Iterator[list[str]]:
    first_line = 1
    while block := stream.read(BATCH_BYTES):
        if not block.endswith(b"\n"):
            block += (rest := stream.readline(MAX_RECORD_BYTES))
            if len(rest) == MAX_RECORD_BYTES:
                raise BadRecordError(first_line + block.count(b"\n") - 1 + (not block.endswith(b"\n")), too_long())
        lines = block.splitlines()
        yield _plain_texts(lines, reading.field) or _line_by_line(lines, reading.field, first_line)
        first_line += len(lines)


def _plain_texts(lines: list[bytes], field: str | None) -> list[str] | None:
    """The usual case, with no Python code run for each line."""
    try:
        texts = list(map(itemgetter(field or TEXT), map(orjson.loads, lines)))
    except (ValueError, KeyError, TypeError):
        return None
    return texts if set(map(type, texts)) == {str} else None


def _line_by_line(lines: list[bytes], field: str | None, first_line: int) -> list[str]:
    texts = []
    for number, line in enumerate(lines, first_line):
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                texts.append(text_of(_parse(line), field))
            except (ValueError, RecursionError) as error:
                raise BadRecordError(number, _described(error)) from None
    return texts


def _parse(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except ValueError:  # Python writes NaN and lone surrogates, which orjson refuses.
        return json.loads(line.decode())


def _described(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    return "not UTF-8 text. Save the file as UTF-8" if isinstance(error, UnicodeError) else str(error)


class _Values:
    """A window on a JSON file, from which one value after another is taken."""

    def __init__(self, stream: Any) -> None:
        self._file = io.TextIOWrapper(stream, "utf-8-sig")
        self._text, self._at, self.line = "", 0, 1

    def _more(self) -> bool:
        if len(self._text) - self._at > MAX_RECORD_BYTES:
            raise BadRecordError(self.line, too_long())
        more = self._file.read(max(BATCH_BYTES, len(self._text) - self._at))
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def advance(self, count: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + count)
        self._at += count

    def next_character(self) -> str:
        while True:
            spaces = _SPACE.match(self._text, self._at)
            self.advance(len(spaces[0]) if spaces else 0)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def take(self) -> Any:
        while True:
            try:
                value, end = json.JSONDecoder().raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                may_go_on = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if not (may_go_on and self._more()):
                    raise BadRecordError(line, _described(error)) from None
            except RecursionError:
                raise BadRecordError(self.line, "it is nested too deeply") from None
            else:
                self.advance(end - self._at)
                return value


def read_json(stream: Any, reading: Reading) -> Iterator[str]:
    """An array of records, or one record after another."""
    values = _Values(stream)
    while opening := values.next_character():
        if opening != "[":
            yield from _texts(values, reading.field)
            continue
        values.advance(1)
        while values.next_character() != "]":
            yield from _texts(values, reading.field)
            if values.next_character() not in (",", "]"):
                raise BadRecordError(values.line, "not valid JSON (expected ',' or ']'; the file may be cut off)")
            values.advance(values.next_character() == ",")
        values.advance(1)


def _texts(values: _Values, field: str | None) -> list[str]:
    line, value = values.line, values.take()
    try:
        return [text_of(record, field) for record in _unwrapped(value, field)]
    except ValueError as error:
        raise BadRecordError(line, error) from None


def _unwrapped(value: Any, field: str | None) -> list[Any]:
    """The records in `{"data": [...]}`; any other value is a record itself."""
    if isinstance(value, dict):
        try:
            text_key(list(value), field)
        except ValueError:
            lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
            return lists[0] if len(lists) == 1 else [value]
    return [value]
