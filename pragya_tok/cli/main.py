"""The command's entry: every failure ends as one message and a non-zero status."""

import atexit
import gc
import logging
import os
import sys
import warnings

import click

from pragya_tok.cli import adapt_commands, corpus_commands, folder_commands, serving_commands, text_commands
from pragya_tok.cli.terminal import complain
from pragya_tok.version import VERSION


@click.group(
    commands=[
        *(corpus_commands.train, corpus_commands.compare, corpus_commands.tokenize),
        *(folder_commands.convert, folder_commands.verify, folder_commands.push, serving_commands.gguf),
        *(adapt_commands.extend, adapt_commands.prune, adapt_commands.diff),
        *(text_commands.encode, text_commands.decode, text_commands.show),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="\b\nExamples:\n  pragya-tok train corpus/ --out my-tokenizer\n"
    '  pragya-tok show -t my-tokenizer "Hello, world!"\n'
    "  pragya-tok push my-tokenizer me/my-model",
)
@click.version_option(VERSION, prog_name="pragya-tok")
def cli() -> None:
    """Train, wrap, adapt, check and publish a tokenizer."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(f"Note: {record.getMessage()}")


def main(args: list[str] | None = None) -> None:
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here needs them, and they spin as they start.
    gc.set_threshold(200_000)  # A vocabulary is so many small objects that collecting would take longer than reading.
    atexit.register(gc.freeze)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # for the help's examples, in a locale that lacks their script
    logging.getLogger("pragya_tok").handlers = [_Notes()]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: complain(f"Note: {message}")
        try:
            cli(args, "pragya-tok")
        except Exception as error:
            if os.environ.get("PRAGYA_TOK_DEBUG"):
                raise
            complain(f"Error: {_described(error)}")
            # From `diff`, 1 means that there is a difference.
            sys.exit(2 if (args or sys.argv[1:])[:1] == ["diff"] else 1)


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (set PRAGYA_TOK_DEBUG=1 for the traceback)"
