"""Options and checks that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pragya_tok.corpus.options import FORMATS, SPLITS, Reading

if TYPE_CHECKING:
    from pragya_tok.api.tokenizer import Tokenizer

PATH = click.Path(path_type=Path)

tokenizer_option = click.option(
    "-t",
    "--tokenizer",
    "source",
    metavar="SOURCE",
    help="A file, folder, Hub id or 'byte'.  [default: the example vocabulary]",
)
force_option = click.option("--force", is_flag=True, help="Replace a tokenizer that is already in OUT.")
code_option = click.option(
    "--no-code",
    "code",
    flag_value=False,
    default=True,
    help="Write a plain folder for the stock class, with no Python files.",
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--input-format", type=click.Choice(FORMATS), help="Read the files as this, whatever their names say."
        ),
        click.option(
            "--split", type=click.Choice(SPLITS), help="Make each line or paragraph of a text or PDF file a document."
        ),
        click.option("--field", metavar="NAME", help="The key or column that holds the text.  [default: text]"),
    ):
        command = option(command)
    return command


def reading_of(options: dict[str, Any]) -> Reading:
    """Takes the `reading_options` out of a command's options."""
    return Reading(options.pop("field"), options.pop("split"), options.pop("input_format"))


class ManyValued(click.Command):
    """A command whose repeatable options take every value up to the next option: `--on a.txt b.txt`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        many = {name for param in self.params if getattr(param, "multiple", False) for name in param.opts}
        spread: list[str] = []
        option, has_value = None, False
        for word in args:
            if option and has_value and (word == "-" or not word.startswith("--")):
                spread.append(option)
            elif option and not has_value:
                has_value = True
            else:
                option, has_value = word if word in many else None, False
            spread.append(word)
        return super().parse_args(ctx, spread)


def summary(tok: "Tokenizer", out: object) -> str:
    before, after = ([tok.engine.token_of(id) or "" for id in ids] for ids in (tok.before, tok.after))
    roles = ", ".join(f"{role} {token}" for role, token in tok.settings.roles.items()) or "none"
    return (
        f"Wrote {out}: {tok.engine.kind}, {len(tok):,} ids\n  roles: {roles}\n"
        f"  framing: {' '.join([*before, 'TEXT', *after])}; pads on the {tok.settings.padding_side}"
    )
