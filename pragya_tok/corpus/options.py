"""How files are read, and the limits of reading."""

from dataclasses import dataclass

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "plain-tsv", "parquet", "arrow", "pdf")
SPLITS = ("line", "paragraph")
MAX_RECORD_BYTES = 256 << 20
BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Reading:
    field: str | None = None  # the key or column that holds the text; a dotted path reaches into objects
    split: str | None = None  # one of SPLITS, for text and PDF files
    format: str | None = None  # one of FORMATS, in place of what each file's name says

    def __post_init__(self) -> None:
        for name, value, choices in (("split", self.split, SPLITS), ("format", self.format, FORMATS)):
            if value is not None and value not in choices:
                raise ValueError(f"{name} cannot be {value!r}. Use one of: {', '.join(choices)}.")


class Fragment(str):
    """Part of a long document, which the next text continues."""


class BadRecordError(ValueError):
    """A fault at one place in a file, counted from where reading began."""

    def __init__(self, number: int, cause: object, unit: str = "line") -> None:
        super().__init__(number, str(cause), unit)
        self.number, self.cause, self.unit = number, str(cause), unit


class NotSkippableError(ValueError):
    """It arose at one record, but is no fault of that record's."""


def too_long() -> str:
    return f"a record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB"
