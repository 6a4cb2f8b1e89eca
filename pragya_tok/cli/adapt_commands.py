"""`extend`, `prune` and `diff`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pragya_tok
from pragya_tok.cli.differences import described
from pragya_tok.cli.options import PATH, ManyValued, code_option, force_option, reading_of, reading_options
from pragya_tok.cli.terminal import say, text_from
from pragya_tok.corpus.options import Reading

if TYPE_CHECKING:
    from pragya_tok.adapt.extend import Extended
    from pragya_tok.adapt.prune import Pruned


def _texts(files: tuple[str, ...], reading: Reading, out: Path | None = None) -> Iterator[str] | None:
    from pragya_tok.corpus.joining import texts_in

    return texts_in(files, reading, progress=True, skipping=out) if files else None


def _listed_in(path: Path) -> list[str]:
    try:
        text = path.read_text("utf-8-sig")
        tokens = json.loads(text) if path.suffix.lower() == ".json" else [line.rstrip() for line in text.split("\n")]
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as a list of tokens in UTF-8: {error}.") from None
    if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens) and any(tokens)):
        raise ValueError(f"{path} lists no tokens. Put one on each line, or make it a .json list of strings.")
    return list(filter(None, tokens))


def _report(out: Path, result: "Extended | Pruned", notes: list[str]) -> None:
    new = result.tokenizer
    say(f"Wrote {out}: {new.engine.kind}, {len(new):,} ids")
    resized = [f"resized: {', '.join(result.tensors)}"] if result.tensors else []
    for line in (*described(result.difference, is_short=True), *notes, *resized):
        say(f"  {line}")


@click.command(
    cls=ManyValued,
    epilog="\b\nExamples:\n  pragya-tok extend my-model my-model-ko --learn korean/ --add 2000\n"
    "  pragya-tok extend my-model my-model-v2 --special '<tool>' '</tool>' --token ' Pragya'",
)
@click.argument("source", metavar="FOLDER")
@click.argument("out", type=PATH)
@click.option("--learn", multiple=True, metavar="FILE...", help="Text to learn tokens from, as train reads it.")
@click.option("--add", type=int, metavar="N", help="How many tokens to learn.")
@click.option("--token", "tokens", multiple=True, type=text_from, metavar="TEXT...", help="With any leading space.")
@click.option("--tokens-from", type=PATH, metavar="FILE", help="More of those: one on each line, or a .json list.")
@click.option("--special", multiple=True, type=text_from, metavar="TOKEN...", help="They use reserved slots first.")
@click.option(
    "--pattern", type=text_from, metavar="REGEX_OR_NAME", help="Cut text into words anew, as keep-marks does."
)
@click.option(
    "--on", multiple=True, metavar="FILE...", help="Text to measure on.  [default: some of --learn, held out]"
)
@reading_options
@code_option
@force_option
def extend(source: str, out: Path, tokens: tuple[str, ...], tokens_from: Path | None, **options: Any) -> None:
    """Learn or add tokens, and grow the model to match. Every old id stays."""
    reading, listed = reading_of(options), [*tokens, *(_listed_in(tokens_from) if tokens_from else ())]
    options |= {name: _texts(options[name], reading, out) for name in ("learn", "on")}
    result = pragya_tok.extend(source, out, tokens=listed, **options)
    steps = f"steps towards the listed tokens: {result.steps:,} of the new ids"
    _report(
        out, result, [steps] if result.steps else [] if result.difference else ["it had all of these tokens already"]
    )
    if result.tensors:
        say("Next, train the model on text with the new tokens. Until then, their rows are only a guess.")


@click.command(cls=ManyValued, epilog="\b\nExample:\n  pragya-tok prune my-model small --on corpus/ --vocab-size 16000")
@click.argument("source", metavar="FOLDER")
@click.argument("out", type=PATH)
@click.option("--on", multiple=True, required=True, metavar="FILE...", help="The text that it has to serve.")
@click.option("--vocab-size", type=int, required=True, metavar="N", help="Special tokens included.")
@reading_options
@code_option
@force_option
def prune(source: str, out: Path, on: tuple[str, ...], **options: Any) -> None:
    """Keep the tokens that some text needs most, and shrink the model to match. The ids change."""
    from pragya_tok.adapt.prune import ID_MAP

    texts = _texts(on, reading_of(options), out)
    _report(out, pragya_tok.prune(source, out, on=texts or (), **options), [])
    say(f"Next, tokenize any stored data again. {out / ID_MAP} has each kept token's new id.")


@click.command(cls=ManyValued, epilog="\b\nExample:\n  pragya-tok diff my-model my-model-ko --on korean.txt")
@click.argument("a")
@click.argument("b")
@click.option("--on", multiple=True, metavar="FILE...", help="Also compare what they make of this text.")
@reading_options
def diff(a: str, b: str, on: tuple[str, ...], **options: Any) -> None:
    """Say how two tokenizers differ. The status is 0 if they do not, 1 if they do, and 2 after an error.

    A and B are each a file, folder, Hub id or 'byte'.
    """
    difference = pragya_tok.diff(a, b, on=_texts(on, reading_of(options)))
    for line in described(difference):
        say(line)
    if difference:
        sys.exit(1)
    say("No difference.")
