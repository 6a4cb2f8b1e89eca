"""The document in one JSON record or table row."""

from collections.abc import Callable, Iterable
from typing import NoReturn

from pragya_tok.corpus.options import BadRecordError, NotSkippableError
from pragya_tok.runtime.validation import Json

TEXT = "text"
# The key that holds a dialogue's turns, and the key of each turn's text.
DIALOGUES = {"turns": "text", "messages": "content", "conversations": "value", "conversation": "content"}
_TURN_KEYS = list(dict.fromkeys(DIALOGUES.values()))

# Gives the document for a list of turns and the record that it stands in, or `None` to have their texts joined.
Render = Callable[[list[object], Json], str | None]


def _stop(error: BadRecordError) -> NoReturn:
    raise error from None


class Records:
    """What the readers do with each record of one part of a file."""

    def __init__(
        self, field: str | None, on_bad: Callable[[BadRecordError], None] = _stop, render: Render | None = None
    ) -> None:
        self.field, self.on_bad, self.render = field, on_bad, render
        self.lines = 0  # those of JSON Lines that have been read

    def documents(self, record: object, number: int, unit: str = "line") -> list[str]:
        """The record's document, or none if it is bad and `on_bad` lets that pass."""
        try:
            return [text_of(record, self.field, self.render)]
        except NotSkippableError:
            raise
        except ValueError as error:
            self.on_bad(BadRecordError(number, error, unit))
            return []


def matching(names: Iterable[str], wanted: str) -> str | None:
    """The name that is `wanted`, give or take letter case and surrounding spaces."""
    folded = wanted.strip().casefold()
    found = [name for name in names if name.strip().casefold() == folded]
    if len(found) > 1 and found.count(wanted) != 1:
        raise ValueError(f"more than one field is called {wanted!r}. Rename all but one")
    return wanted if wanted in found else found[0] if found else None


def text_key(names: list[str], field: str | None) -> str:
    """The top-level key under which the text stands."""
    for wanted in (field, field.partition(".")[0]) if field else (TEXT, *DIALOGUES):
        if (name := matching(names, wanted)) is not None:
            return name
    raise ValueError(no_such_field(names, field))


def no_such_field(names: Iterable[str], field: str | None) -> str:
    candidates = ", ".join(repr(name[:40]) for name in list(names)[:40]) or "none"
    return f"there is no field {field or TEXT!r}. Name the text's with --field; the candidates are: {candidates}"


def text_of(record: object, field: str | None, render: Render | None = None) -> str:
    if isinstance(record, str) and not field:
        return record
    if not isinstance(record, dict):
        raise ValueError(f"expected an object, not {record!r:.40}")
    key = text_key(list(record), field)
    value = record[key]
    if field and matching([key], field) is None:
        return text_of(value, field.partition(".")[2], render)
    if isinstance(value, list):
        return (render and render(value, record)) or joined(value)
    if not isinstance(value, str):
        raise ValueError(f"{key!r} is {'null' if value is None else repr(value)[:40]}, not text")
    return value


def joined(turns: list[object]) -> str:
    return "\n".join(text for turn in turns if (text := _turn_text(turn)) is not None)


def _turn_text(turn: object) -> str | None:
    """`None` for a turn that only calls a tool."""
    if isinstance(turn, str):
        return turn
    fields = turn if isinstance(turn, dict) else {}
    keys = [key for wanted in _TURN_KEYS if (key := matching(fields, wanted))]
    value = next((fields[key] for key in keys if fields[key] is not None), None)
    if value is None and (fields.get("tool_calls") or fields.get("function_call")):
        return None
    if isinstance(value, list) and all(isinstance(part, str | dict) for part in value):
        value = "".join(part if isinstance(part, str) else str(part.get("text") or "") for part in value)
    if not isinstance(value, str):
        raise ValueError(f'a turn has no "text", "content" or "value": {turn!r:.60}')
    return value
