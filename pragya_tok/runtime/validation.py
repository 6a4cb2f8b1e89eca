"""Checks that every vocabulary passes before a library or the kernel sees it."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pragya_tok.runtime.unicode import well_formed

Json = dict[str, Any]
FieldType = TypeVar("FieldType")

MAX_FILE_BYTES = 512 << 20
MAX_ID = (1 << 22) - 1
MAX_TOKEN_LENGTH = 16_384
MAX_PATTERN_LENGTH = 20_000


class LoadError(ValueError):
    """A file or folder cannot be loaded. The message names it, and the cause."""

    def __init__(self, where: object, cause: object) -> None:
        super().__init__(str(where), str(cause).rstrip("."))

    def __str__(self) -> str:
        return f"Cannot load {self.args[0]}: {self.args[1]}."


@contextmanager
def naming_errors(where: object) -> Iterator[None]:
    """Add the name of the file that is being read to an error that has none yet."""
    try:
        yield
    except LoadError:
        raise
    except ValueError as error:
        raise LoadError(where, error) from None


def as_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def parse_json(data: bytes) -> Json:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON, and may be cut off ({error})") from None
    if not isinstance(document, dict):
        raise ValueError("it holds no JSON object")
    return document


def has_keys(data: bytes, *keys: str) -> bool:
    """Whether the bytes are a JSON object with these keys, or a damaged one that names them first of all."""
    if not all(f'"{key}"'.encode() in data for key in keys):
        return False
    try:
        return parse_json(data).keys() >= set(keys)
    except ValueError:
        return b'"added_tokens"' not in data[:1000]


def json_field(document: Json, key: str, kind: type[FieldType]) -> FieldType:
    if not isinstance(document.get(key), kind):
        expected = {"dict": "an object", "list": "a list", "str": "a string", "int": "a whole number"}[kind.__name__]
        raise ValueError(f'"{key}" must be {expected}' if key in document else f'it has no "{key}"')
    return document[key]


def vocabulary_size(tokens: Collection[str | bytes], ids: Collection[int]) -> int:
    """The largest id plus one, once every token has an id of its own within the limits."""
    if not ids:
        raise ValueError("it holds no tokens")
    if set(map(type, ids)) != {int} or min(ids) < 0:
        bad = next(value for value in ids if type(value) is not int or value < 0)
        raise ValueError(f"{bad!r:.40} is not an id: ids are whole numbers from 0")
    if max(ids) > MAX_ID:
        raise ValueError(f"id {max(ids):,} is above the limit of {MAX_ID:,}")
    if len(set(ids)) < len(ids):
        raise ValueError(f"two tokens have the id {Counter(ids).most_common(1)[0][0]}")
    if max(map(len, tokens)) > MAX_TOKEN_LENGTH:
        raise ValueError(f"a token is longer than the limit of {MAX_TOKEN_LENGTH:,}")
    return int(max(ids)) + 1


def one_or_many(tokens: Iterable[str]) -> list[str]:
    return [tokens] if isinstance(tokens, str) else list(tokens)


def check_token_strings(tokens: Collection[object]) -> None:
    for token in tokens:
        if not isinstance(token, str) or not token or well_formed(token) != token:
            raise ValueError(f"{token!r:.40} cannot be a token: it must be a string of one or more characters")


@contextmanager
def library_errors(what: str) -> Iterator[None]:
    """Turn a library's failure into a `ValueError`. A Rust panic is no `Exception`, and its class has no import."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        raise ValueError(f"{what} ({error})") from None
