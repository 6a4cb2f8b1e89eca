"""`encode`, `decode` and `show`."""

import os
import re
import sys
from pathlib import Path

import click

import pragya_tok
from pragya_tok.cli.options import PATH, tokenizer_option
from pragya_tok.cli.terminal import complain, say, text_from, write


@click.command(
    epilog='\b\nExamples:\n  pragya-tok encode "Hello, world!"\n  pragya-tok encode -t my-tokenizer < notes.txt'
)
@tokenizer_option
@click.option("--no-framing", is_flag=True, help="Leave out the bos and eos that the tokenizer adds.")
@click.argument("text", required=False)
def encode(source: str | None, no_framing: bool, text: str | None) -> None:
    """Print the ids of TEXT, or of standard input."""
    framing = False if no_framing else None
    write(" ".join(map(str, pragya_tok.load(source).encode(text_from(text), framing, framing))) + "\n")


@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog="\b\nExamples:\n  pragya-tok decode 8729 44 5522 33\n"
    '  pragya-tok encode "Hi" | pragya-tok decode --skip-special',
)
@tokenizer_option
@click.option("--skip-special", is_flag=True, help="Leave out special tokens.")
@click.argument("ids", nargs=-1, metavar="[ID]...")
def decode(source: str | None, skip_special: bool, ids: tuple[str, ...]) -> None:
    """Print the text of some ids.

    With no arguments, they are read from standard input. Into a pipe or file the text is exact. On a terminal,
    control characters are shown as escapes.
    """
    words = re.findall(r"[^\s,\[\]]+", text_from(" ".join(ids) if ids else None))
    if bad := next((word for word in words if not re.fullmatch(r"-?[0-9]{1,18}", word)), None):
        raise ValueError(f"{bad[:40]!r} is not an id. Give whole numbers, with spaces or commas between them.")
    text = pragya_tok.load(source).decode(list(map(int, words)), skip_special)
    say(text.removesuffix("\n")) if sys.stdout.isatty() else write(text)


@click.command(
    epilog='\b\nExamples:\n  pragya-tok show "नमस्ते, world"\n'
    "  pragya-tok show -t openai-community/gpt2 --html tokens.html < notes.txt"
)
@tokenizer_option
@click.option("--html", "page", type=PATH, metavar="FILE", help="Also write the tokens as one HTML page.")
@click.option("--color/--no-color", default=None, help="[default: on a terminal, unless NO_COLOR is set]")
@click.argument("text", required=False)
def show(source: str | None, page: Path | None, color: bool | None, text: str | None) -> None:
    """Show how TEXT, or standard input, splits into tokens."""
    from pragya_tok.cli.showing import as_page, for_terminal, groups_of

    text = text_from(text)
    groups = groups_of(pragya_tok.load(source), text)
    if page:
        page.write_text(as_page(groups, text), "utf-8")
        complain(f"Wrote {page}")
    write(
        for_terminal(groups, text, sys.stdout.isatty() and not os.environ.get("NO_COLOR") if color is None else color)
    )
