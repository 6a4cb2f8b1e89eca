"""`encode`, `decode` and `show`."""

import os
import re
import shutil
import sys
from pathlib import Path

import click

import pragya_tok
from pragya_tok.cli.options import PATH, tokenizer_option
from pragya_tok.cli.terminal import complain, counted, say, text_from, write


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
    epilog='\b\nExamples:\n  pragya-tok show "नमस्ते, world" --explain\n'
    "  pragya-tok show -t my-model -t openai-community/gpt2 --html tokens.html < notes.txt\n"
    "  pragya-tok show -t my-model --chat chats.jsonl"
)
@click.option(
    "-t",
    "--tokenizer",
    "sources",
    multiple=True,
    metavar="SOURCE",
    help="A file, folder, Hub id or 'byte'. Give several to compare them.  [default: the example vocabulary]",
)
@click.option("--explain", is_flag=True, help="Also show the pieces that the text is cut into, and BPE's merges.")
@click.option("--chat", type=PATH, metavar="FILE", help="Show the first chat in this JSON file, in place of TEXT.")
@click.option("--html", "page", type=PATH, metavar="FILE", help="Also write the tokens as one HTML page.")
@click.option("--color/--no-color", default=None, help="[default: on a terminal, unless NO_COLOR is set]")
@click.argument("text", required=False)
def show(
    sources: tuple[str, ...], explain: bool, chat: Path | None, page: Path | None, color: bool | None, text: str | None
) -> None:
    """Show how TEXT, or standard input, splits into tokens."""
    from pragya_tok.cli.showing.chat_files import marks_assistant, rendered_chat
    from pragya_tok.cli.showing.explaining import pieces_of
    from pragya_tok.cli.showing.for_browser import page_for
    from pragya_tok.cli.showing.for_terminal import lines_for
    from pragya_tok.cli.showing.tokens import Splitting, groups_of

    if chat and text is not None:
        raise ValueError("Give TEXT or --chat, not both.")
    text, splittings = "" if chat else text_from(text), []
    for source in sources or [None]:
        tok, name = pragya_tok.load(source), source or "the example vocabulary"
        shown = rendered_chat(tok, name, chat) if chat else text
        if re.search("[\ud800-\udfff]", shown):
            raise ValueError("The text holds half of a surrogate pair, which is not a character.")
        pieces = pieces_of(tok, shown) if explain else []
        splittings.append(Splitting(name, groups_of(tok, shown), len(shown.encode()), pieces))
        if chat and not marks_assistant(tok):
            complain(f"Note: The template of {name} does not mark what the assistant writes, so no span is learned.")
    if page:
        page.write_text(page_for(splittings), "utf-8")
    is_terminal, (width, height) = sys.stdout.isatty(), shutil.get_terminal_size()
    lines = list(
        lines_for(splittings, width, is_terminal and not os.environ.get("NO_COLOR") if color is None else color)
    )
    room = max(height - 3, 5) if is_terminal else len(lines)
    write("".join(f"{line}\n" for line in lines[:room]))
    if len(lines) > room:
        say(f"{counted(len(lines) - room, 'more line')}. To see all, pipe this into less, or pass --html FILE.")
    if page:
        complain(f"Wrote {page}. Open it in a browser.")
